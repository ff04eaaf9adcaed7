"""The exact kernel TSVM."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import Tags

from sslcore._base.blocks import contrast, times
from sslcore._base.types import Floats, Matrix, Progress
from sslcore.kernels.functions import (
    Custom,
    Gram,
    Kernel,
    Polynomial,
    Rbf,
    linear_gram,
    precomputed_gram,
)
from sslcore.kernels.moments import moments_of
from sslcore.s3vm.one_vs_rest import OPTIMISERS, Settings, fit_one_vs_rest
from sslkit.base import CALLER, BaseSemiSupervised, Outcome
from sslkit.labels import Labels
from sslkit.validation import MEGABYTE, check_choice, check_count, check_memory, check_number

KERNELS = ("rbf", "linear", "poly", "precomputed")
DEFAULT_C = 10.0  # for a kernel whose diagonal is near 1
POOL_WEIGHT = 2.0  # of the whole pool, against all the labeled rows
SMALL_POOL = 3  # rows a class


class TSVM(BaseSemiSupervised):
    """Transductive support vector machine: a boundary that also keeps clear of unlabeled rows.

    It minimises ½‖w‖² + C Σ_labeled H(y f) + C_unlabeled Σ_pool min(1 + ramp, H(|f|)), where H is
    the hinge loss, while the pool is balanced by `class_prior` (see `solver`). More than two
    classes are fitted one against the rest. Time is about quadratic in the rows; memory is the
    cache, a copy of X, and each thread's scratch.

    Parameters
    ----------
    kernel : {"rbf", "linear", "poly", "precomputed"} or callable, default="rbf"
        As in `sklearn.svm.SVC`. A callable takes two blocks of rows and returns their matrix.
    gamma : float, "scale" or "auto", default="scale"
        For "rbf" and "poly". "scale" is 1 / (n_features X.var()), over labeled and unlabeled rows;
        "auto" is 1 / n_features.
    degree : int, default=3
    coef0 : float, default=0.0
        "poly" is (gamma x·x' + coef0)^degree, with coef0 ≥ 0.
    C : float or None, default=None
        The cost of a labeled row's loss. None is 10 over the kernel's scale: 10 for "rbf".
    C_unlabeled : float or None, default=None
        The cost of an unlabeled row's loss. None is 2 C n_labeled / n_unlabeled, and at most C.
        0 ignores the pool.
    solver : {"cccp", "switch"}, default="cccp"
        The concave-convex procedure, which holds the pool's mean output to its mean label; or
        label switching, which holds the count of each label.
    ramp : float in (-1, 0], default=-0.3
        "cccp" pushes a row to neither side while |f| < -ramp. "switch" has no ramp.
    tol : float, default=1e-3
        How far each convex problem may be from optimal, in units of the margin.
    max_iter : int, default=1000
        The most steps of "cccp", or refits at one cost of "switch", for each class.
    cache_size : float, default=1024
        Megabytes for rows of the kernel matrix. No more than 4 n_rows² bytes are used.
    class_prior : None, "uniform", mapping or array, default=None
        The pool's class shares. None takes them from the labels.
    unlabeled : "auto" or a label, default="auto"
        What marks an unlabeled row in y, besides a missing value (None, NaN, pd.NA, ""). "auto" is
        -1, unless y has missing values or just one other class. None is nothing.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, RandomState or None, default=None
        Taken by every estimator. Both solvers are deterministic and do not draw from it.

    Attributes
    ----------
    classes_, class_prior_ : arrays of shape (n_classes,)
    transduction_ : array of shape (n_rows,)
        The given label of each labeled row, and the predicted one of each other.
    objective_ : float
        Summed over the machines: one for two classes, otherwise one a class.
    n_iter_ : int
        The most iterations, as `max_iter` counts them, that any machine took.
    C_, C_unlabeled_, gamma_ : float
        The values used; `gamma_` for "rbf" and "poly" only.
    support_, support_vectors_, dual_coef_, intercept_ : arrays
        f(x) = dual_coef_ @ k(support_vectors_, x) + intercept_, with a row for each machine.
        `support_` indexes X; a precomputed kernel has no `support_vectors_`.
    coef_ : array of shape (n_machines, n_features)
        For "linear" only: f(x) = coef_ @ x + intercept_.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, truth = make_blobs(200, centers=2, random_state=1)
    >>> y = truth.copy()
    >>> y[10:] = -1
    >>> TSVM(class_prior="uniform").fit(X, y).score(X, truth)
    1.0
    """

    def __init__(
        self,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        *,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        C: float | None = None,
        C_unlabeled: float | None = None,
        solver: str = "cccp",
        ramp: float = -0.3,
        tol: float = 1e-3,
        max_iter: int = 1000,
        cache_size: float = 1024,
        class_prior: Any = None,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.C = C
        self.C_unlabeled = C_unlabeled
        self.solver = solver
        self.ramp = ramp
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def _check_params(self) -> None:
        if not callable(self.kernel):
            check_choice("kernel, unless it is a callable,", self.kernel, KERNELS)
        check_choice("solver", self.solver, OPTIMISERS)
        check_number("gamma", self.gamma, "(0, inf)", also=["scale", "auto"])
        check_count("degree", self.degree, most=100)
        check_number("coef0", self.coef0, "[0, inf)")
        check_number("C", self.C, "(0, inf)", also=[None])
        check_number("C_unlabeled", self.C_unlabeled, "[0, inf)", also=[None])
        check_number("ramp", self.ramp, "(-1, 0]")
        check_number("tol", self.tol, "[1e-12, 1)")
        check_count("max_iter", self.max_iter)
        check_number("cache_size", self.cache_size, "(0, inf]")

    def _fit(self, X: Matrix, labels: Labels, progress: Progress) -> Outcome:
        cache_bytes = min(float(self.cache_size) * MEGABYTE, 4.0 * X.shape[0] * (X.shape[0] + 1))
        check_memory("The kernel cache", cache_bytes, "Lower cache_size.")
        gram = self._gram(X)
        self._choose_costs(labels, gram.unit)
        settings = Settings(
            self.solver, self.C_, self.C_unlabeled_, self.ramp, self.tol, self.max_iter, cache_bytes
        )
        fit = fit_one_vs_rest(gram, labels.codes, labels.prior, settings, progress)
        del gram  # its copy of X makes room for the support vectors

        self.support_ = np.flatnonzero(fit.coef.any(axis=0))
        self.dual_coef_, self.intercept_ = fit.coef.take(self.support_, axis=1), fit.bias
        if self.kernel != "precomputed":
            self.support_vectors_ = X[self.support_]
        if self.kernel == "linear":
            self.coef_ = contrast(self.dual_coef_, self.support_vectors_)
            # The solver may have seen X centred, which moves the bias.
            self.intercept_ = (fit.outputs - times(X, self.coef_.T)).mean(axis=0)
        return Outcome(fit.outputs, fit.n_iter, fit.status, fit.objective, fit.n_unreached)

    def _scores(self, X: Matrix) -> Floats:
        if self.kernel == "linear":
            return times(X, self.coef_.T) + self.intercept_
        if self.kernel == "precomputed":
            coef = np.zeros((X.shape[1], len(self.dual_coef_)))
            coef[self.support_] = self.dual_coef_.T
            return times(X, coef) + self.intercept_
        return self._kernel().expand(self.dual_coef_, self.support_vectors_, X).T + self.intercept_

    def _gram(self, X: Matrix) -> Gram:
        if self.kernel == "linear":
            return linear_gram(X)
        if self.kernel == "precomputed":
            return precomputed_gram(X)
        if not callable(self.kernel):
            variance = moments_of(X).entry_variance if self.gamma == "scale" else 1.0
            rule = 1 / (X.shape[1] * (variance or 1.0))
            self.gamma_ = rule if isinstance(self.gamma, str) else float(self.gamma)
        return self._kernel().gram(X)

    def _kernel(self) -> Kernel:
        if callable(self.kernel):
            return Custom(self.kernel)
        if self.kernel == "poly":
            return Polynomial(self.gamma_, int(self.degree), float(self.coef0))
        return Rbf(self.gamma_)

    def _choose_costs(self, labels: Labels, unit: float) -> None:
        n_pool = int(labels.pool.sum())
        n_labeled = len(labels.codes) - n_pool
        self.C_ = DEFAULT_C / unit if self.C is None else float(self.C)
        rule = self.C_ * min(1, POOL_WEIGHT * n_labeled / max(n_pool, 1))
        self.C_unlabeled_ = rule if self.C_unlabeled is None else float(self.C_unlabeled)
        if 0 < n_pool < SMALL_POOL * len(labels.classes) and self.C_unlabeled_ > 0:
            warnings.warn(
                f"Holding only {n_pool} unlabeled rows to the class prior can distort the model. "
                "Add more, or pass C_unlabeled=0 to fit on the labeled rows alone.",
                stacklevel=CALLER + 1,
            )
