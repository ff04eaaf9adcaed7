"""Did the unlabeled rows help?"""

from dataclasses import replace
from typing import Any

from sklearn.base import clone

from sslcore.evaluation.calibration import span_of
from sslcore.evaluation.cross_validation import Folds
from sslcore.evaluation.paired import Comparison
from sslkit._base.nesting import settings_of
from sslkit._base.validation import check_number, check_pairing
from sslkit.model_selection.held_out import EstimatorFolds


def compare(
    estimator: Any, X: Any, y: Any, *, cv: Any = 5, confidence: float = 0.95, random_state: Any = 0
) -> Comparison:
    """Cross-validate an estimator beside its supervised counterpart, on the same held-out labels.

    The counterpart is the same estimator, fitted on the labeled rows alone. If the estimator has a
    `class_prior`, the counterpart's scores are moved to it, and the held-out labels weighted to it.

    Parameters
    ----------
    estimator : a semi-supervised classifier, or a pipeline that ends in one
    X, y
        As for its `fit`. X is only indexed, so it may be a list of texts.
    cv : int, splitter or list of splits, default=5
        A number makes a shuffled `LabeledKFold`. A splitter splits the labeled rows, and the others
        always train. Splits are taken as they are, but unlabeled test rows are skipped.
    confidence : float, default=0.95
    random_state : int, RandomState or None, default=0
        For the folds.

    Returns
    -------
    A result to print, with `error`, `supervised_error`, their difference `gain`, its `interval`,
    and the `verdict`: "helped", "hurt", "no difference" (within a point) or "too few labels".

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sslkit import LinearTSVM
    >>> X, y = make_moons(500, noise=0.05, random_state=0)
    >>> y[20:] = -1
    >>> compare(LinearTSVM(), X, y).verdict
    'too few labels'
    """
    check_number("confidence", confidence, "(0, 1)")
    held = held_out_for_comparing(estimator, X, y, cv, random_state)
    return compare_on(held, held.task.folds, float(confidence))


def held_out_for_comparing(
    estimator: Any, X: Any, y: Any, cv: Any, random_state: Any
) -> EstimatorFolds:
    check_pairing(X, y, stacklevel=4)
    held = EstimatorFolds.of(estimator, X, y, cv, random_state)
    if not held.labels.pool.any():
        raise ValueError("y has no unlabeled row, so there is nothing to compare.")
    if not held.task.importance.any():
        raise ValueError("Too few labels can be held out. Label two rows in each of two classes.")
    return held


def compare_on(held: EstimatorFolds, folds: Folds, confidence: float = 0.95) -> Comparison:
    """Compare fits on these folds with fits on the labeled rows of the same folds."""
    labels, task = held.labels, held.task
    supervised = folds.training_on([train[~labels.pool[train]] for train in folds.trains])
    if not labels.is_prior_given:
        weights, baseline = task.importance_under(None), held.mistakes(supervised)
    else:
        # With no pool, an estimator ignores its prior. So the prior is applied here, or its worth
        # would be put down to the unlabeled rows.
        blind = clone(held.estimator)
        blind.set_params(**dict.fromkeys(settings_of(blind, "class_prior")))
        scores = replace(held, estimator=blind).scores(supervised)
        calibration = task.calibrate(scores, span_of(scores), uses_unlabeled=False)
        weights, baseline = task.importance, task.mistakes(calibration(scores))
    return Comparison.of(held.mistakes(folds), baseline, weights, confidence)
