"""The exact search, in time n_queries × n_points and the memory of one copy of each."""

import numpy as np

from sslcore._base.blocks import row_blocks
from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Progress, no_progress
from sslcore.kernels._dense import DenseMatrix
from sslcore.kernels._sparse import SparseMatrix
from sslcore.kernels.moments import moments_of
from sslcore.kernels.packing import DenseRows, Rows, pack_basis
from sslcore.neighbors._scan import Scan
from sslcore.neighbors.lists import Neighbors, empty_lists
from sslcore.neighbors.points import Metric, Points

SLACK = 2e-5  # more than the error of a float32 product z·z', as a share of ‖z‖² + ‖z'‖²


def exact_neighbors(
    metric: Metric, points: Points, queries: Points, k: int, progress: Progress = no_progress
) -> Neighbors:
    """Ties go to the lower index. If `queries` is `points`, none is its own neighbour."""
    X = points.source
    layout, packed = pack_basis(
        X, moments_of(X), metric.scale, may_centre=not metric.is_cosine, may_narrow=True
    )
    asked = packed if queries.values is points.values else layout.pack(queries.source)
    kind = DenseMatrix if isinstance(packed, DenseRows) else SparseMatrix
    scan = Scan(
        kind(asked, packed, 1, 0.0),
        queries,
        _terms(metric, queries, asked),
        points,
        _terms(metric, points, packed),
        metric.gain,
    )
    keys = empty_lists(len(queries), k, metric.horizon)
    with serial_blas():
        for block in row_blocks(len(queries), 1024):
            progress(block.start / len(queries))
            scan.fill(keys, block.start, min(block.stop, len(queries)))
    return Neighbors.from_keys(keys)


def _terms(metric: Metric, points: Points, packed: Rows) -> Floats:
    """The w and f of `Scan`."""
    weights = np.sqrt(2 * metric.gain) * points.factors / metric.scale
    slack = SLACK if packed.values.dtype == np.float32 or points.values.itemsize == 4 else SLACK**2
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array([weights, (1 - slack) * weights**2 * packed.half_norms[points.rows]])
