"""Exact nearest-neighbour search, in time n_queries × n_points."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sslcore.algebra.kernels._dense import DenseMatrix
from sslcore.algebra.kernels._sparse import SparseMatrix
from sslcore.algebra.kernels.moments import moments_of
from sslcore.algebra.kernels.packing import PackedDense, PackedRows, Packing, pack_basis
from sslcore.base.blocks import row_blocks
from sslcore.base.threads import serial_blas
from sslcore.base.types import Floats, Indices, Progress, no_progress
from sslcore.geometry.neighbors._scan import ExactSearch
from sslcore.geometry.neighbors.lists import Keys, Neighbors, empty_lists
from sslcore.geometry.neighbors.points import Metric, Points

SLACK = 2e-5  # bounds the error of a float32 product z·z', relative to ‖z‖² + ‖z'‖²


@dataclass(frozen=True)
class ScanOperand:
    """The queries or the points of an `ExactSearch`. Each array has the shape (len(points),)."""

    points: Points
    rows: Indices
    weights: Floats
    floors: Floats

    @classmethod
    def of(cls, points: Points, packed: PackedRows, rows: Indices, scales: Floats) -> Self:
        """The operand for the packed rows z at `rows`, with one of `scales` for each.

        ‖scale z - scale' z'‖² must not exceed the true squared distance.
        """
        is_wide = packed.values.itemsize == points.values.itemsize == 8
        with np.errstate(over="ignore", invalid="ignore"):
            squares = 2 * scales**2 * packed.half_norms[rows]
        return cls(points, rows, np.sqrt(2) * scales, (1 - SLACK ** (1 + is_wide)) * squares)


@dataclass(frozen=True)
class ExactIndex:
    """A packed copy of some points, among which any queries can be searched."""

    metric: Metric
    layout: Packing
    packed: PackedRows
    operand: ScanOperand

    @classmethod
    def of(cls, metric: Metric, points: Points) -> Self:
        X = points.source
        layout, packed = pack_basis(
            X, moments_of(X), metric.scale, may_centre=not metric.is_cosine, allow_float32=True
        )
        return cls(metric, layout, packed, _operand(metric, points, packed))

    def query(self, queries: Points, k: int, progress: Progress = no_progress) -> Neighbors:
        """The k nearest points of each query. Ties go to the lower index.

        If the queries are the points themselves, no point is its own neighbour.
        """
        metric, is_own = self.metric, queries.values is self.operand.points.values
        packed = self.packed if is_own else self.layout.pack(queries.source)
        kind = DenseMatrix if isinstance(packed, PackedDense) else SparseMatrix
        sides = _operand(metric, queries, packed), self.operand
        scan = ExactSearch(kind(packed, self.packed, 1, 0.0), *sides, metric.gain)
        return _run(scan, empty_lists(len(queries), k, metric.horizon), progress)


def exact_neighbors(
    metric: Metric, points: Points, queries: Points, k: int, progress: Progress = no_progress
) -> Neighbors:
    """The result of `ExactIndex.query`, for a single search."""
    return ExactIndex.of(metric, points).query(queries, k, progress)


def nearest_in_projection(
    metric: Metric,
    points: Points,
    projected: NDArray[np.float32],
    queries: Indices,
    k: int,
    reach: NDArray[np.float32],
) -> Neighbors:
    """The exact k nearest points of the points at `queries`, each of which counts as its own.

    `queries` and `reach` have the shape (n_queries,); no neighbour is beyond the squared distance
    `reach`. The PCA projection `projected`, of shape (n_points, n_components), rules out most
    pairs, and the points are not copied.
    """
    packed = PackedDense(
        projected, np.einsum("ij,ij->i", projected, projected).astype(np.float64) / 2
    )
    query_side, point_side = (
        ScanOperand.of(points[rows], packed, rows, np.ones(len(rows)))
        for rows in (queries, np.arange(len(points)))
    )
    scan = ExactSearch(DenseMatrix(packed, packed, 1, 0.0), query_side, point_side, metric.gain)
    return _run(scan, empty_lists(len(queries), k, reach), no_progress)


def _operand(metric: Metric, points: Points, packed: PackedRows) -> ScanOperand:
    scales = np.sqrt(metric.gain) * points.factors / metric.scale
    return ScanOperand.of(points, packed, points.rows, scales)


def _run(scan: ExactSearch, keys: Keys, progress: Progress) -> Neighbors:
    """Fill the lists `keys`, of shape (n_queries, k), block by block."""
    with serial_blas():
        if scan.is_symmetric:
            for offset in range(scan.n_diagonals):
                progress(1 - (1 - offset / scan.n_diagonals) ** 2)
                scan.fill_diagonal(keys, offset)
        else:
            for block in row_blocks(len(keys), 1024):
                progress(block.start / len(keys))
                scan.fill(keys, block.start, min(block.stop, len(keys)))
    return Neighbors.from_keys(keys)
