"""The nearest label, in coordinates that follow the graph."""

import numpy as np
from scipy.spatial import KDTree

from sslcore._base.blocks import row_blocks
from sslcore._base.types import Floats, Indices, Matrix
from sslcore.manifold.eigenvectors import laplacian_eigenvectors
from sslcore.manifold.unfolding import unfold


def in_eigenmap(count: int, W: Matrix, _: Indices, codes: Indices) -> Floats:
    return closeness(laplacian_eigenvectors(W, count).vectors, codes)


def in_unfolding(count: int, lengths: Matrix, W: Matrix, nodes: Indices, codes: Indices) -> Floats:
    return closeness(unfold(W, lengths[nodes][:, nodes], count), codes)


def closeness(Z: Floats, codes: Indices) -> Floats:
    """Less each pool row's distance from the nearest label of each class."""
    pool, scores = np.flatnonzero(codes < 0), np.zeros((len(Z), codes.max() + 1))
    for label in range(scores.shape[1]):
        tree = KDTree(Z[codes == label])
        for block in row_blocks(len(pool), tree.n * tree.m / 16):
            scores[pool[block], label] = -tree.query(Z[pool[block]])[0]
    return scores
