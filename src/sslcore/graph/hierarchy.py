"""A multilevel preconditioner for a graph's Laplacian A.

M⁻¹ = Σ 1 1ᵀ / (1ᵀ A 1) over nested groups, single nodes included: Jacobi's method at every scale at
once. It costs no product with the graph, and takes care of the smooth vectors and loosely tied
clusters that make plain conjugate gradients slow.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sslcore._base.types import Floats, Indices, Matrix
from sslcore.neighbors.coarsening import levels_of, orders_of, places_in

ROUNDING = 1e-13  # of a group's volume: a weaker tie to the rest is noise in the residual


@dataclass(frozen=True)
class Hierarchy:
    """`order` lists the nodes so that every group is a run.

    `parent` and `inverse` (1 / 1ᵀA1) have the nodes in that order, and then the groups by level.
    `parent` counts the groups alone, and is their number for a group that has none.
    """

    order: Indices
    parent: NDArray[np.int32]
    inverse: Floats

    @classmethod
    def of(cls, W: Matrix, leak: Floats) -> Self:
        """For A = diag(W 1 + leak) - W."""
        levels, volume, n_groups = levels_of(W), W.sum(axis=1), 0
        orders = orders_of(levels)
        parents, inverses = [], [_inverse(volume + leak, volume)[orders[0]]]
        for level, (below, order) in zip(levels, pairwise(orders), strict=True):
            parents.append(n_groups + places_in(order)[level.groups[below]])
            leak, volume = level.totals(leak), level.totals(volume)
            inverses.append(_inverse(level.cuts + leak, volume)[order])
            n_groups += len(order)
        parents.append(np.full(len(orders[-1]), n_groups, dtype=np.int32))
        return cls(orders[0], np.concatenate(parents), np.concatenate(inverses))


def _inverse(diagonal: Floats, volume: Floats) -> Floats:
    """0 for a whole component with no leak, along which A is singular."""
    guarded = diagonal + ROUNDING * volume
    return np.divide(1, guarded, out=np.zeros(len(diagonal)), where=diagonal > 0)
