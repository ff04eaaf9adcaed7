"""Passes over a matrix in bounded memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray

from sslcore._base.types import Floats, Matrix

BLOCK_VALUES = 1 << 23
CACHE_LINE = 64


def row_blocks(n_rows: int, values_per_row: float) -> Iterator[slice]:
    """Slices of rows that hold about BLOCK_VALUES values each."""
    step = max(1, int(BLOCK_VALUES / max(values_per_row, 1)))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def aligned_zeros(n_rows: int, width: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """A table that starts on a cache line, so that no vector in it lies on two."""
    n_bytes = n_rows * width * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % CACHE_LINE :][:n_bytes].view(dtype).reshape(n_rows, width)


def stored_per_row(X: Matrix) -> float:
    return X.nnz / X.shape[0] if sp.issparse(X) else X.shape[1]


def times(X: Matrix, weights: Floats) -> Floats:
    """X @ weights in float64, with no float64 copy of the whole of X."""
    return np.concatenate([X[rows] @ weights for rows in row_blocks(X.shape[0], stored_per_row(X))])


def contrast(weights: Floats, X: Matrix) -> Floats:
    """weights @ X in float64, for weights whose rows sum to 0, so that an offset in X drops out."""
    total = np.zeros((len(weights), X.shape[1]))
    for rows in row_blocks(X.shape[0], stored_per_row(X)):
        total += weights[:, rows] @ (X[rows] if sp.issparse(X) else X[rows] - X[0])
    return total


def unit_rows(features: NDArray[Any]) -> NDArray[Any]:
    """The rows of a dense array, scaled to length 1. A row of zeros stays as it is."""
    largest = np.abs(features).max(axis=1, keepdims=True, initial=0)
    features = features / np.where(largest > 0, largest, 1)
    return features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1)
