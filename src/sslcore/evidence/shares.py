"""The pool's class shares, from probabilities that were calibrated under the labels' shares."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc

from sslcore._base.types import Floats

MAX_STEPS, SETTLED = 500, 1e-5
UNLIKELY, UNLIKELY_IF_EVEN = 0.003, 0.05
FAR = 0.15  # of the pool, that would have to change class


@dataclass(frozen=True)
class Survey:
    """The pool's shares, and the p-value of the labeled rows as a random sample of it."""

    shares: Floats
    chance: float

    @classmethod
    def of(cls, pool: Floats, shares: Floats, held_out: Floats, witnesses: Floats) -> Self:
        """`witnesses` are rows of the pool, as seen by the fits that `held_out` comes from.

        Hotelling's test of their means holds however wrong the probabilities are.
        """
        n, k = held_out.shape
        gap = held_out.mean(axis=0) - witnesses.mean(axis=0)
        # As if the pool had one held-out row in n, so that a class that it lacks varies too.
        scatter = np.cov(witnesses.T, bias=True) + np.cov(held_out.T, bias=True) / n
        statistic = n * gap @ np.linalg.solve(scatter + 1e-9 * np.eye(k), gap)
        return cls(estimate_shares(pool, shares), float(chdtrc(k - 1, statistic)))

    def contradicts(self, shares: Floats) -> bool:
        """Beyond chance, and by much. Equal shares were most likely chosen, and say less."""
        is_unlikely = self.chance < (UNLIKELY_IF_EVEN if np.ptp(shares) == 0 else UNLIKELY)
        return is_unlikely and bool(np.abs(self.shares - shares).sum() / 2 > FAR)


def estimate_shares(pool: Floats, shares: Floats) -> Floats:
    """The likeliest, by EM (Saerens, Latinne and Decaestecker 2002), with one more row a class."""
    ratios, estimate = pool / shares, shares
    for _ in range(MAX_STEPS):
        counts = estimate * ((1 / (ratios @ estimate)) @ ratios) + 1
        estimate, before = counts / counts.sum(), estimate
        if np.abs(estimate - before).max() < SETTLED:
            break
    return estimate
