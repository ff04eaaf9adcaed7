"""Clustering with some labels, or with pairs of rows that belong together or apart."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from sslcore.base.schema import floats, indices, shares, stored
from sslcore.base.status import Status
from sslcore.base.types import Floats, Indices
from sslcore.geometry.clustering.constrained import constrained_kmeans, nearest_cluster, unscaled
from sslcore.geometry.clustering.groups import Groups
from sslcore.geometry.neighbors.points import Metric
from sslkit._base.estimator import LabeledAccuracyMixin, progress_bar
from sslkit._base.fitted import FittedClassifier
from sslkit._base.labels import read_seeds
from sslkit._base.validation import (
    all_or_nothing,
    check_choice,
    check_count,
    check_label_count,
    check_memory,
    check_rows,
    paired,
    seed_from,
    warn,
)
from sslkit._base.wide import WideAttribute, wide_floats
from sslkit.graph.neighbors import METRICS

DEFAULT_N_CLUSTERS = 8  # as in scikit-learn


@stored()
class ConstrainedKMeans(LabeledAccuracyMixin, ClusterMixin, FittedClassifier):
    """k-means that obeys labels, must-links and cannot-links, and can find classes with no label.

    Each class is one cluster, and keeps its labeled rows. Further clusters get new labels: the next
    whole numbers, or among strings "cluster 1" and so on. Every constraint is kept, or `fit` raises
    an error. A step takes time linear in the rows and the pairs.

    Parameters
    ----------
    n_clusters : int or None, default=None
        The number of clusters, classes included. None is the number of classes,
        or 8 if y has fewer than two.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" takes rows and centres at unit length, which suits texts and embeddings.
    n_init : int, default=10
        The run of least inertia is kept. If every cluster is a class, there is one run.
    max_iter : int, default=300
    unlabeled, verbose
        As in `TSVM`. Under "auto", -1 is never a class unless y has missing values.
    random_state : int, RandomState or None, default=None
        For the start of the clusters that have no label.

    Attributes
    ----------
    classes_ : array of shape (n_clusters,)
        Each cluster's label: y's classes, and then the new ones by falling size.
    labels_ : array of shape (n_rows,)
        Each training row's cluster, as a position in `classes_`.
    transduction_ : array of shape (n_rows,)
        Each training row's cluster, as a label. For a constrained row, `predict` may differ.
    cluster_centers_ : array of shape (n_clusters, n_features)
    inertia_ : float
        The sum of the rows' squared distances from their centres.
    n_iter_ : int

    Examples
    --------
    >>> X = [[0], [1], [10], [11], [20], [21]]
    >>> ConstrainedKMeans(3).fit_predict(X, ["low", None, "middle", None, None, None]).tolist()
    ['low', 'low', 'middle', 'middle', 'cluster 1', 'cluster 1']
    >>> model = ConstrainedKMeans(2).fit(X, must_link=[(0, 2)], cannot_link=[(3, 4)])
    >>> model.labels_.tolist()
    [0, 0, 0, 0, 1, 1]
    """

    labels_: Annotated[Indices, indices("rows", "k")]
    cluster_centers_: Annotated[Any, wide_floats("k", "d")] = WideAttribute()
    inertia_: float
    _metric: Annotated[Metric, shares("d w")]
    _centres: Annotated[Floats, floats("k w")]

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        metric: str = "euclidean",
        n_init: int = 10,
        max_iter: int = 300,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.n_init = n_init
        self.max_iter = max_iter
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, must_link: Any = None, cannot_link: Any = None) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or None
            Each row's class, or the mark of an unlabeled row.
        must_link, cannot_link : array-like of shape (n_pairs, 2) or None
            The positions in X of rows that are in one cluster, and of rows that are not.
        """
        with all_or_nothing(self), progress_bar(type(self).__name__, self.verbose) as progress:
            check_choice("metric", self.metric, METRICS)
            check_count("n_init", self.n_init)
            check_count("max_iter", self.max_iter)
            rng = np.random.default_rng(seed_from(self.random_state))
            y, _ = paired(X, y)
            X = check_rows(self, X, reset=True)
            n, is_cosine = X.shape[0], self.metric == "cosine"
            y, marker = (np.full(n, -1), -1) if y is None else (y, self.unlabeled)
            classes, codes = read_seeds(y, marker)
            check_label_count(X, codes)
            must_link = _check_pairs("must_link", must_link, n)
            cannot_link = _check_pairs("cannot_link", cannot_link, n)
            groups = Groups.of(codes, must_link, cannot_link)
            k = self._count_clusters(len(classes), n)
            self._metric = Metric.of(X, is_cosine=is_cosine)
            points = self._metric.points(X)
            n_bytes = k * (44.0 * points.width + 60 * len(groups.fixed))
            check_memory("The centres", n_bytes, "Use fewer clusters or features.")
            run = constrained_kmeans(
                points,
                groups,
                k,
                is_spherical=is_cosine,
                n_init=int(self.n_init) if k > len(classes) else 1,
                max_iter=int(self.max_iter),
                rng=rng,
                progress=progress,
            )
            self._centres, self.labels_, self.n_iter_ = run.centres, run.labels, run.n_iter
            self.classes_ = _with_new_labels(classes, k - len(classes), self.unlabeled)
            self.transduction_ = self.classes_[run.labels]
            centres, self.inertia_ = unscaled(run, self._metric, X.shape[1])
            self.cluster_centers_ = centres.toarray() if self._metric.used is None else centres
            if run.status is not Status.CONVERGED:
                warn("ConstrainedKMeans did not converge. Raise max_iter.", ConvergenceWarning)
            if n_empty := np.count_nonzero(np.bincount(run.labels, minlength=k) == 0):
                warn(f"{n_empty} clusters are empty: too few rows are free and distinct.")
        return self

    def fit_predict(self, X: Any, y: Any = None, **constraints: Any) -> NDArray[Any]:
        """Fit, and return `transduction_`."""
        return self.fit(X, y, **constraints).transduction_

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the label of each row's nearest centre."""
        X = check_rows(self, X, reset=False)
        return self.classes_[nearest_cluster(X, self._metric, self._centres)]

    def _count_clusters(self, n_classes: int, n_rows: int) -> int:
        if self.n_clusters is None:
            return n_classes if n_classes > 1 else min(DEFAULT_N_CLUSTERS, n_rows)
        check_count("n_clusters", self.n_clusters)
        if self.n_clusters > n_rows:
            raise ValueError(f"n_clusters is {self.n_clusters}, but n_samples={n_rows}. Lower it.")
        if self.n_clusters < n_classes:  # scikit-learn's checks require that this still fits
            warn(f"n_clusters is {self.n_clusters}, but y has {n_classes} classes. Each gets one.")
        return max(int(self.n_clusters), n_classes)


