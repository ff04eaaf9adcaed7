"""A nearest-neighbour index over distinct rows, which chooses exact or approximate search."""

import zlib
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore.base.blocks import KEPT_VALUES, row_blocks
from sslcore.base.caching import cached_property
from sslcore.base.schema import WHOLE, indices, shares, stored
from sslcore.base.types import Indices, Matrix, Progress, no_progress
from sslcore.geometry.neighbors._scan import fingerprints
from sslcore.geometry.neighbors.approximate import ApproximateIndex
from sslcore.geometry.neighbors.exact import ExactIndex, exact_neighbors
from sslcore.geometry.neighbors.lists import Neighbors
from sslcore.geometry.neighbors.points import Metric, Points

# The exact search costs n² (values per row + PAIR_COST). It is chosen up to a cost of CHEAP_DENSE
# (about a second) or CHEAP_SPARSE (several, as sparse neighbours are harder to approximate). Up to
# BEARABLE_DENSE or BEARABLE_SPARSE times that cost it is also chosen for hard data, on which the
# approximate search has a recall below HARD and would be the slower.
PAIR_COST, CHEAP_DENSE, CHEAP_SPARSE = 40, 3e10, 1e11
BEARABLE_DENSE, BEARABLE_SPARSE, HARD = 100, 20, 0.85
FEW = 1000  # up to this many distinct rows, the search is always exact


@stored()
@dataclass(frozen=True)
class NeighborIndex:
    """A nearest-neighbour index in which equal rows count as one point.

    Otherwise a row with k copies would have no other neighbour. `original`, of shape (n_rows,), is
    the first row equal to each row, and only such rows are returned as neighbours. Under the cosine
    metric a row of zeros equals no other row, and is never returned.
    """

    metric: Annotated[Metric, shares("d w form")]
    points: Annotated[Points, shares("n w form points")]
    original: Annotated[Indices, indices("n", "n")]
    checksum: Annotated[int, WHOLE]
    approximate: Annotated[ApproximateIndex | None, shares("d n w form points")] = None

    @classmethod
    def of(cls, X: Matrix, *, is_cosine: bool = False) -> Self:
        """An exact index of X, of shape (n_rows, n_features)."""
        metric = Metric.of(X, is_cosine=is_cosine)
        points = metric.points(X)
        hashes = fingerprints(points, is_cosine)
        _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
        original = np.where(points.factors > 0, firsts[groups], points.rows)
        points = points[(original == points.rows) & (points.factors > 0)]
        return cls(metric, points, original, zlib.crc32(hashes.data))

    def was_built_on(self, X: Matrix) -> bool:
        """Whether X has the same checksum as the training rows."""
        hashes = fingerprints(self.metric.points(X), self.metric.is_cosine)
        return zlib.crc32(hashes.data) == self.checksum

    def link(
        self,
        k: int,
        is_exact: bool | None = None,
        seed: int = 0,
        progress: Progress = no_progress,
    ) -> tuple[Self, Neighbors]:
        """Find each training row's k nearest distinct rows; None for is_exact chooses by cost.

        Returns an index that answers queries by the search that was used, and the neighbours.
        """
        metric, points = self.metric, self.points
        k, approximate = max(min(k, len(points) - 1), 1), None
        cost = len(points) ** 2 * (points.stored_per_point + PAIR_COST)
        cost /= CHEAP_SPARSE if metric.is_sparse else CHEAP_DENSE
        if len(points) > FEW and (is_exact is False or (is_exact is None and cost > 1)):
            bearable = BEARABLE_SPARSE if metric.is_sparse else BEARABLE_DENSE
            floor = HARD if is_exact is None and cost < bearable else 0
            approximate, nearest = ApproximateIndex.build(metric, points, k, seed, floor, progress)
            approximate = approximate if approximate.recall >= floor else None
        if approximate is None:
            nearest = exact_neighbors(metric, points, points, k, progress)
        if len(points) and np.median(nearest.square_distances[:, -1]) < metric.resolution:
            raise ValueError(
                "The distances between neighbours are lost in rounding, beside X's largest values. "
                "Remove extreme values such as fill codes, or standardise X's columns."
            )
        neighbors = Neighbors.empty(len(self.original), k)
        neighbors.put(points.rows, nearest, points.rows)
        return replace(self, approximate=approximate), neighbors[self.original]

    def query(self, X: Matrix, k: int) -> Neighbors:
        """The k nearest training rows of each row of X, of shape (n_queries, n_features).

        A row's result does not depend on the other rows of X.
        """
        n, k = X.shape[0], max(min(k, len(self.points)), 1)
        neighbors, search = Neighbors.empty(n, k), self.approximate or self._exact()
        per_row = self.metric.stored_per_row(X)
        for block in row_blocks(n, (per_row + 32 * k) / 4):
            queries = self.metric.points(X[block])
            queries = queries[queries.factors > 0] if self.metric.is_cosine else queries
            nearest = search.query(queries, k)
            neighbors.put(block.start + queries.rows, nearest, self.points.rows)
        return neighbors

    def equal_or_nearest(self, X: Matrix, k: int) -> Neighbors:
        """The same as `query`, except that a row which is indexed may list itself alone.

        A hash finds it for a small part of the cost of a search.
        """
        if self.metric.is_cosine:
            return self.query(X, k)
        (hashes, rows), sought = self._by_hash, fingerprints(self.metric.points(X), False)
        places = hashes.searchsorted(sought) % len(hashes)
        neighbors = Neighbors.empty(X.shape[0], min(k, len(self.points)))
        neighbors.indices[:, 0], neighbors.square_distances[:, 0] = rows[places], 0
        if len(others := np.flatnonzero(hashes[places] != sought)):
            found = self.query(X[others], k)
            neighbors.indices[others] = found.indices
            neighbors.square_distances[others] = found.square_distances
        return neighbors

    @cached_property
    def _by_hash(self) -> tuple[NDArray[np.uint64], Indices]:
        order = np.argsort(hashes := fingerprints(self.points, False))
        return hashes[order], self.points.rows[order]

    def _exact(self) -> ExactIndex:
        """The exact search. A small one is kept, as packing it would be most of a row's cost."""
        is_small = self.points.values.size <= KEPT_VALUES
        return self._kept_exact if is_small else ExactIndex.of(self.metric, self.points)

    @cached_property
    def _kept_exact(self) -> ExactIndex:
        return ExactIndex.of(self.metric, self.points)


def row_hashes(X: Matrix) -> NDArray[np.uint64]:
    """A hash of each row of X, of shape (n_rows,), which does not depend on the other rows."""
    metric = Metric(False, 1.0, 1.0, 0.0, X.dtype, sp.issparse(X), None)
    return fingerprints(metric.points(X), False)
