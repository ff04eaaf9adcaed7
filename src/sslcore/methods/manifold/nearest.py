"""Nearest-label classification in an embedding of the graph. Both scorers suit `per_component`."""

import numpy as np
from scipy.spatial import KDTree

from sslcore.base.blocks import row_blocks
from sslcore.base.types import Floats, Indices, Matrix
from sslcore.methods.manifold.eigenvectors import laplacian_eigenvectors
from sslcore.methods.manifold.unfolding import unfold


def in_eigenmap(count: int, W: Matrix, _: Indices, codes: Indices) -> Floats:
    """Score the nodes by their nearest labels in `count` Laplacian eigenvectors."""
    return _nearest_label_scores(laplacian_eigenvectors(W, count), codes)


def in_unfolding(count: int, lengths: Matrix, W: Matrix, nodes: Indices, codes: Indices) -> Floats:
    """Score the nodes by their nearest labels after maximum variance unfolding.

    `lengths`, (n_rows, n_rows), holds the link lengths of the whole graph.
    """
    return _nearest_label_scores(unfold(W, lengths[nodes][:, nodes], count), codes)


def _nearest_label_scores(Z: Floats, codes: Indices) -> Floats:
    """Return minus each unlabeled row's distance to the nearest label of each class.

    Z has the shape (n_nodes, n_components), `codes` (n_nodes,), and the result
    (n_nodes, n_classes). Labeled rows get 0.
    """
    pool, scores = np.flatnonzero(codes < 0), np.zeros((len(Z), codes.max() + 1))
    for label in range(scores.shape[1]):
        tree = KDTree(Z[codes == label])
        for block in row_blocks(len(pool), tree.n * tree.m / 16):
            scores[pool[block], label] = -tree.query(Z[pool[block]])[0]
    return scores
