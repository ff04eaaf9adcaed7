"""Multilevel graph coarsening, and a node order in which every group is contiguous.

Each node joins its heaviest neighbour, the groups become the nodes of a coarser graph, and so on
until no edge is left. In the resulting order, nodes that are read together are close in memory. W
is always a CSR adjacency matrix of shape (n_nodes, n_nodes).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from sslcore._base.types import Floats, Indices, Matrix

JITTER = 0.2  # random noise breaks ties, which would merge a whole chain into one group


@dataclass(frozen=True)
class Level:
    """One step of coarsening.

    `groups`, of shape (n_nodes,), is the group of each node of the finer graph. `cuts`, of shape
    (n_groups,), is the total weight of the edges that leave each group.
    """

    groups: Indices
    cuts: Floats

    def totals(self, values: Floats) -> Floats:
        """The sum of values, of shape (n_nodes,), over each group."""
        return np.bincount(self.groups, values).astype(np.float64, copy=False)


def levels_of(W: Matrix) -> list[Level]:
    """The levels of W's coarsening, finest first. There is always at least one."""
    return [level for level, _ in coarsenings(W)]


def coarsenings(W: Matrix) -> Iterator[tuple[Level, Matrix]]:
    """Yield each level of W's coarsening, with the coarse graph of its groups."""
    rng = np.random.default_rng(0)
    while True:
        n_groups, groups = _match_heaviest(W, 1 + JITTER * rng.random(W.shape[0]))
        W = _coarse_graph(W, groups, n_groups)
        yield Level(groups, W.sum(axis=1)), W
        if not W.nnz:
            return


def orders_of(levels: list[Level]) -> list[Indices]:
    """Permutations of the nodes and then of each level's groups, finest first.

    Each sorts its items by their group's position in the next permutation.
    """
    orders = [np.arange(len(levels[-1].cuts))]
    for level in reversed(levels):
        orders.insert(0, np.argsort(inverse_permutation(orders[0])[level.groups], kind="stable"))
    return orders


def inverse_permutation(order: Indices) -> NDArray[np.int32]:
    """The inverse of the permutation `order`, of shape (n,)."""
    places = np.empty(len(order), dtype=np.int32)
    places[order] = np.arange(len(order))
    return places


def edge_rows(W: Matrix) -> Indices:
    """The row index of each stored edge of W, of shape (nnz,)."""
    return np.repeat(np.arange(W.shape[0]), np.diff(W.indptr))


def _match_heaviest(W: Matrix, jitter: Floats) -> tuple[int, Indices]:
    """The number of groups and each node's group, when each node joins its heaviest neighbour.

    An edge's weight is first multiplied by the `jitter`, of shape (n_nodes,), of its far end.
    """
    n, counts = W.shape[0], np.diff(W.indptr)
    linked, picks = counts > 0, np.arange(n, dtype=np.int32)
    weights = W.data * jitter[W.indices]
    best = np.maximum.reduceat(weights, W.indptr[:-1][linked])
    winners = np.flatnonzero(weights == np.repeat(best, counts[linked]))
    picks[np.searchsorted(W.indptr, winners, side="right") - 1] = W.indices[winners]
    arrows = sp.csr_array((np.ones(n), picks, np.arange(n + 1, dtype=np.int32)), shape=(n, n))
    return connected_components(arrows, directed=False)


def _coarse_graph(W: Matrix, groups: Indices, n_groups: int) -> Matrix:
    """The (n_groups, n_groups) graph of the summed edge weights between different groups."""
    n = len(groups)
    members = sp.csc_array((np.ones(n), groups, np.arange(n + 1, dtype=np.int32)), (n_groups, n))
    coarse = members.tocsr() @ sp.csr_array((W.data, groups[W.indices], W.indptr), (n, n_groups))
    coarse.data[coarse.indices == edge_rows(coarse)] = 0
    coarse.eliminate_zeros()
    return coarse
