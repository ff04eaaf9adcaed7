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
from sslcore.landmark._blocks import soft_hinge_sums
from sslcore.s3vm.problem import Problem

CERTAIN = 1e4  # a tilt that no loss outweighs


@dataclass(frozen=True)
class SoftHinge:
    """The tables have a row for each mark: the k labels, the k hints, and last, no hint."""

    log_q: Floats
    costs: Floats
    temperature: float

    @classmethod
    def of(cls, problem: Problem, temperature: float, tilt: float, pool_level: float = 1) -> Self:
        k = len(problem.prior)
        log_q = np.vstack([CERTAIN * np.eye(k), tilt * np.eye(k + 1, k)])
        log_q -= np.logaddexp.reduce(log_q, axis=1, keepdims=True)
        costs = np.repeat([float(problem.C), pool_level * problem.C_unlabeled], [k, k + 1])
        return cls(log_q, costs, temperature)

    def sums(
        self, coef: NDArray[np.float32], bias: Floats, features: NDArray[np.float32], marks: Marks
    ) -> Sums:
        """A block's loss, and its gradients in the coefficients and the bias."""
        tables = self.log_q, self.costs, self.temperature
        return soft_hinge_sums(*tables, coef, bias, features, marks)
