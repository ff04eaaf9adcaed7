"""A multilevel preconditioner for a graph's Laplacian.

Each node joins its heaviest neighbour, the groups are the nodes of a coarser graph, and so on until
no link is left. Then M⁻¹ = Σ_groups 1 1ᵀ / (1ᵀ A 1), single nodes included: Jacobi's method at every
scale at once. It costs no product with the graph, and takes care of the smooth vectors and loosely
tied clusters that make plain conjugate gradients slow.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from sslcore._base.types import Floats, Indices, Matrix

JITTER = 0.2  # breaks ties, under which a whole chain would join in one group
ROUNDING = 1e-13  # of a group's volume: a weaker tie to the rest is noise in the residual


@dataclass(frozen=True)
class Hierarchy:
    """`order` lists the nodes so that every group is a run, which also keeps neighbours close.

    `parent` and `inverse` (1 / 1ᵀA1) have the nodes in that order, and then the groups by level.
    `parent` counts the groups alone, and is their number for a group that has none.
    """

    order: Indices
    parent: NDArray[np.int32]
    inverse: Floats

    @classmethod
    def of(cls, W: Matrix, leak: Floats) -> Self:
        """For A = diag(W 1 + leak) - W."""
        volume, rng = W.sum(axis=1), np.random.default_rng(0)
        inverses, memberships = [_inverse(volume + leak, volume)], []
        while W.nnz or not memberships:
            n_groups, groups = _join(W, 1 + JITTER * rng.random(W.shape[0]))
            W = _between(W, groups, n_groups)
            leak, volume = np.bincount(groups, leak), np.bincount(groups, volume)
            inverses.append(_inverse(W.sum(axis=1) + leak, volume))
            memberships.append(groups)

        # From the top down, sort each level by the places of its parents.
        first = n_groups = sum(map(len, inverses[1:]))
        order = places = np.arange(len(inverses[-1]))
        parents, ordered = [np.full(len(order), n_groups)], [inverses[-1]]
        for groups, inverse in zip(memberships[::-1], inverses[-2::-1], strict=True):
            first -= len(order)
            order = np.argsort(places[groups], kind="stable")
            parents.append(first + places[groups[order]])
            ordered.append(inverse[order])
            places = np.argsort(order)
        return cls(
            order, np.concatenate(parents[::-1], dtype=np.int32), np.concatenate(ordered[::-1])
        )


def _join(W: Matrix, appeal: Floats) -> tuple[int, Indices]:
    """The groups that form when each node picks its heaviest link."""
    n, counts = W.shape[0], np.diff(W.indptr)
    linked, picks = counts > 0, np.arange(n, dtype=np.int32)
    worth = W.data * appeal[W.indices]
    best = np.maximum.reduceat(worth, W.indptr[:-1][linked])
    winners = np.flatnonzero(worth == np.repeat(best, counts[linked]))
    picks[np.searchsorted(W.indptr, winners, side="right") - 1] = W.indices[winners]
    arrows = sp.csr_array((np.ones(n), picks, np.arange(n + 1, dtype=np.int32)), shape=(n, n))
    return connected_components(arrows, directed=False)


def _between(W: Matrix, groups: Indices, n_groups: int) -> Matrix:
    """The graph of the links that leave their groups."""
    n = len(groups)
    members = sp.csc_array((np.ones(n), groups, np.arange(n + 1, dtype=np.int32)), (n_groups, n))
    coarse = members.tocsr() @ sp.csr_array((W.data, groups[W.indices], W.indptr), (n, n_groups))
    coarse.data[coarse.indices == np.repeat(np.arange(n_groups), np.diff(coarse.indptr))] = 0
    coarse.eliminate_zeros()
    return coarse


def _inverse(diagonal: Floats, volume: Floats) -> Floats:
    """0 for a whole component with no leak, along which A is singular."""
    guarded = diagonal + ROUNDING * volume
    return np.divide(1, guarded, out=np.zeros(len(diagonal)), where=diagonal > 0)
