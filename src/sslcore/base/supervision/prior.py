"""The class prior of the unlabeled rows, and the adjustment of a method's scores to it.

Class shares counted from a few labels are rough. Forcing them on the unlabeled rows would move as
many rows as they are wrong by, so they only bound the class sizes: the more labels, the tighter. If
the shares are nearly equal, the labels may have been picked class by class, and no bound is set.
A method that needs one figure for each class takes the shares shrunk toward equal ones.
"""

import math
from dataclasses import dataclass

import numpy as np

from sslcore.base.types import Floats, Mask

Z = 2.5  # the half-width of the bounds, in standard errors
GIVEN_PRIOR_LABELS = 5000  # a prior that the user gives is trusted like one from this many labels
MAX_SHIFT = 1.0  # the largest offset of a logit, if the shares were only counted from the labels
MAX_SWEEPS = 30
TYPICAL_SPAN = 2.0
SMALLEST = 1e-12


@dataclass(frozen=True)
class Prior:
    """The class shares, of shape (n_classes,), and how far they can be trusted.

    `n_labels` is how many labels the shares were counted from, or infinity if they were given.
    """

    shares: Floats
    n_labels: float = math.inf

    @property
    def shrinkage(self) -> float:
        """The part of the shares' deviation from equal ones that is put down to chance.

        For two classes it is James and Stein's. More classes get up to twice that: each share
        then rests on few labels, and one that is too large lets its class swallow a neighbour.
        """
        caution = 2 - 2 / len(self.shares)
        chance = caution * (1 - self.shares @ self.shares) / (max(self.n_labels, 2) - 1)
        return min(1.0, chance / (np.square(self.shares - self.shares.mean()).sum() + SMALLEST))

    @property
    def shrunk_shares(self) -> Floats:
        """The shares, (n_classes,), shrunk toward equal ones."""
        return np.maximum(
            self.shares + self.shrinkage * (self.shares.mean() - self.shares), SMALLEST
        )

    def bounds(self, n_rows: int) -> tuple[Floats, Floats]:
        """Return the fewest and the most rows of each class, each (n_classes,).

        This is Wilson's interval, widened to at least one standard error of sampling n_rows rows.
        """
        z2_over_n = Z**2 / min(self.n_labels, GIVEN_PRIOR_LABELS, Z**2 * n_rows)
        centre = (self.shares + z2_over_n / 2) / (1 + z2_over_n)
        spread = np.sqrt(z2_over_n * self.shares * (1 - self.shares) + z2_over_n**2 / 4)
        half = spread / (1 + z2_over_n)
        return np.floor(n_rows * (centre - half) + 1e-9), np.ceil(n_rows * (centre + half) - 1e-9)

    def offsets(self, logits: Floats, rows: Mask | slice = slice(None)) -> Floats:
        """Return the least logit offsets, (n_classes,), that keep the class counts within bounds.

        `logits` has the shape (n_rows, n_classes), and only the selected `rows` are counted. A
        logit of -inf keeps a row out of that class. The method is coordinate ascent on the dual of
        a transportation problem.
        """
        k = len(self.shares)
        offsets, most = np.zeros(k), math.inf if self.n_labels == math.inf else MAX_SHIFT
        if self.shrinkage == 1 or len(logits := logits[rows]) == 0:
            return offsets
        low, high = self.bounds(len(logits))
        for _ in range(MAX_SWEEPS):
            shifted, before = logits + offsets, offsets.copy()
            counts = np.bincount(shifted.argmax(axis=1), minlength=k)
            targets = np.clip(counts, low, high).astype(np.intp)
            for c in np.flatnonzero(np.abs(targets - counts) > (high - low) // 50):
                shifted[:, c] = -np.inf
                deficits = shifted.max(axis=1) - logits[:, c]
                offset = _offset_for_count(deficits, int(targets[c]), offsets[c])
                offsets[c] = np.clip(offset, -most, most)
                shifted[:, c] = logits[:, c] + offsets[c]
            if np.array_equal(offsets, before):
                break
        return offsets


def _offset_for_count(deficits: Floats, count: int, otherwise: float) -> float:
    """Return an offset that exceeds about `count` of the deficits, and splits no tie.

    `deficits`, (n_rows,), is how far the class trails each row's best other class. If none is
    finite, the result is `otherwise`.
    """
    count -= int(np.count_nonzero(deficits == -np.inf))
    ranked = np.sort(deficits[np.isfinite(deficits)])
    if len(ranked) == 0:
        return otherwise
    ranked = np.concatenate([[ranked[0] - 1], ranked, [ranked[-1] + 1]])
    gaps = np.flatnonzero(np.diff(ranked) > 1e-9)
    gap = gaps[np.abs(gaps - count).argmin()]
    return float(ranked[gap] + ranked[gap + 1]) / 2


def mass_normalised_logits(F: Floats, pool: Mask, masses: Floats, most: float = math.inf) -> Floats:
    """Apply class mass normalisation to the scores F, and return them as logits.

    F and the result have the shape (n_rows, n_classes), and F is overwritten. Each class is scaled
    toward its share `masses`, (n_classes,), of the rows in `pool`, (n_rows,), by a factor between 1
    / most and most.
    """
    totals = F @ np.ones(F.shape[1])
    shares = np.maximum(F, 0, out=F)
    shares /= np.where(totals > 0, totals, 1)[:, None]
    if pool.any():
        shares *= np.clip(mass_factors(shares, pool, masses), 1 / most, most)
    with np.errstate(divide="ignore"):
        return np.log(shares, out=shares)


def mass_factors(shares: Floats, pool: Mask, masses: Floats) -> Floats:
    """Return the factors, (n_classes,), that give each class its mass among the rows in `pool`.

    `shares` has the shape (n_rows, n_classes), `pool` (n_rows,) and `masses` (n_classes,). A class
    counts as at least one row, so that a mere trace of it is not blown up.
    """
    return pool.sum() * masses / np.maximum(pool.astype(np.float64) @ shares, 1)


def sharpness(scores: Floats) -> float:
    """Return the factor that turns scores of arbitrary scale, (n_rows, n_classes), into logits.

    After scaling, the median row's scores span TYPICAL_SPAN.
    """
    spans = np.ptp(scores, axis=1)
    return TYPICAL_SPAN / float(np.median(spans[spans > 0])) if spans.any() else 1.0


def prior_scale_and_shift(f: Floats, prior: Prior) -> tuple[Floats, Floats]:
    """Return a scale and a shift, each (n_outputs,), that adjust the outputs f to the prior.

    f has the shape (n_outputs, n_rows), with targets of ±1. The adjustment is class mass
    normalisation of (1 + f) / 2, followed by the prior's offsets. A smooth f stays near the mean
    label, so without it the commonest label would win every row.
    """
    if f.size == 0:
        return np.ones(len(f)), np.zeros(len(f))
    shares = (1 + (np.vstack([-f, f]) if len(f) == 1 else f).T) / 2
    factors = mass_factors(np.clip(shares, 0, 1), np.ones(len(shares), bool), prior.shrunk_shares)
    scores = shares * factors
    unit = sharpness(scores)
    shifts = factors + 2 * prior.offsets(unit * scores) / unit
    if len(f) == 1:
        return np.array([factors.sum() / 2]), np.array([(shifts[1] - shifts[0]) / 2])
    return factors, shifts - 1
