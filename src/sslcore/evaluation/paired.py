"""Whether one classifier beats another on the same rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from sslcore._base.types import Floats, Mask

NEGLIGIBLE = 0.01  # A gain in the error rate under this is no difference.
HEADLINES = {
    "helped": "The unlabeled rows helped.",
    "hurt": "The unlabeled rows hurt.",
    "no difference": "The unlabeled rows changed the error by less than a point.",
    "too few labels": "There are too few labels to tell whether the unlabeled rows helped.",
}


@dataclass(frozen=True)
class Comparison:
    """Error rates on the same held-out labels, with the unlabeled rows and without them."""

    error: float
    supervised_error: float
    gain: float
    interval: tuple[float, float]
    confidence: float
    verdict: str

    @classmethod
    def of(cls, wrong: Mask, baseline: Mask, weights: Floats, confidence: float = 0.95) -> Self:
        """Compare two classifiers by their mistakes. All three arrays have the shape (n_rows,).

        The interval is Wald's, with half a row added to each of the four cells (Agresti and Min
        2005), so that a few rows which all agree do not pass for certainty.
        """
        ours, theirs = (float(np.average(one, weights=weights)) for one in (wrong, baseline))
        mended, spoilt = weights @ (baseline & ~wrong), weights @ (wrong & ~baseline)
        n, lead = weights.sum() + 2, mended - spoilt
        half = ndtri((1 + confidence) / 2) * np.sqrt(mended + spoilt + 1 - lead**2 / n)
        low, high = max(float((lead - half) / n), -1.0), min(float((lead + half) / n), 1.0)
        return cls(ours, theirs, theirs - ours, (low, high), confidence, _verdict(low, high))

    def __str__(self) -> str:
        return f"{HEADLINES[self.verdict]}\n{self._figures}"

    @property
    def _figures(self) -> str:
        low, high = (f"{100 * end:+.1f}" for end in self.interval)
        return (
            f"Error {self.error:.1%}, and {self.supervised_error:.1%} without them. Gain: "
            f"{low} to {high} points, at {100 * self.confidence:g}% confidence."
        )


def _verdict(low: float, high: float) -> str:
    if low > 0 or high < 0:
        return "helped" if low > 0 else "hurt"
    return "no difference" if max(high, -low) < NEGLIGIBLE else "too few labels"
