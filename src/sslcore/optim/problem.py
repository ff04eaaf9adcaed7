"""What every S3VM optimiser is given, and what it returns."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Floats, Indices
from sslcore.optim.balance import class_counts
from sslcore.supervision.sets import LabelSets


@dataclass(frozen=True)
class Problem:
    """Minimise ½‖w‖² + C Σ_labeled loss + C_unlabeled Σ_pool loss, summed over the machines.

    `codes` are classes from 0, and -1 in the pool, whose class shares are `prior`. A machine tells
    one class from the rest; two classes take one, for the second. Arrays have a row a machine.
    """

    codes: Indices
    prior: Floats
    C: float
    C_unlabeled: float
    sets: LabelSets | None = None  # of pool rows; only the landmarks' loss reads them

    @cached_property
    def labeled(self) -> Indices:
        return np.flatnonzero(self.codes >= 0)

    @cached_property
    def pool(self) -> Indices:
        return np.flatnonzero(self.codes < 0)

    @property
    def targets(self) -> Indices:
        """The class of each machine."""
        return np.arange(len(self.prior) == 2, len(self.prior))

    @property
    def mean_label(self) -> Floats:
        return 2 * self.prior[self.targets] - 1

    @property
    def counts(self) -> Indices:
        """How many pool rows are due to each class."""
        return class_counts(self.prior, len(self.pool))

    def costs(self, level: float = 1.0) -> Floats:
        """Each row's, with the pool's at this share of C_unlabeled."""
        return np.where(self.codes < 0, level * self.C_unlabeled, self.C)

    def signs(self, codes: Indices) -> Floats:
        """The y of rows with these codes: ±1, and 0 for -1."""
        return np.where(codes == self.targets[:, None], 1.0, np.where(codes < 0, 0.0, -1.0))

    def by_class(self, gains: Floats) -> Floats:
        """The machines' gains, with a row for every class: the first of two is the baseline."""
        return np.vstack([np.zeros_like(gains), gains]) if len(gains) == 1 else gains

    def against_rest(self, target: int) -> Self:
        codes = np.where(self.codes < 0, -1, self.codes == target)
        return replace(
            self, codes=codes, prior=np.array([1 - self.prior[target], self.prior[target]])
        )

    def in_units_of(self, unit: float) -> Self:
        """Rows whose inner products are divided by unit give the same f at unit times the costs."""
        # The last digits would depend on X's scale, and an optimiser can magnify them.
        C, C_unlabeled = (float(f"{cost * unit:.11g}") for cost in (self.C, self.C_unlabeled))
        if not 1e-30 < C < 1e30 or C_unlabeled > 1e30:
            raise ValueError("C or C_unlabeled is absurd beside the scale of X. Try the defaults.")
        return replace(self, C=C, C_unlabeled=C_unlabeled)


@dataclass(frozen=True)
class SolverSettings:
    """Each optimiser reads those that it has a use for."""

    tol: float = 1e-3
    max_iter: int = 1000
    ramp: float = -0.3
    time_limit: float = math.inf
    max_switch: float = math.inf


@dataclass(frozen=True)
class Solution:
    """outputs = w·z + bias, in some space. No objective is below `bound`."""

    w: Floats
    bias: Floats
    outputs: Floats
    objective: float
    n_iter: int
    status: Status
    bound: float = 0.0

    def bounded(self, bound: float, tol: float, *, timed_out: bool) -> Self:
        """As a search leaves it. Rounding may keep one that ran to its end from proving enough."""
        proved = bound >= (1 - tol - 1e-5) * self.objective
        trouble = Status.TIME_LIMIT if timed_out else Status.UNSOLVED
        bound = min(max(bound, 0.0), self.objective)
        return replace(self, bound=bound, status=Status.CONVERGED if proved else trouble)

    def from_units_of(self, unit: float) -> Self:
        """Undoes `Problem.in_units_of` in the objective and the bound."""
        return replace(self, objective=float(self.objective / unit), bound=self.bound / unit)
