"""Labels for the pool, hard or soft, that keep the class shares.

`gains` has a row for each class and a column for each pool row: what that row saves in that class.
"""

import numpy as np

from sslcore._base.types import Floats, Indices
from sslcore.optim._assignment import Assignment
from sslcore.optim._passes import softmax

MAX_PASSES = 200


def class_counts(prior: Floats, n_rows: int) -> Indices:
    """Whole numbers nearest to the shares, by largest remainder; of equals, the first wins."""
    due = np.round(prior * n_rows, 6)
    counts = due.astype(np.intp)
    counts[np.argsort(np.round(counts - due, 6), kind="stable")[: n_rows - counts.sum()]] += 1
    return counts


def assign(gains: Floats, counts: Indices) -> Assignment:
    """The labels of most gain. Each class in turn takes its best rows, and switching mends that."""
    leads = gains - gains.mean(axis=0)
    labels, left = np.zeros(gains.shape[1], dtype=np.intp), np.arange(gains.shape[1])
    for label in range(len(counts) - 1, 0, -1):
        ranked = left[np.argsort(-leads[label, left], kind="stable")]
        labels[ranked[: counts[label]]], left = label, np.sort(ranked[counts[label] :])
    assignment = Assignment(labels, len(counts))
    assignment.switch(np.ascontiguousarray(gains), 0)
    return assignment


class SoftLabels:
    """The p of most gain plus temperature times entropy, among those that sum to the class counts.

    That is p = softmax(gains / T - prices). The prices minimise a convex function whose gradient is
    the prior less the mean of p. Newton's method brings that within tol, from the last prices.
    """

    def __init__(self, counts: Indices, tol: float) -> None:
        self.prior, self.tol = counts / counts.sum(), tol
        self.p = np.empty((len(counts), counts.sum()))
        self.prices, self.temperature = -np.log(np.maximum(self.prior, 1e-12)), np.inf

    def impurity(self) -> float:
        """Gini's, which vanishes with the entropy, as a share of the prior's own."""
        own = 1 - float(self.prior @ self.prior)
        return (1 - float(np.vdot(self.p, self.p)) / self.p.shape[1]) / own if own > 0 else 0.0

    def update(self, gains: Floats, temperature: float) -> None:
        if self.temperature < np.inf:
            self.prices *= self.temperature / temperature
        self.temperature = temperature
        excess, reach = self._excess(gains, self.prices), 2.0
        for _ in range(MAX_PASSES):
            if np.abs(excess).max() <= self.tol:
                break
            hessian = np.diag(excess + self.prior + 1e-12) - self.p @ self.p.T / self.p.shape[1]
            step = np.linalg.solve(hessian + 1 / len(excess), excess)  # prices keep their sum
            step *= min(1, reach / np.abs(step).max())
            # When cold, the function is nearly piecewise linear: a step is trusted only so far.
            slope, excess = excess @ step, self._excess(gains, self.prices + step)
            if excess @ step < -slope / 2:
                reach, excess = np.abs(step).max() / 4, self._excess(gains, self.prices)
            else:
                reach, self.prices = 2 * reach, self.prices + step

    def _excess(self, gains: Floats, prices: Floats) -> Floats:
        softmax(gains, prices, 1 / self.temperature, self.p)
        return self.p.mean(axis=1) - self.prior
