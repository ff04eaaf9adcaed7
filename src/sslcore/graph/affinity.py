"""From lists of neighbours to weights, with a bandwidth from each row's own neighbours.

A link weighs exp(-SHARPNESS d² / (r r')), where r and r' are the distances of its two ends to their
last neighbours. So a row on the rim of a dense cluster pulls little on it.
"""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore._base.blocks import row_blocks, stored_per_row
from sslcore._base.types import Floats, Indices, Mask, Matrix
from sslcore.neighbors.coarsening import origins_of
from sslcore.neighbors.lists import Neighbors

SHARPNESS = 4.0
ONE_WAY = 0.2  # what a link keeps if only one of its ends lists the other
WEAKEST = 1e-7  # an outlier stays attached
NEGLIGIBLE, FAINTEST = 1e-12, 1e-200
FAR = 9.0  # a new row has no neighbours at this squared distance, in units of the rows' variance
MIN_DECAY = 0.1  # the least gamma d² of an RBF kernel over a typical link
N_SAMPLED = 1000
TINY = 1e-45  # under every positive float32


def radii_of(neighbors: Neighbors) -> Floats:
    seen = np.where(neighbors.indices < 0, 0, neighbors.square_distances)
    return np.sqrt(seen.max(axis=1).astype(np.float64) + TINY)


def affinity_of(neighbors: Neighbors, original: Indices) -> Matrix:
    """The symmetric graph. A row that repeats another is tied to that one alone, by its degree."""
    n, radii = len(original), radii_of(neighbors)
    copies = np.flatnonzero(original != np.arange(n))
    weights = _weights(neighbors, radii, radii)
    weights[copies] = 0
    listed = _as_matrix(weights, neighbors, n)
    W = ONE_WAY * listed.maximum(listed.T) + (1 - ONE_WAY) * listed.minimum(listed.T)
    if len(copies):
        degrees = W.sum(axis=1)[original[copies]]
        ends = np.array([copies, original[copies]], dtype=np.int32)
        ties = sp.csr_array((np.where(degrees > 0, degrees, 1), tuple(ends)), shape=(n, n))
        W = W + (ties + ties.T)
    return W


def interpolation(neighbors: Neighbors, radii: Floats, *, is_exact_at_rows: bool) -> Matrix:
    """Weights of new rows on the indexed ones, which sum to 1, or to 0 for a row far from all.

    Dividing by d², as Shepard does, gives an indexed row all of its own weight.
    """
    weights = _weights(neighbors, radii_of(neighbors), radii)
    if is_exact_at_rows:
        weights /= neighbors.square_distances.astype(np.float64) + TINY
    weights[neighbors.square_distances[:, 0] > FAR] = 0
    totals = weights.sum(axis=1, keepdims=True)
    return _as_matrix(weights / np.where(totals > 0, totals, 1), neighbors, len(radii))


def undirected(W: Matrix) -> Matrix:
    """Any square matrix of weights as a graph: (W + Wᵀ) / 2 over its largest, with no loops.

    A link that is lost in the rounding of both its ends' degrees is no link.
    """
    W = sp.csr_array(W, dtype=np.float64, copy=True)
    W.data[W.indices == origins_of(W)] = 0
    W.data /= W.max() or 1.0
    W = (W + W.T) / 2
    degrees = W.sum(axis=1)
    lesser = np.minimum(degrees[origins_of(W)], degrees[W.indices])
    W.data[W.data < FAINTEST + NEGLIGIBLE * lesser] = 0
    W.eliminate_zeros()
    return W


def scaled_to_unit_max(W: Matrix) -> Matrix:
    """Return a float64 CSR copy of the weights W, of any shape, divided by the largest."""
    W = sp.csr_array(W, dtype=np.float64, copy=True)
    W.data /= W.max() or 1.0
    return W


def restricted_to(W: Matrix, kept: Mask) -> Matrix:
    """Return W, (n_rows, n_rows), with only the links among the rows `kept`, (n_rows,)."""
    if not kept.all():
        W = sp.csr_array(W * kept * kept[:, None])
        W.eliminate_zeros()
    return W


def link_lengths(indices: NDArray[np.int32], distances: Floats, *, is_cosine: bool) -> Matrix:
    """Return each row's Euclidean distances to its neighbours, as CSR of shape (n_rows, n_rows).

    Both arrays have the shape (n_rows, n_neighbors), and the index -1 means no neighbour. A cosine
    distance is converted to the distance between the rows at unit length.
    """
    n, (starts, ranks) = len(indices), np.nonzero(indices >= 0)
    lengths = np.sqrt(2 * distances[starts, ranks]) if is_cosine else distances[starts, ranks]
    return sp.csr_array((lengths, (starts, indices[starts, ranks])), shape=(n, n))


def least_gamma(W: Matrix, X: Matrix) -> float:
    """Return the least gamma at which an RBF kernel can follow the graph, or 0 if any can.

    A kernel much wider than a typical link cannot. W has the shape (n_rows, n_rows), and X
    (n_rows, n_columns).
    """
    square_length = _median_square_length(W, X)
    return MIN_DECAY / square_length if square_length else 0.0


def _median_square_length(W: Matrix, X: Matrix) -> float:
    """The median of ‖x - x'‖² over a sample of the links by weight, but for those of no length."""
    if W.nnz == 0:
        return 0.0
    mass = np.cumsum(W.data)
    some = np.searchsorted(mass, mass[-1] * np.random.default_rng(0).random(N_SAMPLED))
    starts, ends, squares = origins_of(W)[some], W.indices[some], np.empty(N_SAMPLED)
    for block in row_blocks(N_SAMPLED, 8 * stored_per_row(X)):
        gaps = (X[starts[block]] - X[ends[block]]).astype(np.float64)
        squares[block] = (gaps * gaps).sum(axis=1)
    return float(np.median(squares[squares > 0])) if squares.any() else 0.0


def _weights(neighbors: Neighbors, own_radii: Floats, radii: Floats) -> Floats:
    ratios = neighbors.square_distances / (own_radii[:, None] * radii[neighbors.indices])
    return np.where(neighbors.indices < 0, 0, np.maximum(np.exp(-SHARPNESS * ratios), WEAKEST))


def _as_matrix(weights: Floats, neighbors: Neighbors, n_columns: int) -> Matrix:
    kept = weights > 0
    starts = np.append(0, np.cumsum(kept.sum(axis=1))).astype(sp.get_index_dtype(maxval=kept.size))
    arrays = weights[kept], neighbors.indices[kept], starts
    return sp.csr_array(arrays, shape=(len(weights), n_columns)).sorted_indices()
