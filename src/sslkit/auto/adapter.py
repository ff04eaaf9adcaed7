"""A user's own estimator as a candidate of the default.

Users' pickles name `UserPredictor`, `_standardised` and `_tag_chances`, so those must stay here.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import clone, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from sslcore.base.supervision.labels import Labels
from sslcore.base.supervision.numbers import NumericTargets
from sslcore.base.types import Floats, Matrix
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest, TakenT
from sslcore.pipeline.evaluation.calibration import softmax
from sslkit._base.nesting import check_gives_scores, final_step, scores_of, settings_of
from sslkit._base.validation import check_memory

BY_CLASS = "class_weight", "class_prior", "costs"  # Parameters that may map classes to values.


def check_estimators(estimators: Any, owner: Any) -> None:
    """Require pairs of a name and an estimator of the `owner`'s kind."""
    kind = "regressor" if is_regressor(owner) else "classifier"
    if not isinstance(estimators, list | tuple | None):
        raise TypeError(f"estimators must be a list of (name, {kind}), got {estimators!r}.")
    names = set()
    for pair in estimators or ():
        if not (isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)):
            raise TypeError(f"Each of estimators must be (name, {kind}), got {pair!r}.")
        name, estimator = pair
        if kind == "classifier":
            check_gives_scores(estimator)
        if not (hasattr(estimator, "fit") and get_tags(estimator).estimator_type == kind):
            raise TypeError(f"In estimators, {name!r} is not a {kind}.")
        if name in names:
            raise ValueError(f"In estimators, two {kind}s are named {name!r}.")
        names.add(name)


def beside(
    built_in: Sequence[Candidate[Any]], users: Sequence[Candidate[Any]]
) -> list[Candidate[Any]]:
    """The built-in candidates and the user's, who has the first choice of names."""
    renamed, names = [copy.copy(method) for method in built_in], {method.name for method in users}
    for method in renamed:
        method.name += " (built in)" * (method.name in names)
    return [*renamed, *users]


class UserCandidate(Candidate[TakenT]):
    """A user's estimator, which reads the encoded features."""

    is_users = True

    def __init__(self, name: str, estimator: Any, task: Any) -> None:
        self.name, self.estimator, self.task = name, estimator, task

    def fitted(
        self,
        X: Matrix,
        y: NDArray[Any],
        weights: Floats | None,
        seed: int,
        **changes: Callable[[Any], Any],
    ) -> Any:
        """Fit a copy. Each of the `changes` is applied to any parameter of its name."""
        model, arguments = clone(self.estimator), {}
        changes["random_state"] = lambda given: seed if given is None else given
        for name, change in changes.items():
            present = settings_of(model, name).items()
            model.set_params(**{key: change(given) for key, given in present})
        if weights is not None and has_fit_parameter(model, "sample_weight"):
            arguments["sample_weight"] = weights
        try:
            with np.errstate(invalid="ignore", divide="ignore"):
                model.fit(_in_form_for(model, X), y, **arguments)
                model.predict(_in_form_for(model, X[:1]))
        except Exception as error:
            error.add_note(f"This came from {self.name!r} of estimators, on {len(y):,} rows.")
            raise
        return model


class UserClassifier(UserCandidate[Labels]):
    """A classifier of the classes' codes. A semi-supervised one also gets the pool, as -1."""

    def __init__(self, name: str, estimator: Any, task: Any) -> None:
        super().__init__(name, estimator, task)
        is_sklearns = type(final_step(estimator)).__module__.startswith("sklearn.semi_supervised")
        self.uses_unlabeled = is_sklearns or bool(settings_of(estimator, "unlabeled"))

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        everything = request.data.X, request.labels
        X, labels = everything if self.uses_unlabeled else request.labeled_rows()
        model = self.fitted(
            X,
            labels.codes,
            None if labels.weights is None else np.where(labels.pool, 1, labels.weights),
            request.data.seed,
            unlabeled=lambda _: -1,
            decision_function_shape=lambda _: "ovr",
            **dict.fromkeys(BY_CLASS, self._by_code),
        )
        return CandidateFit(UserPredictor(model))

    def _by_code(self, setting: Any) -> Any:
        """The setting, with codes in place of the user's classes if it is a mapping."""
        if not isinstance(setting, Mapping):
            return setting
        names = self.task.classes.tolist()
        if unknown := [name for name in setting if name not in names]:
            raise ValueError(
                f"In estimators, {self.name!r} names the class {unknown[0]!r}, but y has {names}."
            )
        return {names.index(name): value for name, value in setting.items()}


class UserRegressor(UserCandidate[NumericTargets]):
    """A regressor that learns the quantity in the user's own unit."""

    def fit(self, request: FitRequest[NumericTargets]) -> CandidateFit:
        (X, labels), centre, unit = request.labeled_rows(), self.task.centre, self.task.unit
        y = (centre + unit * labels.matrix[:, 0]).round(12 - int(np.log10(unit)))
        model = self.fitted(X, y, labels.weights, request.data.seed)
        return CandidateFit(partial(_standardised, model, centre, unit))


class UserTagger(UserCandidate[NumericTargets]):
    """A copy of a classifier for each tag, fitted on the rows in which that tag is known."""

    def fit(self, request: FitRequest[NumericTargets]) -> CandidateFit:
        (X, labels), models = request.labeled_rows(), []
        for column, share in zip(labels.values.T, labels.means, strict=True):
            known = np.flatnonzero(~np.isnan(column))
            weights = None if labels.weights is None else labels.weights[known]
            y = (column[known] > 0.5).astype(np.intp)
            has_both = 0 < y.sum() < len(y)
            models.append(
                self.fitted(X[known], y, weights, request.data.seed) if has_both else share
            )
        return CandidateFit(partial(_tag_chances, models))


@dataclass(frozen=True)
class UserPredictor:
    """The scores of a fitted classifier. A model file cannot hold it, but a pickle can."""

    estimator: Any

    def __call__(self, X: Matrix) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            scores = scores_of(self.estimator, _in_form_for(self.estimator, X))
        # Some classifiers give NaN for a row that is far from all they know.
        return np.where(np.isnan(scores).any(axis=1, keepdims=True), 0, scores)


def _standardised(model: Any, centre: float, unit: float, X: Matrix) -> Floats:
    return (np.reshape(model.predict(_in_form_for(model, X)), (-1, 1)) - centre) / unit


def _tag_chances(models: list[Any], X: Matrix) -> Floats:
    """Each tag's probability. A tag whose labels all agree has its share in place of a model."""
    chances = np.empty((X.shape[0], len(models)))
    for column, model in zip(chances.T, models, strict=True):
        is_share = isinstance(model, float)
        column[:] = model if is_share else softmax(UserPredictor(model)(X))[:, 1]
    return chances


def _in_form_for(estimator: Any, X: Matrix) -> Matrix:
    if not sp.issparse(X) or get_tags(estimator).input_tags.sparse:
        return X
    cure = "Give estimators only such as take sparse rows."
    check_memory("A dense copy of the features", 8.0 * X.shape[0] * X.shape[1], cure)
    return X.toarray()
