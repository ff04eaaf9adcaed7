"""The parameters that name a kernel, and the fitted model f(x) = Σ a_i k(x_i, x) + b."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from typing import Annotated, Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, get_tags

from sslcore.algebra.kernels.functions import (
    DEGREE,
    Custom,
    Gram,
    Kernel,
    Polynomial,
    Rbf,
    linear_gram,
    precomputed_gram,
)
from sslcore.algebra.kernels.gamma import GAMMA_RULES, gamma_by_rule
from sslcore.algebra.optim.problem import Solution
from sslcore.base.blocks import row_blocks, times
from sslcore.base.columns import narrowed, widened
from sslcore.base.schema import (
    BY_RULE,
    IF_SET,
    POSITIVE,
    Sizes,
    array,
    floats,
    indices,
    matrix,
    part,
    require,
    shares,
    size,
)
from sslcore.base.types import Floats, Indices, Matrix, Progress, no_progress
from sslcore.geometry.clustering.kmeans import kmeans_landmarks
from sslcore.methods.embedding.bagged import ClusteredRows
from sslcore.methods.predictors.kernel import KernelExpansion
from sslcore.methods.s3vm.kernel_fit import linear_form
from sslkit._base.unsupervised import BaseUnsupervised
from sslkit._base.validation import check_choice, check_count, check_number, check_rows, seed_from
from sslkit._base.wide import LinearWeights, wide_floats

FUNCTIONS = ("rbf", "linear", "poly")
LINEAR = Polynomial(1.0, 1, 0.0)
FEATURES_PER_ROW = 2048  # about how many features a kernel object computes for a row


class KernelParameters(BaseEstimator):
    """A mixin for the kernel parameters below, which a subclass takes in its constructor."""

    kernel: str | Callable[[Any, Any], Any]
    gamma: Any
    degree: Annotated[int, DEGREE]
    coef0: float
    random_state: Any
    _gamma_rules: ClassVar[tuple[str | None, ...]] = GAMMA_RULES

    gamma_: Annotated[float, POSITIVE, IF_SET]
    kernel_: Annotated[Any, part(BaseUnsupervised, shares="d n"), IF_SET]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed
        if isinstance(self.kernel, LearnedKernel):
            tags.input_tags.pairwise = get_tags(self.kernel).input_tags.pairwise
        return tags

    def _check_kernel(self, names: Collection[str] = FUNCTIONS) -> None:
        if not callable(self.kernel):
            check_choice("kernel, unless it is a callable,", self.kernel, names)
        check_number("gamma", self.gamma, "(0, inf)", also=self._gamma_rules)
        check_count("degree", self.degree, most=100)
        check_number("coef0", self.coef0, "[0, inf)")

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    @property
    def _takes_texts(self) -> bool:
        """Whether X may hold strings, because only the user's kernel function reads it."""
        return getattr(self.kernel, "_takes_texts", callable(self.kernel))

    def _fit_kernel(self, X: Matrix, progress: Progress = no_progress, n_classes: int = 2) -> None:
        """Set `kernel_` for a kernel object, or `gamma_` for a kernel that has one."""
        if isinstance(self.kernel, BaseUnsupervised):
            self.kernel_ = self.kernel._for(self, X, progress, n_classes)
        elif self.kernel in ("rbf", "poly"):
            gamma = self.gamma or "scale"
            self.gamma_ = gamma_by_rule(X, gamma) if isinstance(gamma, str) else float(gamma)

    def _kernel(self) -> Kernel:
        if callable(self.kernel):
            return Custom(getattr(self, "kernel_", self.kernel))
        if self.kernel == "linear":
            return LINEAR
        if self.kernel == "poly":
            return Polynomial(self.gamma_, int(self.degree), float(self.coef0))
        return Rbf(self.gamma_)


class LearnedKernel(KernelParameters, BaseUnsupervised):
    """A kernel that is learned from the rows, and is a function of their `_features`."""

    @abstractmethod
    def _features(self, X: Matrix) -> Any:
        """The features of rows that have been validated."""

    @abstractmethod
    def _of_features(self) -> Kernel: ...

    def _landmarks_of(
        self, X: Matrix, count: int, progress: Progress = no_progress
    ) -> tuple[Matrix, Floats | None]:
        """At most `count` rows that stand for X, and their shares of it, or None if equal."""
        if X.shape[0] <= count:
            return X.copy(), None
        seed = seed_from(self.random_state)
        if callable(self.kernel):  # a user's kernel may not accept a mean of rows
            return X[np.sort(np.random.default_rng(seed).permutation(X.shape[0])[:count])], None
        return kmeans_landmarks(X, count, is_cosine=False, seed=seed, progress=progress)

    @abstractmethod
    def __call__(self, A: Any, B: Any) -> Floats:
        """The matrix of k(a, b), for the rows a of A and b of B."""


