"""A row's loss, with all classes at once.

With ℓ_c = Σ_machines H(y f)² the loss of a row if it is of class c, an unlabeled row's is

    -T log Σ_c q_c exp(-ℓ_c / T)  =  the least, over soft labels p, of  Σ_c p_c ℓ_c + T KL(p ‖ q).

q is uniform, but tilted toward the class that the graph hints at. No row needs any state, and
as T falls it becomes the S3VM's min_c ℓ_c. A labeled row's q is all on its class.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sslcore._base.shards import Marks, Sums
from sslcore._base.types import Floats
from sslcore.s3vm.problem import Problem

CERTAIN = 1e4  # a tilt that no loss outweighs


@dataclass(frozen=True)
class SoftHinge:
    """The tables have a column for each mark: the k labels, the k hints, and last, no hint."""

    log_q: Floats
    costs: Floats
    temperature: float

    @classmethod
    def of(cls, problem: Problem, temperature: float, tilt: float, pool_level: float = 1) -> Self:
        k = len(problem.prior)
        log_q = np.hstack([CERTAIN * np.eye(k), tilt * np.eye(k, k + 1)])
        log_q -= np.logaddexp.reduce(log_q)
        costs = np.repeat([problem.C, pool_level * problem.C_unlabeled], [k, k + 1])
        return cls(log_q, costs, temperature)

    def __call__(self, f: Floats, marks: Marks) -> tuple[float, Floats]:
        """The rows' loss, and its derivative in the outputs f."""
        as_own, as_other = np.maximum(1 - f, 0), np.maximum(1 + f, 0)
        logits = self.log_q[:, marks]
        logits[-len(f) :] += (as_other**2 - as_own**2) / self.temperature
        top = logits.max(axis=0)
        p = np.exp(np.maximum(logits - top, -60))
        sums, costs = p.sum(axis=0), self.costs[marks]
        p = p[-len(f) :] / sums
        losses = np.square(as_other).sum(axis=0) - self.temperature * (top + np.log(sums))
        return float(costs @ losses), 2 * costs * ((1 - p) * as_other - p * as_own)

    def sums(
        self, coef: NDArray[np.float32], bias: Floats, features: NDArray[np.float32], marks: Marks
    ) -> Sums:
        """A block's loss, and its gradients in the coefficients and the bias."""
        value, slopes = self(np.add((features @ coef.T).T, bias[:, None], order="C"), marks)
        narrow = np.where(np.abs(slopes) > 1e-9 * self.costs.max(), slopes, 0).astype(np.float32)
        return value, (narrow @ features).astype(np.float64), narrow.sum(axis=1, dtype=np.float64)
