"""Sparse rows whose columns are nearly all unused, as hashed features are."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import scipy.sparse as sp

from sslcore.base.schema import Sizes, floats, indices, require, shares, size, stored
from sslcore.base.types import Floats, Indices, Matrix

MANY = 1 << 15  # Fewer columns cost little, whether they are used or not.


def _check_sorted(positions: Indices, _: Sizes) -> None:
    require((np.diff(positions) > 0).all(), "its columns are out of order")


@stored()
@dataclass(frozen=True)
class UsedColumns:
    """The sorted `positions`, of shape (n_used,), of the columns that matter among `width`."""

    positions: Annotated[Indices, indices("u", "d"), _check_sorted]
    width: Annotated[int, size("d")]

    @classmethod
    def of(cls, X: Matrix) -> Self | None:
        """The columns of X that hold a value, or None if leaving out the others saves little."""
        if not sp.issparse(X) or (width := X.shape[1]) <= MANY:
            return None
        # Counting is quicker than sorting, unless the columns outnumber the values.
        used = np.flatnonzero(np.bincount(X.indices)) if width <= X.nnz else np.unique(X.indices)
        return cls(used.astype(np.intp), width) if 0 < len(used) < width / 2 else None

    def __call__(self, X: Matrix) -> Matrix:
        """Return these columns of X, of shape (n_rows, n_used), at no cost for the unused ones."""
        if not sp.issparse(X) or self.width <= max(MANY, X.nnz):
            return X[:, self.positions]
        places = np.searchsorted(self.positions, X.indices)
        is_kept = self.positions.take(places, mode="clip") == X.indices
        starts = np.append(0, np.cumsum(is_kept))[X.indptr].astype(X.indptr.dtype)
        arrays = X.data[is_kept], places[is_kept].astype(X.indices.dtype), starts
        return sp.csr_array(arrays, shape=(X.shape[0], len(self.positions)))


@stored()
@dataclass(frozen=True)
class WideMatrix:
    """A matrix that has the `values`, of shape (n_rows, n_used), in its `columns`, and else 0."""

    values: Annotated[Floats, floats("m u")]
    columns: Annotated[UsedColumns, shares("d u")]

    def toarray(self) -> Floats:
        whole = np.zeros((len(self.values), self.columns.width))
        whole[:, self.columns.positions] = self.values
        return whole


def narrowed(X: Matrix) -> tuple[Matrix, UsedColumns | None]:
    """X without its unused columns if they are many, and which ones are left."""
    return (columns(X), columns) if (columns := UsedColumns.of(X)) else (X, None)


def widened(values: Floats, columns: UsedColumns | None) -> Floats | WideMatrix:
    """The weights `values` of a `narrowed` X, as weights of X itself."""
    return WideMatrix(values, columns) if columns else values
