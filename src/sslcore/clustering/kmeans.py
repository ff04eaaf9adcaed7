"""k-means on the rows of a matrix: exact, or fast on a sketch of a sample."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore._base.status import Status
from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Indices, Matrix, Progress, no_progress
from sslcore.clustering._lloyd import Lloyd
from sslcore.clustering.lloyd import iterate, run_lloyd, seed_centres
from sslcore.decomposition.pca import PrincipalAxes
from sslcore.kernels.moments import moments_of
from sslcore.kernels.packing import SPARSE_BELOW
from sslcore.neighbors.points import Metric, Points

PROJECTION_WIDTH = 64
FAST_ROWS, FAST_STEPS, FAST_PASSES = 256, 30, 5  # rows a centre; on the sketch; on all of X
COVER_ROWS, COVER_STEPS = 16, 10


@dataclass(frozen=True)
class Clustering:
    """Each label is the nearest centre's, and `inertia` is the sum of the squared distances.

    Centres are float64, and a CSR array if X is one. If spherical, rows and centres are taken at
    unit length, and a row of zeros has the label -1.
    """

    centres: Matrix
    labels: NDArray[np.int32]
    inertia: float
    n_iter: int
    status: Status


def kmeans(
    X: Matrix,
    start: int | Floats,
    *,
    is_spherical: bool = False,
    is_fast: bool = False,
    max_iter: int = 300,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Clustering:
    """Lloyd's iterations from these centres, or from so many that k-means++ picks.

    Fewer are picked only if X has fewer distinct rows. If `is_fast`, picked centres settle on a
    sketch of a sample, and then take FAST_PASSES iterations at most. A centre takes 20 bytes a
    feature, even if X is sparse; X is copied only if most of it is zero.
    """
    metric, points = _points(X, is_spherical, may_compress=True)
    if len(points) == 0:
        raise ValueError("Spherical k-means needs a row that is not all zeros.")
    rng, unit = np.random.default_rng(seed), 1.0 if is_spherical else metric.scale
    state = Lloyd(points, len(start) if isinstance(start, np.ndarray) else start, is_spherical)
    with serial_blas():
        if isinstance(start, np.ndarray):
            given = (
                Metric.of(start, is_cosine=True).points(start).matrix() if is_spherical else start
            )
            state.place(unit * _compressed(given, metric.used))
        elif is_fast:
            some = np.sort(rng.permutation(len(points))[: FAST_ROWS * start])
            groups = _rough_groups(metric, points[some], start, FAST_STEPS, rng)
            state.place(np.zeros((groups.max() + 1, points.width)))
            state.relabel(some, groups)
            state.count()
            state.move()
            max_iter = min(max_iter, FAST_PASSES)
        else:
            seed_centres(state, start, rng)
        n_iter, has_converged = iterate(state, max_iter, 0, progress)
        state.assign()
    labels = np.full(X.shape[0], -1, dtype=np.int32)
    labels[points.rows] = state.labels
    centres = state.centres / unit
    if sp.issparse(X):
        centres = _widened(sp.csr_array(centres), metric.used, X.shape[1])
    inertia = float(state.square_distances().sum()) / unit**2
    status = Status.CONVERGED if has_converged else Status.MAX_ITER
    return Clustering(centres, labels, inertia, n_iter, status)


def kmeans_landmarks(
    X: Matrix,
    n_centres: int,
    *,
    is_cosine: bool,
    seed: int,
    max_steps: int = COVER_STEPS,
    progress: Progress = no_progress,
) -> tuple[Matrix, Floats]:
    """At most n_centres anchors or landmarks in the form of X, and each one's share of the rows.

    They are the means of rough clusters of a sample; under the cosine, of its rows' directions.
    """
    rng = np.random.default_rng(seed)
    if X.shape[0] > COVER_ROWS * n_centres:
        X = X[np.sort(rng.permutation(X.shape[0])[: COVER_ROWS * n_centres])]
    metric, points = _points(X, is_cosine)
    if len(points) == 0:
        return X[:1].copy(), np.ones(1)
    with serial_blas():
        groups = _rough_groups(metric, points, n_centres, max_steps, rng, progress)
    sizes = np.bincount(groups)
    weights = ((points.factors if is_cosine else 1) / sizes[groups]).astype(X.dtype)
    mixes = sp.csr_array((weights, (groups, points.rows)), shape=(len(sizes), X.shape[0]))
    centres = mixes @ points.source
    if metric.is_sparse:
        centres = _widened(centres.sorted_indices(), metric.used, X.shape[1])
    return centres, sizes / len(points)


def _points(X: Matrix, is_cosine: bool, *, may_compress: bool = False) -> tuple[Metric, Points]:
    """Dense rows that are mostly zero are faster as sparse ones, if they need no centring."""
    moments = moments_of(X)
    metric = Metric.of(X, is_cosine=is_cosine, moments=moments)
    if may_compress and moments.density < SPARSE_BELOW and moments.mean_square < 4 * moments.spread:
        metric = replace(metric, is_sparse=True)
    points = metric.points(X)
    return metric, points[points.factors > 0]


def _rough_groups(
    metric: Metric,
    points: Points,
    k: int,
    max_iter: int,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> Indices:
    """Labels from 0 with no gaps, by k-means on the leading principal components."""
    if points.width > PROJECTION_WIDTH:
        projection = PrincipalAxes.of(
            points, metric.gain, rng, PROJECTION_WIDTH, dtype=points.values.dtype
        )
        points = Points.of(projection.project(points))
    labels = run_lloyd(points, k, max_iter, rng, progress).labels
    return np.unique(labels, return_inverse=True)[1]


def _compressed(centres: Floats, used: Indices | None) -> Floats:
    """In the columns of `SparsePacking`. What lies in no used column only adds a length."""
    if used is None:
        return centres
    others = np.linalg.norm(np.delete(centres, used, axis=1), axis=1)
    return np.column_stack([centres[:, used], others])


def _widened(centres: Matrix, used: Indices | None, n_features: int) -> Matrix:
    """Back in X's columns. Nothing is allocated by feature, as hashed ones may be billions."""
    if used is None:
        return centres
    centres = centres[:, : len(used)]
    arrays = centres.data, used[centres.indices], centres.indptr
    return sp.csr_array(arrays, shape=(centres.shape[0], n_features))
