"""From scores to probabilities, softmax(β scores), by one number that a few labels can settle."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from sslcore._base.types import Floats, Indices

REACH = 8.0  # of log β, either way


def by_class(scores: Floats) -> Floats:
    """A column for each class, summing to 0. Of two classes, the second's alone will do."""
    scores = np.column_stack([scores]).astype(np.float64, copy=False)
    if scores.shape[1] == 1:
        return np.hstack([-scores, scores]) / 2
    return scores - scores.mean(axis=1, keepdims=True)


def span_of(scores: Floats) -> float:
    """The root mean square of the gap from a row's best class to its worst, or 1 if that is 0."""
    return float(np.sqrt(np.mean(np.ptp(scores, axis=1) ** 2))) or 1.0


def inverse_temperature(scores: Floats, answers: Indices, weights: Floats) -> float:
    """The likeliest β for held-out scores of span 1, if log(β / typical) is standard normal.

    That belief keeps β finite when every answer is right, and is all there is when none is known.
    """
    typical = 3 + 1.5 * np.log(scores.shape[1])  # the best class has more to outweigh among many
    own = scores[np.arange(len(answers)), answers]

    def slope(t: float) -> float:
        beta = typical * np.exp(t)
        expected = np.sum(softmax(beta * scores, axis=1) * scores, axis=1)
        return float(beta * weights @ (own - expected) - t)

    if slope(-REACH) <= 0 or slope(REACH) >= 0:
        return float(typical * np.exp(np.sign(slope(-REACH)) * REACH))
    return float(typical * np.exp(brentq(slope, -REACH, REACH)))
