"""Probabilities for the methods that give only scores."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from sslcore.base.schema import shares, stored
from sslcore.base.types import Floats
from sslcore.pipeline.evaluation.calibration import Calibration, span_of
from sslkit._base.estimator import LabeledAccuracyMixin, best_classes
from sslkit._base.fitted import AnyEstimator, FittedClassifier
from sslkit._base.nesting import check_gives_scores, final_step, scores_of
from sslkit._base.validation import all_or_nothing, is_dask, paired
from sslkit.model_selection.held_out import EstimatorFolds

INHERITED = ("n_features_in_", "feature_names_in_")
INHERITED_FROM_FINAL = ("n_iter_", "objective_")


@stored()
class Calibrated(LabeledAccuracyMixin, MetaEstimatorMixin, ClassifierMixin, FittedClassifier):
    """Adds a calibrated `predict_proba` to an estimator.

    The probabilities are softmax(β scores + α log prior). α and β are fitted to labels that were
    held out, with the unlabeled rows in every fit. Under an even prior no prediction changes.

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
    classes_, class_prior_, transduction_
        As in `TSVM`.
    n_iter_, objective_
        The estimator's, if it has them.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sslkit import TSVM
    >>> X, y = make_blobs(300, centers=2, random_state=1)
    >>> y[20:] = -1
    >>> Calibrated(TSVM()).fit(X, y).predict_proba(X[:2]).round(1).tolist()
    [[0.0, 1.0], [0.0, 1.0]]
    """

    estimator_: AnyEstimator
    _calibration: Annotated[Calibration, shares("k")]

    def __init__(self, estimator: Any, *, cv: Any = 5, random_state: Any = 0) -> None:
        self.estimator = estimator
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on labeled and unlabeled rows, as the estimator takes them."""
        with all_or_nothing(self):
            check_gives_scores(self.estimator)
            y, _ = paired(X, y) if is_dask(X) else (y, None)  # Otherwise the estimator warns.
            fitted = self.estimator_ = clone(self.estimator).fit(X, y)
            tests = EstimatorFolds.of(self.estimator, X, y, self.cv, self.random_state, fitted)
            labels, seen = tests.labels, tests.scores_by(fitted, X)
            held_out = tests.scores(tests.trial.folds)
            self._calibration = tests.trial.calibrate(held_out, span_of(seen), uses_unlabeled=True)
            predicted = best_classes(self._calibration(seen), labels.sets)
            self.classes_, self.class_prior_ = labels.classes, labels.prior
            self.transduction_ = labels.classes[np.where(labels.pool, predicted, labels.codes)]
            for source, names in [(fitted, INHERITED), (final_step(fitted), INHERITED_FROM_FINAL)]:
                self.__dict__ |= {n: getattr(source, n) for n in names if hasattr(source, n)}
        return self

    def predict_proba(self, X: Any) -> Floats:
        """A column for each class."""
        check_is_fitted(self)
        return softmax(self._calibration(scores_of(self.estimator_, X)), axis=1)

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
