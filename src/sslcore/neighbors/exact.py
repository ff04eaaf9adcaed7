"""The exact search, in time n_queries × n_points."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sslcore._base.blocks import row_blocks
from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Indices, Progress, no_progress
from sslcore.kernels._dense import DenseMatrix
from sslcore.kernels._sparse import SparseMatrix
from sslcore.kernels.moments import moments_of
from sslcore.kernels.packing import PackedDense, PackedRows, pack_basis
from sslcore.neighbors._scan import ExactSearch
from sslcore.neighbors.lists import Keys, Neighbors, empty_lists
from sslcore.neighbors.points import Metric, Points

SLACK = 2e-5  # more than the error of a float32 product z·z', as a share of ‖z‖² + ‖z'‖²


@dataclass(frozen=True)
class ScanOperand:
    """The queries or the points of a `ExactSearch`."""

    points: Points
    rows: Indices
    weights: Floats
    floors: Floats

    @classmethod
    def of(cls, points: Points, packed: PackedRows, rows: Indices, scales: Floats) -> Self:
        """Where ‖scale z - scale' z'‖² is the squared distance, or less, for packed rows z."""
        is_wide = packed.values.itemsize == points.values.itemsize == 8
        with np.errstate(over="ignore", invalid="ignore"):
            squares = 2 * scales**2 * packed.half_norms[rows]
        return cls(points, rows, np.sqrt(2) * scales, (1 - SLACK ** (1 + is_wide)) * squares)


def exact_neighbors(
    metric: Metric, points: Points, queries: Points, k: int, progress: Progress = no_progress
) -> Neighbors:
    """Ties go to the lower index. If `queries` is `points`, none is its own neighbour.

    It takes a copy of each.
    """
    X = points.source
    layout, packed = pack_basis(
        X, moments_of(X), metric.scale, may_centre=not metric.is_cosine, may_narrow=True
    )
    packed_queries = packed if queries.values is points.values else layout.pack(queries.source)
    asking, asked = (
        ScanOperand.of(some, rows, some.rows, np.sqrt(metric.gain) * some.factors / metric.scale)
        for some, rows in ((queries, packed_queries), (points, packed))
    )
    kind = DenseMatrix if isinstance(packed, PackedDense) else SparseMatrix
    scan = ExactSearch(kind(packed_queries, packed, 1, 0.0), asking, asked, metric.gain)
    return _run(scan, empty_lists(len(queries), k, metric.horizon), progress)


def nearest_in_projection(
    metric: Metric,
    points: Points,
    projected: NDArray[np.float32],
    some: Indices,
    k: int,
    reach: NDArray[np.float32],
) -> Neighbors:
    """The exact lists of some of the points, themselves included, within these squared distances.

    It takes no copy, and measures only the pairs whose sketches are within reach.
    """
    packed = PackedDense(
        projected, np.einsum("ij,ij->i", projected, projected).astype(np.float64) / 2
    )
    asking, asked = (
        ScanOperand.of(points[rows], packed, rows, np.ones(len(rows)))
        for rows in (some, np.arange(len(points)))
    )
    scan = ExactSearch(DenseMatrix(packed, packed, 1, 0.0), asking, asked, metric.gain)
    return _run(scan, empty_lists(len(some), k, reach), no_progress)


def _run(scan: ExactSearch, keys: Keys, progress: Progress) -> Neighbors:
    with serial_blas():
        for block in row_blocks(len(keys), 1024):
            progress(block.start / len(keys))
            scan.fill(keys, block.start, min(block.stop, len(keys)))
    return Neighbors.from_keys(keys)