def _check_pairs(name: str, given: Any, n_rows: int) -> Indices:
    pairs = np.asarray(list(given) if isinstance(given, Iterator | set) else given)
    if given is None or pairs.size == 0:
        return np.empty((0, 2), dtype=np.intp)
    if pairs.dtype.kind not in "iu" or pairs.shape[1:] != (2,):
        raise ValueError(f"{name} must be pairs of row positions, such as [(0, 5), (2, 3)].")
    if len(outside := pairs[(pairs < 0) | (pairs >= n_rows)]):
        raise ValueError(f"{name} names row {outside[0]}, but X has the rows 0 to {n_rows - 1}.")
    return pairs.astype(np.intp)


def _with_new_labels(classes: NDArray[Any], count: int, marker: Any) -> NDArray[Any]:
    """Return the classes and `count` new labels, none of which is the unlabeled marker."""
    if count == 0:
        return classes
    names: list[Any]
    if len(classes) and classes.dtype.kind not in "biuf":
        names = [f"cluster {number}" for number in range(1, count + len(classes) + 2)]
    else:
        first = max(int(classes[-1]) + 1, 0) if len(classes) else 0
        names = list(range(first, first + count + 1))
    taken = {*classes.tolist(), marker}
    new = np.array([name for name in names if name not in taken][:count])
    return np.append(classes, new) if len(classes) else new
