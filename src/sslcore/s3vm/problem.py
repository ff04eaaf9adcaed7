"""The two-class problem that every S3VM optimiser is given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sslcore._base.types import Floats, Indices
from sslcore.svm.machine import hinge


@dataclass(frozen=True)
class Problem:
    """Minimise ½‖w‖² + C Σ_labeled H(y f) + C_unlabeled Σ_pool min(1 + ramp, H(|f|)).

    y is ±1, or 0 in the pool, of which the share `positive_share` is taken to be positive.
    """

    y: Floats
    C: float
    C_unlabeled: float
    positive_share: float
    ramp: float

    @cached_property
    def labeled(self) -> Indices:
        return np.flatnonzero(self.y)

    @cached_property
    def pool(self) -> Indices:
        return np.flatnonzero(self.y == 0)

    @property
    def mean_label(self) -> float:
        return 2 * self.positive_share - 1

    def loss(self, f: Floats) -> float:
        """The objective of outputs f, less ½‖w‖²."""
        labeled = hinge(self.y[self.labeled] * f[self.labeled])
        pool = np.minimum(1 + self.ramp, hinge(np.abs(f[self.pool])))
        return float(self.C * labeled.sum() + self.C_unlabeled * pool.sum())
