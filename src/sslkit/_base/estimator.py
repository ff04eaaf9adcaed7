"""The base classes that keep the contract of docs/contract.md for every estimator."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted
from tqdm import tqdm

from sslcore.base.status import Status
from sslcore.base.supervision.labels import Labels
from sslcore.base.supervision.sets import LabelSets
from sslcore.base.types import Floats, Indices, Matrix, Progress, no_progress
from sslcore.methods.s3vm.decision import finite
from sslkit._base.findings import FindingWarning
from sslkit._base.fitted import FittedClassifier
from sslkit._base.labels import NO_SETS, read_answers, read_labels
from sslkit._base.nesting import setting_of
from sslkit._base.validation import (
    all_or_nothing,
    check_fit_arguments,
    check_label_count,
    check_rows,
    paired,
    warn,
)

COLLAPSED = (
    "{estimator} collapsed to one class: {count} of {total} rows are {label!r}. Label more rows; "
    "or check class_prior, the parameters, and X for extreme values."
)
CURES = {
    Status.MAX_ITER: "Raise max_iter.",
    Status.TIME_LIMIT: "gap_ says how far off it may be. Raise time_limit, or use fewer rows.",
    Status.UNSOLVED: "Lower C, standardise X's columns, or raise tol.",
    Status.IMPRECISE: "Lower C or standardise X's columns; dense float64 is the most exact form.",
}


@dataclass(frozen=True)
class FitResult:
    """A method's fit, as the base class takes it.

    `scores` are the decision function on the training rows, of shape (n_rows, n_machines). Where
    that would take too much memory, they are the rows' best classes, of shape (n_rows,).
    """

    scores: NDArray[Any]
    n_iter: int
    status: Status
    objective: float | None = None
    n_unreached: int = 0
    cautions: Sequence[str | Warning] = ()


class LabeledAccuracyMixin:
    """A `score` that knows the unlabeled rows, by the outermost parameter `unlabeled`."""

    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labeled rows of y. The unlabeled rows are skipped."""
        y, sample_weight = paired(X, y, sample_weight)
        predicted = np.asarray(self.predict(X))
        answers, rows = read_answers(y, setting_of(self, "unlabeled", "auto"), self.classes_)
        check_consistent_length(predicted, rows, sample_weight)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(accuracy_score(answers, predicted[rows], sample_weight=weights))


class BaseSemiSupervised(LabeledAccuracyMixin, ClassifierMixin, FittedClassifier, ABC):
    """The base of every classifier that learns from labeled and unlabeled rows.

    A subclass takes the four parameters below in its constructor, and writes the three abstract
    methods.
    """

    unlabeled: Any
    class_prior: Any
    verbose: bool
    random_state: Any

    _takes_sets = False

    @property
    def _cure_for_unreached(self) -> str:
        return "widen the kernel"

    def _cure_for(self, status: Status) -> str:
        return CURES[status]

    @abstractmethod
    def _check_params(self) -> None:
        """Raise for a bad value of one of the subclass's own parameters."""

    @abstractmethod
    def _fit(self, X: Matrix, labels: Labels, progress: Progress) -> FitResult:
        """Learn, and set the subclass's own fitted attributes."""

    @abstractmethod
    def _scores(self, X: Matrix) -> Floats:
        """Return scores of shape (n_rows, n_classes), or (n_rows, 1) for the second of two."""

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on labeled and unlabeled rows, in any order.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Each row's class, or the mark of an unlabeled row: see the `unlabeled` parameter.
        """
        return self._check_and_fit(X, y, None)

    def _check_and_fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """Read the arguments of `fit`, call `_fit`, and set the attributes that all share."""
        with all_or_nothing(self):
            self._check_params()
            check_random_state(self.random_state)
            y, sample_weight = check_fit_arguments(self, X, y, sample_weight)
            X = self._check_rows(X, reset=True)
            labels = read_labels(y, self.unlabeled, self.class_prior, sample_weight)
            check_label_count(X, labels.codes)
            if labels.sets and not self._takes_sets:
                raise TypeError(NO_SETS)
            with progress_bar(type(self).__name__, self.verbose) as progress:
                outcome = self._fit(X, labels, progress)

            scores = outcome.scores
            predicted = scores if scores.ndim == 1 else best_classes(finite(scores), labels.sets)
            self.classes_, self.class_prior_ = labels.classes, labels.prior
            self.transduction_ = labels.classes[np.where(labels.pool, predicted, labels.codes)]
            self.n_iter_ = outcome.n_iter
            if outcome.objective is not None:
                self.objective_ = outcome.objective
            self._warn_of_trouble(outcome, labels, predicted)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return a column of scores for each class, or of two classes the second's as a vector."""
        scores = self._checked_scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row, in the labels that `fit` was given."""
        best = best_classes(self._checked_scores(X))
        return self.classes_[best]

    def _check_rows(self, X: Any, *, reset: bool) -> Matrix:
        return check_rows(self, X, reset=reset)

    def _checked_scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        return finite(self._scores(self._check_rows(X, reset=False)))

    def _warn_of_trouble(self, outcome: FitResult, labels: Labels, predicted: Indices) -> None:
        name = type(self).__name__
        for caution in outcome.cautions:
            warn(caution)
        if outcome.status is not Status.CONVERGED:
            warn(
                f"{name} did not converge: {outcome.status.value}. "
                + self._cure_for(outcome.status),
                ConvergenceWarning,
            )
        if outcome.n_unreached:
            warn(
                f"No label reaches {outcome.n_unreached} unlabeled rows, so their classes are "
                f"guesses. Label some of them, or {self._cure_for_unreached}.",
            )
        if collapse := labels.collapse(predicted):
            code, count, total = collapse
            label = labels.classes.tolist()[code]
            values = {"estimator": name, "label": label, "count": count, "total": total}
            warn(FindingWarning(COLLAPSED.format(**values), "collapsed", **values))


class BaseWeighted(BaseSemiSupervised):
    """A classifier that takes `sample_weight`, and whose `_fit` reads `labels.weights`.

    It is a class of its own because scikit-learn reads what `fit` takes from its signature.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on labeled and unlabeled rows, in any order.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Each row's class, or the mark of an unlabeled row: see the `unlabeled` parameter.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            How much each label counts; None is 1 for all. A weight of 0 makes the row unlabeled.
            The weights of unlabeled rows are ignored, and may be missing.
        """
        return self._check_and_fit(X, y, sample_weight)


@contextmanager
def progress_bar(name: str, is_shown: bool) -> Iterator[Progress]:
    if not is_shown:
        yield no_progress
        return
    with tqdm(desc=name, total=100, bar_format="{l_bar}{bar}| {elapsed}") as bar:

        def advance(done: float) -> None:
            with bar.get_lock():  # several threads may report
                bar.update(max(int(100 * done) - bar.n, 0))

        yield advance
        advance(1)


def as_scores(by_class: Floats) -> Floats:
    return np.diff(by_class) if by_class.shape[1] == 2 else by_class


def best_classes(scores: Floats, sets: LabelSets | None = None) -> Indices:
    if sets:
        return sets.best(scores)
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)
