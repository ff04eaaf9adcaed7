"""Lists of nearest points: as the compiled loops hold them, and as they are handed out."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sslcore._base.types import Indices

Keys: TypeAlias = NDArray[np.int64]  # see lists.pxd

NO_HORIZON = float(np.finfo(np.float32).max)


def empty_lists(n: int, k: int, horizon: ArrayLike = NO_HORIZON) -> Keys:
    """Lists that will take no point beyond a squared distance: one for all, or one each."""
    bits = np.asarray(horizon, dtype=np.float32).view(np.int32).astype(np.int64)
    return np.full((n, k), bits[..., None] << 32 | 0xFFFFFFFF)


@dataclass(frozen=True)
class Neighbors:
    """A row for each query, nearest first. Where too few are in sight: index -1, at infinity."""

    indices: NDArray[np.int32]
    square_distances: NDArray[np.float32]

    @classmethod
    def empty(cls, n: int, k: int) -> Self:
        return cls(np.full((n, k), -1, dtype=np.int32), np.full((n, k), np.inf, dtype=np.float32))

    @classmethod
    def from_keys(cls, keys: Keys) -> Self:
        indices, distances = keys.astype(np.int32), (keys >> 32).astype(np.int32).view(np.float32)
        distances[indices < 0] = np.inf
        return cls(indices, distances)

    def __getitem__(self, queries: Indices) -> Self:
        return type(self)(self.indices[queries], self.square_distances[queries])

    def put(self, queries: Indices, found: Self, names: Indices) -> None:
        """Take the lists of these queries from `found`, whose index j stands for names[j]."""
        self.indices[queries] = np.append(names, -1).astype(np.int32)[found.indices]
        self.square_distances[queries] = found.square_distances
