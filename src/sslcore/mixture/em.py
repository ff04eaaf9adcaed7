"""Expectation maximisation, for any family of components.

It raises  log p(θ) + Σ_rows weight · log Σ_allowed p(x, component | θ).  A labeled row allows the
components of its class, a row with a set those of several, and any other row all. Both steps are
exact, so the sum never falls. Tables have a row for each component, and a column for each row of X.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Self, TypeAlias, TypeVar

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Floats, Indices, Mask, Progress, no_progress

M = TypeVar("M")

# From weighted memberships to the most probable model, its log p(x, component) and its log p(θ).
Maximise: TypeAlias = Callable[[Floats], tuple[M, Floats, float]]

RAREST = 1e-12  # the share of a class whose prior is 0, which its own labels would contradict


@dataclass(frozen=True)
class RowConstraints:
    """Which components each row may be of, and how much the row counts."""

    allowed: Mask
    weights: Floats

    @classmethod
    def of(cls, allowed: Mask, unlabeled_weight: float) -> Self:
        """Build from each row's possible classes, (n_rows, n_classes).

        A row that may be of every class is unlabeled. Any other has the weight 1.
        """
        allowed = np.ascontiguousarray(allowed.T)
        return cls(allowed, np.where(allowed.all(axis=0), float(unlabeled_weight), 1.0))

    def initial_memberships(self, codes: Indices) -> Floats:
        """Memberships from the labels alone. A class with none takes a part of its sets."""
        k, sizes = len(self.allowed), self.allowed.sum(axis=0)
        given = codes == np.arange(k)[:, None]
        parts = self.allowed * (sizes < k) / sizes
        return np.where(given.any(axis=1, keepdims=True), given, parts)


@dataclass(frozen=True)
class EMResult(Generic[M]):
    """`likelihoods` has one for each step, and the tables are the last model's."""

    model: M
    log_joint: Floats
    memberships: Floats
    likelihoods: Floats
    status: Status


def expect_maximise(
    maximise: Maximise[M],
    start: Floats,
    evidence: RowConstraints,
    tol: float,
    max_iter: int,
    progress: Progress = no_progress,
) -> EMResult[M]:
    """From these memberships, until a step gains at most tol for each unit of doubtful weight."""
    weights, memberships, status = evidence.weights, start, Status.MAX_ITER
    doubtful = float(weights @ (evidence.allowed.sum(axis=0) > 1))
    likelihoods: list[float] = []
    for done in range(max_iter):
        progress(done / (done + 10))
        model, log_joint, log_prior = maximise(memberships * weights)
        memberships = np.where(evidence.allowed, log_joint, -np.inf)
        tops = memberships.max(axis=0)
        memberships -= tops
        totals = np.exp(memberships, out=memberships).sum(axis=0)
        memberships /= totals
        likelihoods.append(log_prior + float(weights @ (tops + np.log(totals))))
        if not doubtful or (done and likelihoods[-1] - likelihoods[-2] <= tol * doubtful):
            status = Status.CONVERGED
            break
    return EMResult(model, log_joint, memberships, np.array(likelihoods), status)
