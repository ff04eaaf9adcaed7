"""Did the unlabeled rows help?"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from sslcore.base.types import Indices
from sslcore.pipeline.evaluation.calibration import span_of
from sslcore.pipeline.evaluation.cross_validation import Folds
from sslcore.pipeline.evaluation.paired import Comparison
from sslkit._base.nesting import settings_of
from sslkit._base.validation import check_number, paired, seed_from
from sslkit.model_selection.held_out import EstimatorFolds
from sslkit.model_selection.scoring import HeldOutPredictions, read_scoring, score_of


def compare(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    cv: Any = 5,
    confidence: float = 0.95,
    random_state: Any = 0,
) -> Comparison:
    """Cross-validate an estimator beside its supervised counterpart, on the same held-out labels.

    The counterpart is the same estimator, fitted on the labeled rows alone. If the estimator has a
    `class_prior`, the counterpart's scores are moved to it, and the held-out labels weighted to it.

    Parameters
    ----------
    estimator : a semi-supervised classifier, or a pipeline that ends in one
    X, y
        As for its `fit`. X is only indexed, so it may be a list of texts.
    scoring : str, scorer or None, default=None
        None is the error rate. Otherwise it is one of scikit-learn's scorers or its name, such as
        "balanced_accuracy", "f1" or "roc_auc", and scores the held-out predictions of all folds
        together. A function `scorer(estimator, X, y)` may only pass its X to the estimator's
        methods, and must take `sample_weight` if the rows are weighted to a `class_prior`.
    cv : int, splitter or list of splits, default=5
        A number makes a shuffled `LabeledKFold`. A splitter splits the labeled rows, and the others
        always train. Splits are taken as they are, but unlabeled test rows are skipped.
    confidence : float, default=0.95
    random_state : int, RandomState or None, default=0
        For the folds, and for the bootstrap of a score.

    Returns
    -------
    A result to print, with `error`, `supervised_error`, their difference `gain`, its `interval`,
    and the `verdict`: "helped", "hurt", "no difference" (within a point) or "too few labels".
    With `scoring`, it also has `score` and `supervised_score`, and the gain is in that score.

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
    scorer = None if scoring is None else read_scoring(scoring)
    tests = held_out_for_comparing(estimator, X, y, cv, random_state)
    return compare_on(tests, tests.trial.folds, float(confidence), scorer, random_state)


def held_out_for_comparing(
    estimator: Any, X: Any, y: Any, cv: Any, random_state: Any
) -> EstimatorFolds:
    y, _ = paired(X, y)
    tests = EstimatorFolds.of(estimator, X, y, cv, random_state)
    if not tests.labels.pool.any():
        raise ValueError("y has no unlabeled row, so there is nothing to compare.")
    if not tests.trial.importance.any():
        raise ValueError("Too few labels can be held out. Label two rows in each of two classes.")
    return tests


def compare_on(
    tests: EstimatorFolds,
    folds: Folds,
    confidence: float = 0.95,
    scoring: tuple[str, Any] | None = None,
    random_state: Any = 0,
) -> Comparison:
    """Compare fits on these folds with fits on the labeled rows of the same folds.

    `scoring` is a result of `read_scoring`, or None for the error rate.
    """
    labels, trial, with_scores = tests.labels, tests.trial, scoring is not None
    supervised = folds.training_on([train[~labels.pool[train]] for train in folds.trains])
    if not labels.is_prior_given:
        weights = trial.importance_under(None)
        baseline = tests.predictions(supervised, with_scores=with_scores)
    else:
        # With no pool, an estimator ignores its prior. So the prior is applied here, or its worth
        # would be put down to the unlabeled rows.
        blind = clone(tests.estimator)
        blind.set_params(**dict.fromkeys(settings_of(blind, "class_prior")))
        scores = replace(tests, estimator=blind).scores(supervised)
        calibration = trial.calibrate(scores, span_of(scores), uses_unlabeled=False)
        weights = trial.importance
        baseline = HeldOutPredictions.of_logits(labels.classes, calibration(scores))
    ours, truth = tests.predictions(folds, with_scores=with_scores), labels.classes[trial.answers]
    wrong, wrong_without = (side.outputs["predict"] != truth for side in (ours, baseline))
    result = Comparison.of(wrong, wrong_without, weights, confidence)
    if scoring is None:
        return result
    name, scorer = scoring

    def scores_of(positions: Indices) -> tuple[float, float]:
        score = partial(score_of, scorer, truth=truth, weights=weights, positions=positions)
        return score(ours), score(baseline)

    rng = np.random.default_rng(seed_from(random_state))
    return result.scored(name, scores_of, folds.rows, trial.answers, rng)
