"""Whether one classifier beats another on the same rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from sslcore._base.types import Floats, Mask

NEGLIGIBLE = 0.01  # of the error rate


@dataclass(frozen=True)
class GainInterval:
    """The baseline's error rate less the other's lies between `low` and `high`."""

    low: float
    high: float

    @classmethod
    def of(cls, wrong: Mask, baseline_wrong: Mask, weights: Floats, confidence: float) -> Self:
        """Wald's interval with half a row added to each of the four cells (Agresti and Min 2005),
        so that a few rows which all agree do not pass for certainty."""
        mended, spoilt = weights @ (baseline_wrong & ~wrong), weights @ (wrong & ~baseline_wrong)
        n, lead = weights.sum() + 2, mended - spoilt
        half = ndtri((1 + confidence) / 2) * np.sqrt(mended + spoilt + 1 - lead**2 / n)
        return cls(max(float((lead - half) / n), -1.0), min(float((lead + half) / n), 1.0))

    @property
    def verdict(self) -> str:
        if self.low > 0 or self.high < 0:
            return "helped" if self.low > 0 else "hurt"
        return "no difference" if max(self.high, -self.low) < NEGLIGIBLE else "too few labels"
