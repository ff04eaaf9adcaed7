"""Nested groups of a graph's nodes, and the order in which each group is a run.

Each node joins its heaviest neighbour, the groups are the nodes of a coarser graph, and so on until
no link is left. In that order, nodes that are read together lie together in memory.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from sslcore._base.types import Floats, Indices, Matrix

JITTER = 0.2  # breaks ties, under which a whole chain would join in one group


@dataclass(frozen=True)
class Level:
    """The group of each node of the level below, and the weight of the links that leave each."""

    groups: Indices
    cuts: Floats

    def totals(self, values: Floats) -> Floats:
        return np.bincount(self.groups, values).astype(np.float64, copy=False)


def levels_of(W: Matrix) -> list[Level]:
    """From the finest up: one at least."""
    return [level for level, _ in coarsenings(W)]


def coarsenings(W: Matrix) -> Iterator[tuple[Level, Matrix]]:
    """Each level, with the graph of its groups."""
    rng = np.random.default_rng(0)
    while True:
        n_groups, groups = _join(W, 1 + JITTER * rng.random(W.shape[0]))
        W = _between(W, groups, n_groups)
        yield Level(groups, W.sum(axis=1)), W
        if not W.nnz:
            return


def orders_of(levels: list[Level]) -> list[Indices]:
    """An order of the nodes, and of each level's groups, that follows the order of the next."""
    orders = [np.arange(len(levels[-1].cuts))]
    for level in reversed(levels):
        orders.insert(0, np.argsort(places_in(orders[0])[level.groups], kind="stable"))
    return orders


def places_in(order: Indices) -> NDArray[np.int32]:
    """The inverse permutation."""
    places = np.empty(len(order), dtype=np.int32)
    places[order] = np.arange(len(order))
    return places


def origins_of(W: Matrix) -> Indices:
    """The node that each stored link starts from."""
    return np.repeat(np.arange(W.shape[0]), np.diff(W.indptr))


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
    coarse.data[coarse.indices == origins_of(coarse)] = 0
    coarse.eliminate_zeros()
    return coarse
