"""The nearest distinct rows, by whichever search suits their number."""

import zlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from sslcore._base.blocks import row_blocks
from sslcore._base.types import Indices, Matrix, Progress, no_progress
from sslcore.neighbors._scan import fingerprints
from sslcore.neighbors.approximate import ApproximateIndex
from sslcore.neighbors.exact import exact_neighbors
from sslcore.neighbors.lists import Neighbors
from sslcore.neighbors.points import Metric, Points

# The exact search costs n² (values a row + PAIR_COST). It is chosen where that is cheap: about a
# second, or several for sparse rows, whose neighbours are harder to guess. It is also the faster
# up to BEARABLE times as much, on data so HARD that a first approximate round has a lower recall.
PAIR_COST, CHEAP_DENSE, CHEAP_SPARSE = 40, 3e10, 1e11
BEARABLE, HARD = 20, 0.85
FEW = 1000  # distinct rows, for which the search is always exact


@dataclass(frozen=True)
class NeighborIndex:
    """Equal rows count once, or a row with k copies would have no other neighbour.

    `original` is the first row equal to each row. Only such rows are ever listed. A row with no
    direction equals no other, and is never listed.
    """

    metric: Metric
    points: Points
    original: Indices
    checksum: int
    approximate: ApproximateIndex | None = None

    @classmethod
    def of(cls, X: Matrix, *, is_cosine: bool = False) -> Self:
        """An index that answers exactly."""
        metric = Metric.of(X, is_cosine=is_cosine)
        points = metric.points(X)
        hashes = fingerprints(points, is_cosine)
        _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
        original = np.where(points.factors > 0, firsts[groups], points.rows)
        points = points[(original == points.rows) & (points.factors > 0)]
        return cls(metric, points, original, zlib.crc32(hashes.data))

    def was_built_on(self, X: Matrix) -> bool:
        hashes = fingerprints(self.metric.points(X), self.metric.is_cosine)
        return zlib.crc32(hashes.data) == self.checksum

    def link(
        self, k: int, is_exact: bool | None = None, seed: int = 0, progress: Progress = no_progress
    ) -> tuple[Self, Neighbors]:
        """An index that answers by the same search, and each row's nearest different rows."""
        metric, points = self.metric, self.points
        k, approximate = max(min(k, len(points) - 1), 1), None
        cost = len(points) ** 2 * (points.stored_per_point + PAIR_COST)
        cost /= CHEAP_SPARSE if metric.is_sparse else CHEAP_DENSE
        if len(points) > FEW and (is_exact is False or (is_exact is None and cost > 1)):
            floor = HARD if is_exact is None and cost < BEARABLE else 0
            approximate, found = ApproximateIndex.build(metric, points, k, seed, floor, progress)
            approximate = approximate if approximate.recall >= floor else None
        if approximate is None:
            found = exact_neighbors(metric, points, points, k, progress)
        if len(points) and np.median(found.square_distances[:, -1]) < metric.resolution:
            raise ValueError(
                "The distances between neighbours are lost in rounding, beside X's largest values. "
                "Remove extreme values such as fill codes, or standardise X's columns."
            )
        neighbors = Neighbors.empty(len(self.original), k)
        neighbors.put(points.rows, found, points.rows)
        return replace(self, approximate=approximate), neighbors[self.original]

    def query(self, X: Matrix, k: int) -> Neighbors:
        """The neighbours of new rows. A row's list does not depend on its batch."""
        n, k = X.shape[0], max(min(k, len(self.points)), 1)
        neighbors = Neighbors.empty(n, k)
        per_row = X.nnz / n if sp.issparse(X) and self.metric.is_sparse else X.shape[1]
        for block in row_blocks(n, (per_row + 32 * k) / 4):
            queries = self.metric.points(X[block])
            queries = queries[queries.factors > 0]
            if self.approximate is None:
                found = exact_neighbors(self.metric, self.points, queries, k)
            else:
                found = self.approximate.query(queries, k)
            neighbors.put(block.start + queries.rows, found, self.points.rows)
        return neighbors