class FeatureKernel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LearnedKernel):
    """A learned kernel that is the inner product of dense features."""

    _n_features_out: Annotated[int, size("f")]

    def _of_features(self) -> Kernel:
        return LINEAR

    def transform(self, X: Any) -> Floats:
        """The features of these rows: a dense float64 array."""
        features: Floats = self._features(check_rows(self, X, reset=False))
        return features

    def __call__(self, A: Any, B: Any) -> Floats:
        """The matrix of k(a, b), for the rows a of A and b of B."""
        features = np.asarray(self.transform(A))
        return features @ (features if B is A else np.asarray(self.transform(B))).T


class KernelMachine(LinearWeights, KernelParameters):
    """A model f(x) = Σ a_i k(x_i, x) + b. With explicit features, the sum is kept as `coef_`.

    A subclass is stored with the rule `check_kernel_machine`.
    """

    kernel_: Annotated[LearnedKernel, shares("d f runs"), IF_SET]
    support_: Annotated[Indices, array("s", np.intp)]
    support_vectors_: Annotated[Matrix, matrix("s d"), IF_SET]
    dual_coef_: Annotated[Floats, floats("m s")]
    coef_: Annotated[Any, BY_RULE, IF_SET]
    _basis: Annotated[Any, BY_RULE, IF_SET]

    def _check_kernel(self, names: Collection[str] = (*FUNCTIONS, "precomputed")) -> None:
        super()._check_kernel(names)

    @property
    def _has_features(self) -> bool:
        return self.kernel == "linear" or isinstance(self.kernel, FeatureKernel)

    def _features(self, X: Matrix) -> Matrix:
        """The rows as `_gram` and `_keep_expansion` take them."""
        return self.kernel_._features(X) if isinstance(self.kernel, LearnedKernel) else X

    def _kernel(self) -> Kernel:
        """The kernel as a function of `_features`."""
        is_learned = isinstance(self.kernel, LearnedKernel)
        return self.kernel_._of_features() if is_learned else super()._kernel()

    def _gram(self, features: Matrix) -> Gram:
        if self._has_features:
            return linear_gram(features)
        if self.kernel == "precomputed":
            return precomputed_gram(features)
        return self._kernel().gram(features)

    def _keep_expansion(self, X: Matrix, features: Matrix, fit: Solution) -> Floats:
        """Set the model's attributes, and return its scores on the training rows."""
        self.support_ = np.flatnonzero(fit.w.any(axis=0))
        self.dual_coef_, self.intercept_ = fit.w.take(self.support_, axis=1), fit.bias
        if self.kernel != "precomputed":
            self.support_vectors_ = self._basis = X[self.support_]
        if isinstance(features, ClusteredRows):
            self._basis = ClusteredRows(self.support_vectors_, features.ids[self.support_])
        if not self._has_features:
            return fit.outputs.T
        features, columns = narrowed(features) if self.kernel == "linear" else (features, None)
        linear = linear_form(fit, features)
        self.coef_, self.intercept_ = widened(linear.w, columns), linear.bias
        return linear.outputs.T

    def _scores(self, X: Matrix) -> Floats:
        if self.kernel == "linear":
            return self._linear_outputs(X)
        if self._has_features:
            blocks = row_blocks(X.shape[0], FEATURES_PER_ROW)
            products = [self._features(X[block]) @ self.coef_.T for block in blocks]
            return np.vstack(products) + self.intercept_
        if self.kernel == "precomputed":
            coef = np.zeros((X.shape[1], len(self.dual_coef_)))
            coef[self.support_] = self.dual_coef_.T
            return times(X, coef) + self.intercept_
        expansion = KernelExpansion(self._kernel(), self._basis, self.dual_coef_, self.intercept_)
        return expansion(self._features(X))


def check_kernel_machine(machine: KernelMachine, sizes: Sizes) -> None:
    """Check that a stored machine has the fields that `_scores` reads for its `kernel`."""
    kernel, fitted = machine.kernel, vars(machine)
    if isinstance(kernel, BaseUnsupervised):
        require(type(fitted.get("kernel_")) is type(kernel), "its kernel was changed after the fit")
    require(("_basis" in fitted) != machine._is_precomputed, "its kernel was changed")
    if "coef_" in fitted:
        wide_floats("m", "f" if isinstance(kernel, FeatureKernel) else "d")(fitted["coef_"], sizes)
    if machine._is_precomputed:
        indices("s", "d")(machine.support_, sizes)
    elif isinstance(kernel, LearnedKernel) and not isinstance(kernel, FeatureKernel):
        part(ClusteredRows, shares="s d runs")(machine._basis, sizes)
    else:
        matrix("s d")(machine._basis, sizes)
