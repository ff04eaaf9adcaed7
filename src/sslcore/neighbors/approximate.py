"""The search in near-linear time: trees over a sketch propose, and walks along the graph improve."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sslcore._base.threads import serial_blas
from sslcore._base.types import Indices, Progress, no_progress
from sslcore.neighbors import _forest
from sslcore.neighbors._walk import Walk, count_new, link
from sslcore.neighbors.lists import Keys, Neighbors, empty_lists
from sslcore.neighbors.points import Metric, Points
from sslcore.neighbors.sketch import Projection, aligned_rows

N_TREES, N_KEPT_TREES = 8, 3
SPARE = 3  # places in a list beyond those asked for: the walk goes through them too
MIN_LIST = 13
SETTLED = 0.25  # a round that finds under this share of the neighbours leaves next to none
MAX_ROUNDS = 6


@dataclass(frozen=True)
class Tree:
    planes: NDArray[np.float32]
    order: NDArray[np.int32]


@dataclass(frozen=True)
class Atlas:
    """What answers later queries. Points are held in the order of one tree, so that those which
    are read together lie together; `names` are their numbers as given."""

    metric: Metric
    points: Points
    names: Indices
    projection: Projection
    sketch: NDArray[np.float32]
    trees: list[Tree]
    links: NDArray[np.int32]

    @classmethod
    def build(
        cls, metric: Metric, points: Points, k: int, seed: int, progress: Progress = no_progress
    ) -> tuple[Self, Neighbors]:
        """The atlas, and each point's neighbours among the others."""
        n, length, rng = len(points), _list_length(k), np.random.default_rng(seed)
        with serial_blas():
            projection = Projection.of(points, metric.gain, rng)
            sketch = projection.sketch(points)
            planes, names = _forest.grow(sketch, rng.integers(1 << 62))
            points = points[names]
            sketch = np.take(sketch, names, axis=0, out=aligned_rows(*sketch.shape), mode="clip")
            trees, keys = [Tree(planes, np.arange(n, dtype=np.int32))], empty_lists(n, length)
            trees += [
                Tree(*_forest.grow(sketch, s)) for s in rng.integers(1 << 62, size=N_TREES - 1)
            ]
            for tree in trees:
                _forest.join_leaves(sketch, tree.order, len(tree.planes), keys)

        links = link(keys, 2 * length)
        for done in range(MAX_ROUNDS):
            progress(1 - 0.5 ** (done + 1))
            before, keys = keys, empty_lists(n, length, metric.horizon)
            Walk(points, sketch, links, metric.gain).fill(keys, points, sketch, links)
            links = link(keys, 2 * length)
            if count_new(keys, before, k) < SETTLED * n * k:
                break
        atlas = cls(metric, points, names, projection, sketch, trees[:N_KEPT_TREES], links)
        return atlas, atlas._named(keys[:, :k], names)

    def query(self, queries: Points, k: int) -> Neighbors:
        with serial_blas():
            sketch = self.projection.sketch(queries)
        n, length = len(queries), _list_length(k) + SPARE
        seeds = empty_lists(n, length)
        for tree in self.trees[::-1]:
            leaves = _forest.visit_leaves(self.sketch, tree.planes, tree.order, sketch, seeds)
        order, keys = np.argsort(leaves), empty_lists(n, length, self.metric.horizon)
        walk = Walk(self.points, self.sketch, self.links, self.metric.gain)
        walk.fill(keys, queries[order], sketch[order], seeds[order].astype(np.int32))
        return self._named(keys[:, :k], order)

    def _named(self, keys: Keys, askers: Indices) -> Neighbors:
        """Row i of keys, in this atlas's numbers, is the list of query askers[i]."""
        neighbors = Neighbors.from_keys(empty_lists(*keys.shape))
        neighbors.put(askers, Neighbors.from_keys(keys), self.names)
        return neighbors


def _list_length(k: int) -> int:
    return max(k + SPARE, MIN_LIST)
