"""From scores to logits, β scores + α log(prior), by two numbers that a few labels can settle."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import entropy

from sslcore._base.types import Floats, Indices

REACH = 8.0  # log β and α stay within this of 0.
OUTLYING = 10  # A row's span counts for at most this many times the median span.


def by_class(scores: Floats) -> Floats:
    """The scores with a column for each class, and each row summing to 0.

    For two classes, the argument may be the second's scores alone.
    """
    scores = np.column_stack([scores]).astype(np.float64, copy=False)
    if scores.shape[1] == 1:
        return np.hstack([-scores, scores]) / 2
    return scores - scores.mean(axis=1, keepdims=True)


def log_of(probabilities: Any) -> Floats:
    """The logarithm, with a floor that keeps it finite."""
    return np.log(np.maximum(probabilities, 1e-30))


def span_of(scores: Floats) -> float:
    """The root mean square of the gap from a row's best class to its worst, or 1 if that is 0."""
    spans = np.ptp(scores, axis=1)
    spans = np.minimum(spans, OUTLYING * np.median(spans) or np.inf)
    return float(np.sqrt(np.mean(spans**2))) or 1.0


@dataclass(frozen=True)
class Calibration:
    """The map from scores to the logits factor · scores + offsets, for offsets (n_classes,)."""

    factor: float
    offsets: Floats

    @classmethod
    def of(
        cls, scores: Floats, answers: Indices, weights: Floats, prior: Floats, span: float
    ) -> Self:
        """The likeliest calibration, from held-out scores of shape (n, n_classes).

        `answers` and `weights` have the shape (n,), and `span` is that of the pool's scores. Both
        log(β / typical) and α have a standard normal prior. It keeps β finite if every answer is
        right, and it decides alone if no answer is known.
        """
        # Among many classes, the best one has more to outweigh.
        return cls._fit(scores, answers, weights, prior, (3 + 1.5 * np.log(len(prior))) / span)

    @classmethod
    def temperature(cls, logits: Floats, answers: Indices, weights: Floats, prior: Floats) -> Self:
        """The likeliest β for held-out logits that are about calibrated already, with α = 0.

        The logits hold the prior, so sharpening them starves a rare class. Log β is therefore
        shrunk by the prior's entropy, as a share of the most that it could be.
        """
        found = cls._fit(logits, answers, weights, np.ones(len(prior)), 1.0)
        return replace(found, factor=found.factor ** float(entropy(prior, base=len(prior))))

    @classmethod
    def _fit(
        cls, scores: Floats, answers: Indices, weights: Floats, prior: Floats, typical: float
    ) -> Self:
        k = len(prior)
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
        """The calibration for rows in the `prior`'s shares, if this one is for `shares`."""
        ratios = np.maximum(prior, 1e-12) / np.maximum(shares, 1e-12)
        return type(self)(self.factor, self.offsets + np.log(ratios))
