"""A supervised SVM on a kernel that the unlabeled rows have shaped."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from sklearn.utils import Tags, get_tags

from sslcore.base.schema import FINITE, IF_SET, array, floats, shares, stored
from sslcore.base.supervision.labels import Labels
from sslcore.base.supervision.prior import prior_scale_and_shift
from sslcore.base.types import Floats, Mask, Matrix, Progress, within
from sslcore.methods.s3vm.costs import DEFAULT_C
from sslkit._base.estimator import BaseSemiSupervised, FitResult
from sslkit._base.kernels import LearnedKernel
from sslkit._base.validation import check_choice, check_number
from sslkit.cluster.bagged import BaggedKMeansKernel
from sslkit.cluster.spectral import BaseSpectral, RandomWalkKernel, SpectralKernel
from sslkit.svm.tsvm import TSVM

KERNELS = {
    "kmeans": BaggedKMeansKernel,
    "spectral": SpectralKernel,
    "random_walk": RandomWalkKernel,
}


@stored()
class ClusterKernelSVC(BaseSemiSupervised):
    """An SVM of the labeled rows, on a kernel under which rows of one cluster are more alike.

    The unlabeled rows shape the kernel, and then serve to adjust the outputs to the class prior.
    Time and memory are linear in them. More than two classes are fitted one-vs-rest. With no
    unlabeled row and no fitted kernel, it is the SVM on the base kernel.

    Parameters
    ----------
    cluster_kernel : {"kmeans", "spectral", "random_walk"} or kernel object, default="kmeans"
        A `BaggedKMeansKernel`, `SpectralKernel` or `RandomWalkKernel` with its defaults, or an
        instance. An instance that is fitted, on any rows with these columns, is used as it is.
    kernel : {"rbf", "linear", "poly", "precomputed"}, callable or NeighborGraph, default="rbf"
    gamma : float, "spread", "scale" or "auto", default="spread"
        The base kernel, as in those classes; "kmeans" takes no graph. A kernel object has its own,
        and these must then be left alone.
    C : float or None, default=None
        The cost of a labeled row's hinge loss. None is as in `TSVM`; but for a spectral or
        random-walk kernel, the number of classes, and at most 10.
    class_prior, unlabeled, verbose
        As in `LapSVM`.
    random_state : int, RandomState or None, default=None
        For a kernel without its own.

    Attributes
    ----------
    classes_, class_prior_, transduction_, n_iter_
    cluster_kernel_ : kernel object
        Fitted; absent where the base kernel was used.
    objective_ : float
        ½‖w‖² + C Σ_labeled loss, summed over the SVMs, before the adjustment to the prior.
    C_ : float
    unreached_ : boolean array of shape (n_rows,)
        The unlabeled rows whose kernel values are 0 at every support vector.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, truth = make_blobs(500, 100, centers=2, cluster_std=15, random_state=0)
    >>> y = truth.copy()
    >>> y[6:] = -1
    >>> ClusterKernelSVC(random_state=0).fit(X, y).score(X, truth) > 0.97
    True
    """

    cluster_kernel_: Annotated[LearnedKernel, shares("d"), IF_SET]
    C_: Annotated[float, FINITE]
    unreached_: Annotated[Mask, array("rows", np.bool_)]
    _svm: Annotated[TSVM, shares("d m")]
    _gains: Annotated[Floats, floats("m")]
    _shifts: Annotated[Floats, floats("m")]

    _cure_for_unreached = "use fewer clusters or a wider kernel; unreached_ marks them"

    def __init__(
        self,
        cluster_kernel: Any = "kmeans",
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: float | str = "spread",
        C: float | None = None,
        class_prior: Any = None,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.cluster_kernel = cluster_kernel
        self.kernel = kernel
        self.gamma = gamma
        self.C = C
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = get_tags(self._unfitted_kernel()).input_tags.pairwise
        return tags

    @property
    def _takes_texts(self) -> bool:
        return self._unfitted_kernel()._takes_texts

    def _unfitted_kernel(self) -> LearnedKernel:
        if isinstance(self.cluster_kernel, LearnedKernel):
            return self.cluster_kernel
        kind = KERNELS.get(str(self.cluster_kernel), BaggedKMeansKernel)
        return kind(self.kernel, gamma=self.gamma)

    def _check_params(self) -> None:
        if not isinstance(self.cluster_kernel, LearnedKernel):
            check_choice(
                "cluster_kernel, unless it is a kernel object,", self.cluster_kernel, KERNELS
            )
        elif (self.kernel, self.gamma) != ("rbf", "spread"):
            raise ValueError(
                "A kernel object has its own kernel and gamma. Set them there; in a grid search, "
                "as cluster_kernel__gamma."
            )
        check_number("C", self.C, "(0, inf)", also=[None])

    def _fit(self, X: Matrix, labels: Labels, progress: Progress) -> FitResult:
        kernel, labeled = self._unfitted_kernel(), ~labels.pool
        k = len(labels.classes)
        has_function = isinstance(kernel.kernel, str) or callable(kernel.kernel)  # A graph is none.
        if labels.pool.any() or kernel._is_current or not has_function:
            self.cluster_kernel_ = kernel._for(self, X, within(progress, 0, 0.8), k)
            # A few eigenvectors seldom separate the labels, so a hard margin would overfit.
            default = min(k, DEFAULT_C) if isinstance(kernel, BaseSpectral) else None
            svm = TSVM(self.cluster_kernel_, C=self.C or default)
        else:
            base = {name: getattr(kernel, name) for name in ("kernel", "gamma", "degree", "coef0")}
            svm = TSVM(**base, C=self.C, random_state=self.random_state)
        svm._check_params()
        known = labels.of_rows(labeled)
        outcome = svm._fit(X if labeled.all() else X[labeled], known, within(progress, 0.8, 0.9))
        # `_fit` leaves these to `fit`, and a stored TSVM must have them.
        svm.classes_, svm.transduction_ = labels.classes, labels.classes[known.codes]
        svm.n_features_in_ = getattr(self, "n_features_in_", 0)  # Texts have no width.
        self._svm, self.C_ = svm, svm.C_

        scores = svm._scores(X)
        self.unreached_ = labels.pool & (scores == svm.intercept_).all(axis=1)
        self._gains, self._shifts = prior_scale_and_shift(
            scores[labels.pool & ~self.unreached_].T, labels.prior_belief
        )
        scores = scores * self._gains + self._shifts
        return replace(outcome, scores=scores, n_unreached=int(self.unreached_.sum()))

    def _scores(self, X: Matrix) -> Floats:
        return self._svm._scores(X) * self._gains + self._shifts
