"""scikit-learn's scorers, applied to held-out predictions that are pooled over the folds."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from sslcore.base.types import Floats, Indices
from sslkit._base.estimator import as_scores

METHODS = "predict", "decision_function", "predict_proba"


class HeldOutPredictions(ClassifierMixin, BaseEstimator):
    """A stand-in for a fitted classifier, whose X is positions among its stored predictions.

    `outputs` maps the name of each method that it has to that method's results, with a row for
    each held-out row.
    """

    def __init__(self, classes: NDArray[Any], outputs: dict[str, NDArray[Any]]) -> None:
        self.classes = self.classes_ = classes
        self.outputs = outputs
        for name, values in outputs.items():
            setattr(self, name, _replay(name, values))

    @classmethod
    def of_logits(cls, classes: NDArray[Any], logits: Floats) -> Self:
        """Return the predictions that follow from logits of shape (n_held_out, n_classes)."""
        scores = as_scores(logits)
        decisions = scores[:, 0] if len(classes) == 2 else scores
        outputs = classes[logits.argmax(axis=1)], decisions, softmax(logits, axis=1)
        return cls(classes, dict(zip(METHODS, outputs, strict=True)))


def _replay(name: str, values: NDArray[Any]) -> Callable[[Indices], NDArray[Any]]:
    def method(positions: Indices) -> NDArray[Any]:
        return values[positions]

    method.__name__ = name  # scikit-learn tells the kind of output by this name.
    return method


def read_scoring(scoring: Any) -> tuple[str, Any]:
    """Return a name to print, and the scorer."""
    if not (isinstance(scoring, str) or callable(scoring)):
        raise TypeError(f"scoring must be None, one scorer's name or a scorer, got {scoring!r}.")
    if isinstance(scoring, str):
        return scoring, get_scorer(scoring)
    is_sklearns = getattr(scoring, "__module__", "").startswith("sklearn.metrics")
    if is_sklearns and hasattr(scoring, "__name__"):
        raise TypeError(f"scoring is a metric, not a scorer. Pass make_scorer({scoring.__name__}).")
    return getattr(scoring, "__name__", "Score"), scoring


def score_of(
    scorer: Any, model: HeldOutPredictions, truth: NDArray[Any], weights: Floats, positions: Indices
) -> float:
    """Return the score of the predictions at these positions.

    `truth` and `weights` have the shape (n_held_out,). Equal weights are not passed on, so that a
    scorer need not take any.
    """
    extra = {"sample_weight": weights[positions]} if np.ptp(weights) > 1e-9 else {}
    try:
        score = float(scorer(model, positions, truth[positions], **extra))
    except AttributeError as error:
        if not any(name in str(error) for name in METHODS):
            raise
        raise ValueError(
            f"scoring needs more than the estimator's {' and '.join(model.outputs)}. Scores need "
            "a label of every class in each training set; for probabilities, use Calibrated."
        ) from error
    if not np.isfinite(score):
        raise ValueError(f"scoring gave {score}. Label more rows, or choose another scorer.")
    return score
