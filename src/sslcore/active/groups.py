"""Groups of novel rows, each of which may be a class that nobody has named."""

import numpy as np
from scipy.cluster.hierarchy import cut_tree, ward

from sslcore._base.types import Floats, Indices
from sslcore.decomposition.pca import Projected
from sslcore.kernels.functions import square_distances

NOVEL = 0.5
MAX_CLUSTERED = 2000  # Further rows join the nearest group.
SPLIT_GAIN = 0.04  # A split must remove this share of the novel rows' scatter.


def novel_groups(Z: Projected, novelty: Floats, most: int) -> list[Indices]:
    """At most so many groups of the rows that are likely novel, the largest first.

    Z has the shape (n_rows, n_components). Each group lists its rows from its centre outward.
    """
    rows = np.flatnonzero(novelty >= NOVEL)
    if len(rows) < 2:
        return [rows][: len(rows)]
    some = Z[rows[:: -(-len(rows) // MAX_CLUSTERED)]].astype(np.float64)
    tree = ward(some)
    gains = np.square(tree[::-1, 2]) / 2  # Each merge adds this much scatter.
    # The first halving of one Gaussian cloud gains up to 2 / π of its variance along one axis, so a
    # split must also beat that for the scatter that is left.
    left = gains.sum() - np.cumsum(gains)
    per_axis = left / np.arange(1, len(gains) + 1) / max(_dimension(some), 1)
    is_worth = (gains > SPLIT_GAIN / most * gains.sum()) & (gains > 2.5 * per_axis)
    count = 1 + np.flatnonzero(np.append(True, is_worth[: most - 1]))[-1]
    members = cut_tree(tree, count)[:, 0]
    centres = np.array([some[members == group].mean(axis=0) for group in range(count)])
    squares = square_distances(centres, Z[rows].astype(np.float64))
    nearest, order = squares.argmin(axis=0), np.argsort(squares.min(axis=0), kind="stable")
    groups = [rows[order[nearest[order] == group]] for group in range(count)]
    return sorted(filter(len, groups), key=len, reverse=True)


def _dimension(Z: Floats) -> float:
    """The effective number of axes along which neighbouring rows differ."""
    squares = square_distances(Z, Z)
    np.fill_diagonal(squares, np.inf)
    values = np.linalg.svd(Z - Z[squares.argmin(axis=1)], compute_uv=False) ** 2
    return float(values.sum() ** 2 / (values @ values)) if values.any() else 1.0
