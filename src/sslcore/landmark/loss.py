"""A row's loss, with all classes at once.

With ℓ_c = Σ_machines H(y f)² the loss of a row if it is of class c, an unlabeled row's is

    -T log Σ_c q_c exp(-ℓ_c / T)  =  the least, over soft labels p, of  Σ_c p_c ℓ_c + T KL(p ‖ q).

q is uniform, but tilted toward the class that the graph hints at. No row needs any state, and
as T falls it becomes the S3VM's min_c ℓ_c. A labeled row's q is all on its class, and that of
a row with a set of classes is shared among those. Both have the cost C.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sslcore._base.shards import Marks, Sums
from sslcore._base.types import Floats, Indices, Mask
from sslcore.landmark._blocks import soft_hinge_sums
from sslcore.optim.problem import Problem
from sslcore.supervision.sets import LabelSets

CERTAIN = 1e4  # a tilt that no loss outweighs


@dataclass(frozen=True)
class LabelSetKinds:
    """The distinct pairs of a set and a hint (or -1), and the kind of each of the sets' rows."""

    allowed: Mask
    hints: Indices
    of_rows: Indices

    @classmethod
    def of(cls, sets: LabelSets, hints: Indices) -> Self:
        k = sets.table.shape[1]
        pairs = sets.codes[sets.rows] * (k + 1) + hints[sets.rows] + 1
        pairs, kinds = np.unique(pairs, return_inverse=True)
        return cls(sets.table[pairs // (k + 1)], pairs % (k + 1) - 1, kinds)


@dataclass(frozen=True)
class SoftHinge:
    """The tables have a row for each mark: the k labels, the k hints, each kind of row that has a
    set, and last, no hint."""

    log_q: Floats
    costs: Floats
    temperature: float

    @classmethod
    def of(
        cls,
        problem: Problem,
        temperature: float,
        tilt: float,
        pool_level: float = 1,
        kinds: LabelSetKinds | None = None,
    ) -> Self:
        k, pool_cost = len(problem.prior), pool_level * problem.C_unlabeled
        tilts = tilt * np.eye(k + 1, k)
        in_sets = np.where(kinds.allowed, tilts[kinds.hints], -CERTAIN) if kinds else tilts[:0]
        log_q = np.vstack([CERTAIN * np.eye(k), tilts[:k], in_sets, tilts[k:]])
        log_q -= np.logaddexp.reduce(log_q, axis=1, keepdims=True)
        costs = [float(problem.C), pool_cost, pool_level * problem.C, pool_cost]
        return cls(log_q, np.repeat(costs, [k, k, len(in_sets), 1]), temperature)

    def sums(
        self, coef: NDArray[np.float32], bias: Floats, features: NDArray[np.float32], marks: Marks
    ) -> Sums:
        """A block's loss, and its gradients in the coefficients and the bias."""
        tables = self.log_q, self.costs, self.temperature
        return soft_hinge_sums(*tables, coef, bias, features, marks)
