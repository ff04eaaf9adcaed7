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
class LabelShiftTest:
    """The pool's shares, and the p-value of the labeled rows as a random sample of it."""

    shares: Floats
    chance: float

    @classmethod
    def of(cls, pool: Floats, shares: Floats, held_out: Floats, probes: Floats) -> Self:
        """`probes` are some rows of the pool, under each of the fits that gave `held_out`.

        Hotelling's test of their means holds however wrong the probabilities are.
        """
        (n, k), n_probes = held_out.shape, probes.shape[1]
        probes = probes.reshape(-1, k)
        gap = held_out.mean(axis=0) - probes.mean(axis=0)
        # The mean of a few rows is far from normal in a class that the pool all but lacks. So the
        # pool gets one held-out row in n, and every direction gets some of the mean variance.
        scatter = np.cov(probes.T, bias=True) + np.cov(held_out.T, bias=True) / n
        scatter = (scatter + (scatter.trace() / (k - 1) + 1e-9) * np.eye(k)) / 2
        statistic = gap @ np.linalg.solve(scatter, gap) / (1 / n + 1 / n_probes)
        return cls(estimate_shares(pool, shares, n), float(chdtrc(k - 1, statistic)))

    def contradicts(self, shares: Floats) -> bool:
        """Beyond chance, and by much. Equal shares were most likely chosen, and say less."""
        is_unlikely = self.chance < (UNLIKELY_IF_EVEN if np.ptp(shares) == 0 else UNLIKELY)
        return is_unlikely and bool(np.abs(self.shares - shares).sum() / 2 > FAR)


def estimate_shares(pool: Floats, shares: Floats, n_labels: int) -> Floats:
    """The likeliest, by EM (Saerens, Latinne and Decaestecker 2002).

    The pool is known no better than the labels allow, so it counts as that many rows, beside one
    in the labels' shares. Where the classes overlap, that keeps the estimate from running to 0.
    """
    ratios, estimate = pool / shares, shares
    for _ in range(MAX_STEPS):
        counts = n_labels * estimate * ((1 / (ratios @ estimate)) @ ratios) / len(pool) + shares
        estimate, before = counts / counts.sum(), estimate
        if np.abs(estimate - before).max() < SETTLED:
            break
    return estimate
