"""Centres that cover the rows: a few of Lloyd's iterations on a sample."""

import numpy as np
import scipy.sparse as sp

from sslcore._base.types import Matrix, Progress, no_progress
from sslcore.neighbors.index import Index

ROWS_A_CENTRE = 16
N_STEPS = 4


def centres_of(
    X: Matrix, n_centres: int, *, is_cosine: bool, seed: int, progress: Progress = no_progress
) -> Matrix:
    """At most n_centres rows in the form of X. A centre that wins no row is dropped."""
    rng = np.random.default_rng(seed)
    if X.shape[0] > ROWS_A_CENTRE * n_centres:
        X = X[np.sort(rng.permutation(X.shape[0])[: ROWS_A_CENTRE * n_centres])]
    distinct = Index.of(X, is_cosine=is_cosine)
    if len(distinct.points) == 0:
        return X[:1].copy()
    # Under the cosine metric, a centre is the mean of its rows' directions.
    weights = np.zeros(X.shape[0])
    weights[distinct.points.rows] = distinct.points.factors if is_cosine else 1
    weights = weights[distinct.original]
    centres = X[np.sort(rng.permutation(distinct.points.rows)[:n_centres])]
    del distinct
    Index.of(centres, is_cosine=is_cosine).link(1, is_exact=True)  # refuses unresolvable centres
    for step in range(N_STEPS):
        progress(step / N_STEPS)
        nearest = Index.of(centres, is_cosine=is_cosine).query(X, 1).indices[:, 0]
        rows = np.flatnonzero(nearest >= 0)
        _, groups, sizes = np.unique(nearest[rows], return_inverse=True, return_counts=True)
        shares = (weights[rows] / sizes[groups]).astype(X.dtype)
        centres = _mix(sp.csr_array((shares, (groups, rows)), shape=(len(sizes), X.shape[0])), X)
    return centres


def _mix(shares: Matrix, X: Matrix) -> Matrix:
    """shares @ X. Nothing is allocated by feature, as hashed ones may be billions."""
    if not sp.issparse(X):
        return shares @ X
    used, columns = np.unique(X.indices, return_inverse=True)
    mixed = shares @ sp.csr_array((X.data, columns, X.indptr), shape=(X.shape[0], len(used)))
    mixed.sort_indices()
    arrays = mixed.data, used[mixed.indices], mixed.indptr
    return sp.csr_array(arrays, shape=(shares.shape[0], X.shape[1]))
