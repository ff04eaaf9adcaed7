"""Groups of novel rows, each of which may be a class that nobody has named."""

import numpy as np
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.spatial.distance import pdist

from sslcore.algebra.kernels.functions import square_distances
from sslcore.base.types import Floats, Indices
from sslcore.geometry.decomposition.pca import Projected

NOVEL = 0.5
MAX_CLUSTERED = 2000  # Further rows join the nearest group.
LEAST_ROWS, LEAST_GAP = 5, 0.01


def novel_groups(Z: Projected, novelty: Floats, most: int) -> list[Indices]:
    """At most so many groups of the rows that are likely novel, the largest first.

    Z has the shape (n_rows, n_components). Each group lists its rows from its centre outward.
    """
    rows = np.flatnonzero(novelty >= NOVEL)
    if len(rows) < 2:
        return [rows][: len(rows)]
    sample = Z[rows[:: -(-len(rows) // MAX_CLUSTERED)]].astype(np.float64)
    tree, counts = ward(pdist(sample)), min(most, len(sample) // LEAST_ROWS) or 1
    # Even one Gaussian cloud loses scatter as it is split. So the count is chosen by how much more
    # the rows lose than such a cloud does (Tibshirani, Walther and Hastie 2001).
    lengths = np.linalg.svdvals(sample - sample.mean(axis=0))
    cloud = np.random.default_rng(0).normal(size=(len(sample), len(lengths))) * lengths
    gaps = (_log_scatters(ward(pdist(cloud))) - _log_scatters(tree))[:counts]
    noise = LEAST_GAP + 2 * (len(sample) * _dimension(lengths)) ** -0.5
    count = 1 + int(np.argmax(gaps >= 0.9 * gaps.max())) if gaps.max() > 2 * noise else 1
    members = cut_tree(tree, count)[:, 0]
    centres = np.array([sample[members == group].mean(axis=0) for group in range(count)])
    squares = square_distances(centres, Z[rows].astype(np.float64))
    nearest, order = squares.argmin(axis=0), np.argsort(squares.min(axis=0), kind="stable")
    groups = [rows[order[nearest[order] == group]] for group in range(count)]
    return sorted(filter(len, groups), key=len, reverse=True)


def _log_scatters(tree: Floats) -> Floats:
    """The log of the share of the scatter that is left within 1, 2, ... clusters of Ward's tree."""
    left = np.cumsum(np.square(tree[:, 2]))[::-1] + 1e-300
    return np.log(left / left[0])


def _dimension(lengths: Floats) -> float:
    """The effective number of axes of a cloud with these singular values."""
    return float(np.sum(lengths**2) ** 2 / np.sum(lengths**4)) if lengths.any() else 1.0
