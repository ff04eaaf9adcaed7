"""The base of self-training and co-training, whose classifiers pseudo-label the pool."""

import copy
from abc import abstractmethod
from functools import partial
from numbers import Real
from typing import Annotated, Any

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from sslcore.algebra.optim.self_training import RowScorer, normalised_product, self_train
from sslcore.base.schema import array, length
from sslcore.base.status import Status
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Indices, Progress
from sslcore.methods.s3vm.decision import finite
from sslkit._base.estimator import BaseSemiSupervised, FitResult, as_scores
from sslkit._base.fitted import AnyEstimator
from sslkit._base.nesting import LEAST_LIKELY, check_gives_scores, scores_of, settings_of
from sslkit._base.validation import (
    check_count,
    check_number,
    check_sparse,
    in_memory,
    seed_from,
    unmasked,
)


class BasePseudoLabeling(MetaEstimatorMixin, BaseSemiSupervised):
    """A classifier for each view of X. X is only indexed, so it may be of any type."""

    estimator: Any
    pool_share: float
    n_rounds: int

    labeled_iter_: Annotated[Indices, array("rows")]
    _fitted: Annotated[list[AnyEstimator], length("learners+")]

    @abstractmethod
    def _learners(self) -> list[Any]:
        """The unfitted classifier of each view."""

    @abstractmethod
    def _views_of(self, X: Any) -> list[Any]: ...

    def _have_probabilities(self) -> bool:
        learners = getattr(self, "_fitted", None) or self._learners()
        return all(hasattr(learner, "predict_proba") for learner in learners)

    @available_if(_have_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """A column for each class. They are overconfident, as pseudo-labels were taken as true."""
        check_is_fitted(self)
        pairs = zip(self._fitted, self._views_of(self._check_rows(X, reset=False)), strict=True)
        return normalised_product(
            [learner.predict_proba(view) for learner, view in pairs], LEAST_LIKELY
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = copy.copy(get_tags(self._learners()[0]).input_tags)
        return tags

    def _check_params(self) -> None:
        check_number("pool_share", self.pool_share, "[0, 1]")
        check_count("n_rounds", self.n_rounds, most=10_000)
        for learner in self._learners():
            check_gives_scores(learner)
            if "ovo" in settings_of(learner, "decision_function_shape").values():
                raise ValueError(
                    "estimator must score each class: use decision_function_shape='ovr'."
                )
            if get_tags(learner).input_tags.pairwise:
                raise ValueError(
                    "estimator takes a precomputed matrix, whose columns would have to change in "
                    "every round. Give it its kernel or metric as a function."
                )

    def _check_rows(self, X: Any, *, reset: bool) -> Any:
        if isinstance(X, str):
            raise TypeError("X is one string. Pass a list, with a string for each row.")
        check_sparse(X := unmasked(in_memory(X)), "X")
        X = np.asarray(X) if hasattr(X, "__array__") and not hasattr(X, "shape") else X
        if _is_table(X):  # any other X is left for the estimator to check
            validate_data(self, X, reset=reset, skip_check_array=True)
        return indexable(X)[0]

    def _fit(self, X: Any, labels: Labels, progress: Progress) -> FitResult:
        rng = np.random.default_rng(seed_from(self.random_state))
        views = self._views_of(X)
        learners = [_seeded(learner, rng) for learner in self._learners()]

        def fit(codes: Indices) -> list[RowScorer]:
            rows = np.flatnonzero(codes >= 0)
            self._fitted = [
                clone(learner).fit(_safe_indexing(view, rows), labels.classes[codes[rows]])
                for learner, view in zip(learners, views, strict=True)
            ]
            return [partial(_row_scores, *pair) for pair in zip(self._fitted, views, strict=True)]

        result = self_train(fit, labels, self.pool_share, int(self.n_rounds), rng, progress)
        fit(result.codes)
        self.labeled_iter_ = result.added_in
        return FitResult(self._joint_scores(views), max(result.n_rounds, 1), Status.CONVERGED)

    def _scores(self, X: Any) -> Floats:
        return self._joint_scores(self._views_of(X))

    def _joint_scores(self, views: list[Any]) -> Floats:
        pairs = zip(self._fitted, views, strict=True)
        return as_scores(np.sum([scores_of(*pair) for pair in pairs], axis=0))


def _row_scores(model: Any, view: Any, rows: Indices) -> Floats:
    return finite(scores_of(model, _safe_indexing(view, rows)))


def _seeded(learner: Any, rng: np.random.Generator) -> Any:
    """A clone with a seed wherever it has none, which takes every row as labeled."""
    seeds = settings_of(learner, "random_state")
    seeds = {key: int(rng.integers(2**31)) for key, seed in seeds.items() if seed is None}
    return clone(learner).set_params(**seeds, **dict.fromkeys(settings_of(learner, "unlabeled")))


def _is_table(X: Any) -> bool:
    """Whether X is two-dimensional, or is a list of equally long lists of numbers."""
    if not isinstance(X, list | tuple):
        return len(getattr(X, "shape", ())) == 2
    widths = {len(row) if isinstance(row, list | tuple) else 0 for row in X}
    return len(widths) == 1 and 0 not in widths and all(isinstance(value, Real) for value in X[0])
