"""What is known of the pool's class shares, and how a graph's scores are held to it.

Shares read from a few labels are rough. Forcing them on the pool would move as many rows as they
are wrong by, so they only bound the classes' sizes, the tighter the more labels stand behind them.
If they are as good as equal, the labels may have been picked class by class, and bound nothing.
"""

import math
from dataclasses import dataclass

import numpy as np

from sslcore._base.types import Floats, Mask

Z = 2.5  # standard errors
GIVEN = 5000  # a prior that the user states is trusted like one from so many labels
MAX_SHIFT = 1.0  # of a logit, for the sake of shares that were only read from the labels
MAX_SWEEPS = 30
TYPICAL_LEAD = 2.0
SMALLEST = 1e-12


@dataclass(frozen=True)
class Prior:
    """`n_labels` is how many labels the shares were counted from: infinite if they were given."""

    shares: Floats
    n_labels: float = math.inf

    @property
    def doubt(self) -> float:
        """How much of the shares' difference from equal ones chance explains (James and Stein)."""
        chance = (1 - self.shares @ self.shares) / (self.n_labels - 1)
        return min(1.0, chance / (np.square(self.shares - self.shares.mean()).sum() + SMALLEST))

    @property
    def masses(self) -> Floats:
        """The shares, shrunk toward equal ones."""
        return np.maximum(self.shares + self.doubt * (self.shares.mean() - self.shares), SMALLEST)

    def bounds(self, n_rows: int) -> tuple[Floats, Floats]:
        """The fewest and most rows of each class, by Wilson's interval.

        It is at least as wide as one standard error of the rows' own sampling.
        """
        pull = Z**2 / min(self.n_labels, GIVEN, Z**2 * n_rows)
        centre = (self.shares + pull / 2) / (1 + pull)
        half = np.sqrt(pull * self.shares * (1 - self.shares) + pull**2 / 4) / (1 + pull)
        return np.floor(n_rows * (centre - half) + 1e-9), np.ceil(n_rows * (centre + half) - 1e-9)

    def offsets(self, logits: Floats, rows: Mask | slice = slice(None)) -> Floats:
        """The least to add to each class's logits so that its count in `rows` is within bounds.

        This is coordinate ascent on the prices of a transportation problem. A row that cannot be
        of a class has the logit -inf there, and stays out of it.
        """
        k = len(self.shares)
        offsets, most = np.zeros(k), math.inf if self.n_labels == math.inf else MAX_SHIFT
        if self.doubt == 1 or len(logits := logits[rows]) == 0:
            return offsets
        low, high = self.bounds(len(logits))
        for _ in range(MAX_SWEEPS):
            shifted, before = logits + offsets, offsets.copy()
            counts = np.bincount(shifted.argmax(axis=1), minlength=k)
            due = np.clip(counts, low, high).astype(np.intp)
            for c in np.flatnonzero(np.abs(due - counts) > (high - low) // 50):
                shifted[:, c] = -np.inf
                price = _price(shifted.max(axis=1) - logits[:, c], int(due[c]), offsets[c])
                offsets[c] = np.clip(price, -most, most)
                shifted[:, c] = logits[:, c] + offsets[c]
            if np.array_equal(offsets, before):
                break
        return offsets


def _price(deficits: Floats, count: int, otherwise: float) -> float:
    """An offset above about `count` of the deficits, and clear of all: ties are not split."""
    count -= int(np.count_nonzero(deficits == -np.inf))
    ranked = np.sort(deficits[np.isfinite(deficits)])
    if len(ranked) == 0:
        return otherwise
    ranked = np.concatenate([[ranked[0] - 1], ranked, [ranked[-1] + 1]])
    gaps = np.flatnonzero(np.diff(ranked) > 1e-9)
    gap = gaps[np.abs(gaps - count).argmin()]
    return float(ranked[gap] + ranked[gap + 1]) / 2


def mass_normalised_logits(F: Floats, pool: Mask, masses: Floats, most: float = math.inf) -> Floats:
    """Class mass normalisation: the logits of F's rows, with each class scaled to its mass.

    No class is scaled by more than `most`, either way. F is overwritten.
    """
    totals = F @ np.ones(F.shape[1])
    shares = np.maximum(F, 0, out=F)
    shares /= np.where(totals > 0, totals, 1)[:, None]
    shares *= np.clip(mass_factors(shares, pool, masses), 1 / most, most)
    with np.errstate(divide="ignore"):
        return np.log(shares, out=shares)


def mass_factors(shares: Floats, pool: Mask, masses: Floats) -> Floats:
    """A class counts for one row at least, so that a mere trace of it is not blown up."""
    return pool.sum() * masses / np.maximum(pool.astype(np.float64) @ shares, 1)


def sharpness(scores: Floats) -> float:
    """What makes logits of scores that have no scale: a median row's then span TYPICAL_LEAD."""
    spans = np.ptp(scores, axis=1)
    return TYPICAL_LEAD / float(np.median(spans[spans > 0])) if spans.any() else 1.0


def class_mass_normalisation(f: Floats, prior: Prior) -> tuple[Floats, Floats]:
    """Each machine's scale and shift: class mass normalisation of (1 + f) / 2, and the bounds.

    A smooth f stays near the mean label, and without this the commonest label would win every row.
    """
    if f.size == 0:
        return np.ones(len(f)), np.zeros(len(f))
    shares = (1 + (np.vstack([-f, f]) if len(f) == 1 else f).T) / 2
    factors = mass_factors(np.clip(shares, 0, 1), np.ones(len(shares), dtype=bool), prior.masses)
    scores = shares * factors
    unit = sharpness(scores)
    shifts = factors + 2 * prior.offsets(unit * scores) / unit
    if len(f) == 1:
        return np.array([factors.sum() / 2]), np.array([(shifts[1] - shifts[0]) / 2])
    return factors, shifts - 1
