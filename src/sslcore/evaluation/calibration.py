"""From scores to logits, β scores + α log(prior), by two numbers that a few labels can settle."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from sslcore._base.types import Floats, Indices

REACH = 8.0  # of log β and of α, either way
OUTLYING = 10  # times the median span


def by_class(scores: Floats) -> Floats:
    """A column for each class, summing to 0. Of two classes, the second's alone will do."""
    scores = np.column_stack([scores]).astype(np.float64, copy=False)
    if scores.shape[1] == 1:
        return np.hstack([-scores, scores]) / 2
    return scores - scores.mean(axis=1, keepdims=True)


def span_of(scores: Floats) -> float:
    """The root mean square of the gap from a row's best class to its worst, or 1 if that is 0."""
    spans = np.ptp(scores, axis=1)
    spans = np.minimum(spans, OUTLYING * np.median(spans) or np.inf)
    return float(np.sqrt(np.mean(spans**2))) or 1.0


@dataclass(frozen=True)
class Calibration:
    factor: float
    offsets: Floats

    @classmethod
    def of(
        cls, scores: Floats, answers: Indices, weights: Floats, prior: Floats, span: float
    ) -> Self:
        """The likeliest for held-out scores of this span, if log(β / typical) and α are N(0, 1).

        That belief keeps β finite if every answer is right, and is all there is if none is known.
        """
        k = len(prior)
        typical = (3 + 1.5 * np.log(k)) / span  # the best class has more to outweigh among many
        leans, truth = np.log(np.maximum(prior, 1e-12) / prior.max()), np.eye(k)[answers]

        def loss(point: Floats) -> tuple[float, Floats]:
            scaled = typical * np.exp(point[0]) * scores
            logs = log_softmax(scaled + point[1] * leans, axis=1)
            slopes = weights[:, None] * (np.exp(logs) - truth)
            gradient = np.array([np.vdot(slopes, scaled), slopes.sum(axis=0) @ leans])
            return point @ point / 2 - weights @ (logs * truth).sum(axis=1), point + gradient

        bounds = [(-REACH, REACH)] * 2
        t, alpha = minimize(loss, np.zeros(2), jac=True, bounds=bounds, tol=1e-12).x
        return cls(float(typical * np.exp(t)), alpha * leans)

    def __call__(self, scores: Floats) -> Floats:
        return self.factor * by_class(scores) + self.offsets

    def moved(self, shares: Floats, prior: Floats) -> Self:
        """From rows in these shares to rows in the prior's, by Bayes' rule."""
        ratios = np.maximum(prior, 1e-12) / np.maximum(shares, 1e-12)
        return type(self)(self.factor, self.offsets + np.log(ratios))
