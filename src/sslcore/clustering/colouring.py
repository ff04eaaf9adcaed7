"""Cheap colours for a graph's nodes, such that no link joins two of one colour.

`costs` has a row for each node, and is infinite where a node may not go. With three colours or more
even finding such colours is NP-hard, so the search is bounded.
"""

import heapq
from collections import deque

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from sslcore._base.types import Floats, Indices, Matrix
from sslcore.neighbors.coarsening import origins_of

MIN_MOVES, MOVES_A_NODE, MAX_MOVES = 2000, 50, 100_000
N_BELIEFS, MAX_REGRET = 100, 3


def colour(G: Matrix, costs: Floats, rng: np.random.Generator) -> Indices:
    """With two colours, a link that is left in conflict proves that none will do."""
    colours = _greedy(G, costs)
    if costs.shape[1] <= 2 or len(conflicts(G, colours)) == 0:
        return colours
    return _repaired(G, costs, _greedy(G, _informed(G, costs, rng)), rng)


def conflicts(G: Matrix, colours: Indices) -> Indices:
    """The links whose ends have one colour, as pairs of nodes."""
    ends = np.column_stack([origins_of(G), G.indices])
    return ends[colours[ends[:, 0]] == colours[ends[:, 1]]]


def improved(G: Matrix, costs: Floats, colours: Indices) -> Indices:
    """Swap two colours along each connected chain of them (Kempe's) that gains by it.

    That makes no conflict, and with two colours it is optimal. A free node is a chain of one.
    """
    k, nodes, colours = costs.shape[1], np.arange(len(costs)), colours.copy()
    free = costs.copy()
    free[origins_of(G), colours[G.indices]] = np.inf
    wishes = np.concatenate([costs.argmin(axis=1), free.argmin(axis=1)])
    pairs = np.sort([np.tile(colours, 2), wishes], axis=0)
    for a, b in zip(*divmod(np.unique(pairs[0] * k + pairs[1]), k), strict=True):
        if a != b:
            some = nodes[(colours == a) | (colours == b)]
            chains = connected_components(G[some][:, some], directed=False)[1]
            others = a + b - colours[some]
            gains = np.bincount(chains, costs[some, colours[some]] - costs[some, others])
            colours[some] = np.where(gains[chains] > 0, others, colours[some])
    return colours


def _informed(G: Matrix, costs: Floats, rng: np.random.Generator) -> Floats:
    """Costs that know of the links, by damped belief propagation.

    Among many links, one greedy mistake forces a chain of others. Beliefs commit to nothing.
    """
    origins, regrets = origins_of(G), costs - costs.min(axis=1, keepdims=True)
    is_open = np.isfinite(costs)
    own = -np.minimum(regrets / (2 * regrets[is_open].mean() or 1), MAX_REGRET)
    own = np.where(is_open, own + 0.1 * rng.standard_normal(own.shape), -np.inf)
    returns = np.lexsort((origins, G.indices))  # each link's reverse
    inbox = sp.csr_array((np.ones(G.nnz), np.arange(G.nnz), G.indptr))
    heard = np.zeros((G.nnz, costs.shape[1]))  # log p(the far end is not of this colour)
    for _ in range(N_BELIEFS):
        said = softmax((own + inbox @ heard)[origins] - heard, axis=1)
        heard += (np.log1p(-(1 - 1e-6) * said[returns]) - heard) / 2
    return -(own + inbox @ heard)


def _greedy(G: Matrix, costs: Floats) -> Indices:
    """Next is the node with the fewest colours left (Brélaz 1979), and of those the surest."""
    ranked = np.argsort(costs, axis=1, kind="stable")
    wishes = [deque(row[np.isfinite(own[row])]) for row, own in zip(ranked, costs, strict=True)]
    doubts = np.sort(costs, axis=1)[:, :2] @ [1, -1] if costs.shape[1] > 1 else costs[:, 0]
    colours = np.full(len(costs), -1)
    heap = sorted((len(left), doubts[node], node) for node, left in enumerate(wishes))
    while heap:
        node = heapq.heappop(heap)[2]
        if colours[node] < 0:
            colours[node] = taken = wishes[node][0] if wishes[node] else ranked[node, 0]
            for other in G.indices[G.indptr[node] : G.indptr[node + 1]].tolist():
                if colours[other] < 0 and taken in wishes[other]:
                    wishes[other].remove(taken)
                    heapq.heappush(heap, (len(wishes[other]), doubts[other], other))
    return colours


def _repaired(G: Matrix, costs: Floats, colours: Indices, rng: np.random.Generator) -> Indices:
    """Tabu search (Hertz and de Werra 1987): the best move of a node in conflict, but not back."""
    clashes = G @ np.eye(costs.shape[1])[colours] + np.where(np.isfinite(costs), 0, np.inf)
    barred_until, stuck = np.zeros(costs.shape), set(conflicts(G, colours).ravel().tolist())
    for move in range(min(MIN_MOVES + MOVES_A_NODE * len(costs), MAX_MOVES)):
        if not stuck:
            break
        some = np.fromiter(stuck, np.intp)
        some = some if len(some) <= 200 else rng.choice(some, 200)
        changes = clashes[some] - clashes[some, colours[some], None]
        changes += rng.random(changes.shape) + len(costs) * (barred_until[some] > move)
        changes[np.arange(len(some)), colours[some]] = np.inf
        place, new = np.unravel_index(changes.argmin(), changes.shape)
        if changes[place, new] == np.inf:
            break
        node, old = some[place], colours[some[place]]
        near = G.indices[G.indptr[node] : G.indptr[node + 1]]
        colours[node], barred_until[node, old] = new, move + rng.integers(2, 12) + 0.6 * len(some)
        clashes[near, old] -= 1
        clashes[near, new] += 1
        near = np.append(near, node)
        is_stuck = clashes[near, colours[near]] > 0
        stuck.difference_update(near[~is_stuck].tolist())
        stuck.update(near[is_stuck].tolist())
    return colours
