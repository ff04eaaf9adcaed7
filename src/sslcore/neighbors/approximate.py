"""The search in near-linear time: trees over a sketch propose, and walks on the graph improve.

After each round of walks, some points are audited against an exact search. Data that is hard to
search gets more rounds, with longer lists.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore._base.threads import serial_blas
from sslcore._base.types import Indices, Progress, no_progress
from sslcore.decomposition.pca import STEP, PrincipalAxes, Projected, reordered
from sslcore.neighbors import _forest
from sslcore.neighbors._walk import GraphSearch, link, reciprocate
from sslcore.neighbors.coarsening import levels_of, orders_of, places_in
from sslcore.neighbors.exact import nearest_in_projection
from sslcore.neighbors.lists import Keys, Neighbors, empty_lists
from sslcore.neighbors.points import Metric, Points

N_TREES, N_KEPT_TREES = 8, 3
MIN_LIST, SPARE = 13, 3  # places beyond those asked for, which the walk goes through too
EFFORTS = (1, 1.5, 2.25, 3.5, 5)  # the lists' length in each round, over that in the first
RECALL = 0.95  # that ends the rounds
N_AUDITED = 400
N_GROUPING = 8  # of a point's candidates, that decide where it lies in memory


@dataclass(frozen=True)
class ProjectionTree:
    planes: NDArray[np.float32]
    order: NDArray[np.int32]


@dataclass(frozen=True)
class ApproximateIndex:
    """What answers later queries. Its points are renumbered so that neighbours lie together in
    memory; `names` are their numbers as given."""

    metric: Metric
    points: Points
    names: Indices
    projection: PrincipalAxes
    projected: Projected
    trees: list[ProjectionTree]
    links: NDArray[np.int32]
    recall: float

    @classmethod
    def build(
        cls,
        metric: Metric,
        points: Points,
        k: int,
        seed: int,
        give_up_under: float = 0,
        progress: Progress = no_progress,
    ) -> tuple[Self, Neighbors]:
        """The atlas, and each point's neighbours among the others. A low recall may end it."""
        n, length, rng = len(points), max(k + SPARE, MIN_LIST), np.random.default_rng(seed)
        with serial_blas():
            projection = PrincipalAxes.of(points, metric.gain, rng)
            names, projected, trees, keys = _propose(projection.project(points), length, rng)
        points, links = points[names], link(keys, 2 * length)

        audited = np.sort(rng.permutation(n)[:N_AUDITED])
        for done, effort in enumerate(EFFORTS):
            progress(1 - 0.6 ** (done + 1))
            keys = empty_lists(n, round(effort * length), metric.horizon)
            GraphSearch(points, projected, links, metric.gain).fill(keys, points, projected, links)
            reciprocate(keys)
            links = link(keys, 2 * keys.shape[1])
            found = Neighbors.from_keys(keys[audited, :k]).square_distances
            if done == 0:
                reach = np.minimum(found[:, -1], metric.horizon)
                truth = nearest_in_projection(metric, points, projected, audited, k + 1, reach)
            recall = float(np.mean(found <= truth.square_distances[:, -1:]))
            if not give_up_under <= recall < RECALL:
                break
        approximate = cls(metric, points, names, projection, projected, trees, links, recall)
        return approximate, approximate._named(keys[:, :k], names)

    def query(self, queries: Points, k: int) -> Neighbors:
        with serial_blas():
            projected = self.projection.project(queries)
        n, length = len(queries), max(k, self.links.shape[1] // 2) + 2 * SPARE
        seeds = empty_lists(n, length)
        for tree in self.trees:
            _forest.visit_leaves(self.projected, tree.planes, tree.order, projected, seeds)
        starts = seeds.astype(np.int32)
        order, keys = np.argsort(starts[:, 0]), empty_lists(n, length, self.metric.horizon)
        walk = GraphSearch(self.points, self.projected, self.links, self.metric.gain)
        walk.fill(keys, queries[order], projected[order], starts[order])
        return self._named(keys[:, :k], order)

    def _named(self, keys: Keys, askers: Indices) -> Neighbors:
        """Row i of keys, in this atlas's numbers, is the list of query askers[i]."""
        neighbors = Neighbors.empty(len(keys), keys.shape[1])
        neighbors.put(askers, Neighbors.from_keys(keys), self.names)
        return neighbors


def _propose(
    projected: Projected, length: int, rng: np.random.Generator
) -> tuple[Indices, Projected, list[ProjectionTree], Keys]:
    """An order for the points; and in its numbers the sketch, trees, and lists by the sketch."""
    n, seeds = len(projected), rng.integers(1 << 62, size=N_TREES)
    planes, rough = _forest.grow(projected, seeds[0])
    projected, keys = reordered(projected, rough), empty_lists(n, length)
    trees = [ProjectionTree(planes, np.arange(n, dtype=np.int32))]
    leading = reordered(projected[:, :STEP], trees[0].order)  # all that the planes look at
    trees += [ProjectionTree(*_forest.grow(leading, seed)) for seed in seeds[1:]]
    del leading
    for tree in trees:
        _forest.join_leaves(projected, tree.order, len(tree.planes), keys)

    ends = keys[:, :N_GROUPING].astype(np.int32).ravel()
    weights = np.tile(1 / np.arange(1, N_GROUPING + 1), n)
    starts = np.arange(0, len(ends) + 1, N_GROUPING, dtype=sp.get_index_dtype(maxval=len(ends)))
    order = orders_of(levels_of(sp.csr_array((weights, ends, starts), shape=(n, n))))[0]
    places, keys = places_in(order), keys[order]
    indices = keys.astype(np.int32)
    keys += np.append(places, -1)[indices] - indices
    kept = [ProjectionTree(tree.planes, places[tree.order]) for tree in trees[:N_KEPT_TREES]]
    return rough[order].astype(np.intp), reordered(projected, order), kept, keys
