"""Probabilities for the methods that give only scores."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.validation import check_is_fitted

from sslcore._base.types import Floats
from sslcore.evidence.calibration import by_class, inverse_temperature, span_of
from sslkit.base import labeled_accuracy
from sslkit.model_selection.held_out import HeldOut
from sslkit.nesting import final_step, setting_of
from sslkit.validation import all_or_nothing

INHERITED = ("n_features_in_", "feature_names_in_")
INHERITED_FROM_FINAL = ("class_prior_", "transduction_", "n_iter_", "objective_")


class Calibrated(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Adds a calibrated `predict_proba` to an estimator, and changes none of its predictions.

    The probabilities are softmax(β scores). β is fitted to the scores of labels that were held out,
    with the unlabeled rows in every fit. One number is all that a few labels can settle.

    Parameters
    ----------
    estimator : a classifier with `decision_function` or `predict_proba`, or a pipeline
    cv : int, splitter or list of splits, default=5
        As in `compare`. The estimator is fitted once for each fold, and once on all rows.
    random_state : int, RandomState or None, default=0
        For the folds.

    Attributes
    ----------
    estimator_ : the clone that was fitted on all rows
    classes_, class_prior_, transduction_, n_iter_, objective_
        Those of its own that it has.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sslkit import TSVM
    >>> X, y = make_blobs(300, centers=2, random_state=1)
    >>> y[20:] = -1
    >>> Calibrated(TSVM()).fit(X, y).predict_proba(X[:2]).round(1).tolist()
    [[0.0, 1.0], [0.0, 1.0]]
    """

    def __init__(self, estimator: Any, *, cv: Any = 5, random_state: Any = 0) -> None:
        self.estimator = estimator
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on labeled and unlabeled rows, as the estimator takes them."""
        with all_or_nothing(self):
            self.estimator_ = clone(self.estimator).fit(X, y)
            held = HeldOut.of(self.estimator, X, y, self.cv, self.random_state)
            held.check_classes_of(self.estimator_)
            self.classes_ = held.labels.classes
            for source, names in [
                (self.estimator_, INHERITED),
                (final_step(self.estimator_), INHERITED_FROM_FINAL),
            ]:
                self.__dict__ |= {n: getattr(source, n) for n in names if hasattr(source, n)}

            seen, unseen = self._scores(self.estimator_, X), [np.empty((0, len(self.classes_)))]
            for train, test in held.splits:
                unseen.append(self._scores(held.fitted(train), _safe_indexing(held.X, test)))
            unit, answers = span_of(seen), held.labels.codes[held.rows]
            span = inverse_temperature(np.vstack(unseen) / unit, answers, held.importance)
            self._factor = span / unit
        return self

    def predict_proba(self, X: Any) -> Floats:
        """A column for each class."""
        check_is_fitted(self)
        return softmax(self._factor * self._scores(self.estimator_, X), axis=1)

    def predict(self, X: Any) -> NDArray[Any]:
        """The estimator's own."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labeled rows of y; the unlabeled ones are skipped."""
        return labeled_accuracy(self, X, y, setting_of(self, "unlabeled", "auto"), sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _scores(self, model: Any, X: Any) -> Floats:
        if not np.array_equal(model.classes_, self.classes_):
            raise ValueError("Each training set of cv must have a label of every class.")
        if hasattr(model, "decision_function"):
            return by_class(model.decision_function(X))
        return by_class(np.log(np.maximum(model.predict_proba(X), 1e-12)))
