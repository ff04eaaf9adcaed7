"""k-means on the rows of a matrix: exact, or for landmarks on a sample's PCA projection."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore.base.threads import serial_blas
from sslcore.base.types import Floats, Indices, Matrix, Progress, no_progress
from sslcore.geometry.clustering._lloyd import Lloyd
from sslcore.geometry.clustering.lloyd import iterate, run_lloyd, seed_centres
from sslcore.geometry.decomposition.pca import PrincipalAxes
from sslcore.geometry.neighbors.points import Metric, Points

PROJECTION_WIDTH = 64
COVER_ROWS, COVER_STEPS = 16, 10  # for landmarks: sampled rows per centre, and iterations


def kmeans_labels(X: Matrix, k: int, max_iter: int, seed: int) -> NDArray[np.int32]:
    """Each row's cluster, (n_rows,), by Lloyd's algorithm from at most k seeds of k-means++."""
    state = Lloyd(Metric.of(X, is_cosine=False).points(X), k)
    with serial_blas():
        seed_centres(state, k, np.random.default_rng(seed))
        iterate(state, max_iter)
        state.assign()
    return state.labels


def kmeans_landmarks(
    X: Matrix,
    n_centres: int,
    *,
    is_cosine: bool,
    seed: int,
    max_steps: int = COVER_STEPS,
    progress: Progress = no_progress,
) -> tuple[Matrix, Floats]:
    """At most n_centres landmarks for X, (n_rows, n_features), and each one's share of the rows.

    The landmarks have X's format and the shape (k, n_features), and the shares have the shape (k,).
    They are the means of rough clusters of a sample, whose rows are normalised if `is_cosine`.
    """
    rng = np.random.default_rng(seed)
    if X.shape[0] > COVER_ROWS * n_centres:
        X = X[np.sort(rng.permutation(X.shape[0])[: COVER_ROWS * n_centres])]
    metric = Metric.of(X, is_cosine=is_cosine)
    points = metric.points(X)
    if not len(points := points[points.factors > 0]):  # A row of zeros has no direction.
        return X[:1].copy(), np.ones(1)
    with serial_blas():
        projected, dtype = points, points.values.dtype
        if points.width > PROJECTION_WIDTH:
            axes = PrincipalAxes.fit(points, metric.gain, rng, PROJECTION_WIDTH, dtype=dtype)
            projected = Points.of(axes.project(points))
        labels = run_lloyd(projected, n_centres, max_steps, rng, progress).labels
    groups = np.unique(labels, return_inverse=True)[1]
    sizes = np.bincount(groups)
    weights = ((points.factors if is_cosine else 1) / sizes[groups]).astype(X.dtype)
    averaging = sp.csr_array((weights, (groups, points.rows)), shape=(len(sizes), X.shape[0]))
    centres = averaging @ points.source
    if metric.is_sparse:
        centres = _to_all_columns(centres.sorted_indices(), metric.used, X.shape[1])
    return centres, sizes / len(points)


def _to_all_columns(centres: Matrix, used: Indices | None, n_features: int) -> Matrix:
    """CSR centres mapped back to X's columns, with shape (k, n_features).

    Nothing is allocated per feature, since there may be billions of hashed ones.
    """
    if used is None:
        return centres
    centres = centres[:, : len(used)]
    arrays = centres.data, used[centres.indices], centres.indptr
    return sp.csr_array(arrays, shape=(centres.shape[0], n_features))
