"""Which rows a label can reach, under a kernel that vanishes with distance."""

import numpy as np

from sslcore._base.types import Mask
from sslcore.kernels._cache import RowCache

LINK = 1e-7  # weaker ties are lost in float32's rounding of the others


def find_unreached(cache: RowCache, labeled: Mask) -> Mask:
    """The rows that no chain of ties in K joins to a labeled row."""

    def neighbours(rows: Mask) -> Mask:
        weights = np.zeros(cache.size)
        weights[: len(rows)] = rows
        return np.abs(cache.dot(weights)[: len(rows)]) > LINK

    if labeled.all():
        return ~labeled
    # Each step takes whole rows of K, so it starts from as few as will do: most often one.
    first = np.arange(len(labeled)) == labeled.argmax()
    reached = labeled | neighbours(first)
    frontier = reached & neighbours(~reached)
    while frontier.any() and not reached.all():
        frontier = neighbours(frontier) & ~reached
        reached |= frontier
    return ~reached
