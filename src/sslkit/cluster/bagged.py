"""The bagged k-means kernel."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from sslcore.algebra.kernels.functions import Kernel, precomputed_gram
from sslcore.base.schema import Sizes, array, require, shares, stored
from sslcore.base.types import Floats, Indices, Matrix, Progress, within
from sslcore.geometry.decomposition.pca import CLUSTER_WIDTH, PCA, have_equal_norms
from sslcore.methods.embedding.bagged import (
    MAX_COUNT,
    BaggedKernel,
    BaggedKMeans,
    ClusteredRows,
    Ids,
    cluster_counts,
)
from sslcore.methods.embedding.kernel_pca import fit_kernel_pca
from sslcore.methods.embedding.precomputed import Precomputed
from sslcore.methods.predictors.kernel import KernelExpansion
from sslkit._base.kernels import FUNCTIONS, LearnedKernel
from sslkit._base.validation import check_choice, check_count, check_memory, check_rows, seed_from
from sslkit.graph.neighbors import METRICS, NeighborGraph


def _check_runs(kernel: "BaggedKMeansKernel", _: Sizes) -> None:
    counts = [len(centres) for centres in kernel._bag.runs]
    require(counts == kernel.n_clusters_.tolist(), "a run lacks a centre")


@stored(rule=_check_runs)
class BaggedKMeansKernel(LearnedKernel):
    """A base kernel times the share of k-means runs that put two rows in one cluster.

    Once fitted on labeled and unlabeled rows, it is a callable for `sklearn.svm.SVC`; `TSVM` and
    `ClusterKernelSVC` fit it themselves. It keeps each run's centres, and makes n_runs cluster ids
    of a row, so time and memory are linear in the rows. Each run clusters its own sample, in the
    rows' 64 principal components: for a callable or precomputed kernel, those of its feature space.

    Cloning forgets a fit, so inside `GridSearchCV` give `SVC` the method `kernel.__call__`.

    Parameters
    ----------
    kernel : {"rbf", "linear", "poly", "precomputed"} or callable, default="rbf"
        As in `TSVM`. With "precomputed", a row is its kernel values at all the training rows, and
        one side of a call must be training rows.
    gamma, degree, coef0
        As in `TSVM`, but gamma's default is "spread".
    n_clusters : int or None, default=None
        The k of every run. None varies it from 2, or an estimator's number of classes, to √n_rows
        but at most 256. With few labels, a large k leaves most rows in no cluster with one.
    n_runs : int, default=64
    metric : {"auto", "euclidean", "cosine"}, default="auto"
        "cosine" clusters the rows' directions, which suits text; "auto" does so if all rows but
        empty ones have the same length. It is not read for a callable or precomputed kernel.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    n_clusters_ : array of shape (n_runs,)
        Fewer than were asked for only where a run's sample has fewer distinct rows.
    gamma_ : float
        For "rbf" and "poly".

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.svm import SVC
    >>> X, truth = make_blobs(300, centers=2, random_state=1)
    >>> kernel = BaggedKMeansKernel(random_state=0).fit(X)
    >>> kernel.cluster_ids(X).shape
    (300, 64)
    >>> SVC(kernel=kernel).fit(X[:6], truth[:6]).score(X, truth)
    1.0
    """

    n_clusters_: Annotated[Indices, array("runs", np.intp)]
    _base: Annotated[Kernel, shares("d")]
    _pca: Annotated[PCA | KernelExpansion, shares("d z m=z")]
    _bag: Annotated[BaggedKMeans, shares("z runs")]

    def __init__(
        self,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        *,
        gamma: float | str = "spread",
        degree: int = 3,
        coef0: float = 0.0,
        n_clusters: int | None = None,
        n_runs: int = 64,
        metric: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_clusters = n_clusters
        self.n_runs = n_runs
        self.metric = metric
        self.random_state = random_state

    def cluster_ids(self, X: Any) -> Ids:
        """Return each row's cluster in each run, as a uint16 array of shape (n_rows, n_runs)."""
        return self._clustered_rows(X).ids

    def __call__(self, A: Any, B: Any) -> Floats:
        """The matrix of k(a, b), for the rows a of A and b of B."""
        left = self._clustered_rows(A)
        right = left if B is A else self._clustered_rows(B)
        if isinstance(self._base, Precomputed) and not self._base.knows(right.rows):
            return self._of_features().values(left, right)
        return np.ascontiguousarray(self._of_features().values(right, left).T)

    def _learn(self, X: Matrix, progress: Progress) -> None:
        if isinstance(self.kernel, NeighborGraph):
            raise ValueError("k-means takes no graph. Use the spectral or the random-walk kernel.")
        self._check_kernel((*FUNCTIONS, "precomputed"))
        check_count("n_clusters", self.n_clusters, most=MAX_COUNT, or_none=True)
        check_count("n_runs", self.n_runs, most=MAX_COUNT)
        check_choice("metric", self.metric, ("auto", *METRICS))
        n, n_runs = X.shape[0], int(self.n_runs)
        sizes = cluster_counts(n, n_runs, min(self._n_classes, MAX_COUNT // 2))
        if self.n_clusters is not None:
            sizes[:] = min(self.n_clusters, n)
        n_bytes = 4.0 * n * (2 * CLUSTER_WIDTH + n_runs) + 8.0 * CLUSTER_WIDTH * sizes.sum()
        check_memory("The centres and cluster ids", n_bytes, "Lower n_runs or n_clusters.")

        rng = np.random.default_rng(seed_from(self.random_state))
        self._fit_kernel(X)
        if self._is_precomputed:
            precomputed_gram(X)  # raises unless X is a kernel matrix
        self._base = Precomputed.of(X) if self._is_precomputed else self._kernel()
        if self.kernel in FUNCTIONS:
            is_cosine = have_equal_norms(X) if self.metric == "auto" else self.metric == "cosine"
            self._pca = PCA.fit(X, rng, is_cosine=is_cosine)
        else:
            self._pca = fit_kernel_pca(self._base, X, rng)
        self._bag = BaggedKMeans.fit(self._pca(X), sizes, rng, within(progress, 0.2, 1))
        self.n_clusters_ = np.array([len(centres) for centres in self._bag.runs])

    def _clustered_rows(self, X: Any) -> ClusteredRows:
        return self._features(check_rows(self, X, reset=False))

    def _features(self, X: Matrix) -> ClusteredRows:
        return ClusteredRows(X, self._bag.ids(self._pca(X)))

    def _of_features(self) -> Kernel:
        return BaggedKernel(self._base)
