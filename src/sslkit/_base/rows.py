"""The user's rows, wherever they are: in memory, in a memory map, in a file, or on Dask.

A row is always known by its position in the X that the user gave.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import length_hint
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from sslcore.base.blocks import stored_per_row
from sslcore.base.shards import Blocks, Shards
from sslcore.base.types import Indices, Mask
from sslkit._base.validation import check_sparse, collected, is_dask

BLOCK_ROWS, BLOCK_CELLS = 1 << 15, 1 << 22


class RowSource(ABC):
    """Rows that are read only when they are needed, such as those of a file or a database.

    Subclass it, and pass an instance as X to a default estimator or to `suggest`. Very many rows
    are then never all in memory. Several threads may read at once.

    Examples
    --------
    >>> import numpy as np
    >>> class Squares(RowSource):
    ...     shape = 1000, 1
    ...     def __getitem__(self, rows):
    ...         return np.arange(1000.0)[rows, None] ** 2
    >>> Squares()[2:4].tolist()
    [[4.0], [9.0]]
    """

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The number of rows, and about how many cells each has."""

    @abstractmethod
    def __getitem__(self, rows: slice | Indices) -> Any:
        """Read the rows in a slice, or at ascending positions, as a DataFrame or a matrix."""


class Rows(ABC):
    """All that the default asks of its rows."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The number of rows, and about how many cells of X each stores."""

    @abstractmethod
    def shards(self) -> Shards:
        """The rows as blocks, each of which is a `Batch`."""

    @abstractmethod
    def select(self, is_kept: Callable[["Batch"], Mask]) -> "Batch":
        """Fetch the rows that are kept, by a function that does not read X."""

    @abstractmethod
    def without_X(self) -> Self:
        """The same rows, for a pass that needs only their positions and labels."""

    def take(self, positions: Indices) -> "Batch":
        """Fetch the rows at these ascending positions."""
        return self.select(partial(_are_among, positions))


@dataclass(frozen=True)
class Batch(Rows):
    """Rows that this process can read, which are the user's rows `span`.

    They carry a `y` and `weights` only if those came from Dask with them.
    """

    X: Any
    span: range | Indices
    y: Any = None
    weights: Any = None

    @property
    def positions(self) -> Indices:
        span = self.span
        return np.arange(span.start, span.stop) if isinstance(span, range) else span

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.span), 1 if self.X is None else size_of(self.X)[1]

    @property
    def nbytes(self) -> int:
        """A rough size, by which a cluster's scheduler plans."""
        return 8 * self.shape[0] * self.shape[1]

    def __getitem__(self, rows: slice | Indices) -> Self:
        X, y, weights = (rows_of(part, rows) for part in (self.X, self.y, self.weights))
        span: Any = self.span
        is_offset = isinstance(span, range) and not isinstance(rows, slice)
        return type(self)(X, span.start + rows if is_offset else span[rows], y, weights)

    def shards(self) -> Shards:
        return Blocks.of(self, int(np.clip(BLOCK_CELLS // self.shape[1], 64, BLOCK_ROWS)))

    def select(self, is_kept: Callable[["Batch"], Mask]) -> "Batch":
        kept = self.without_X().shards().gather(lambda batch: batch.positions[is_kept(batch)])
        return self[np.concatenate(kept)]

    def take(self, positions: Indices) -> "Batch":
        return self[positions]

    def without_X(self) -> Self:
        return replace(self, X=None)


def _are_among(positions: Indices, batch: Batch) -> Mask:
    return np.isin(batch.positions, positions)


def rows_from(X: Any, *, is_counted: bool = True) -> Rows:
    """Wrap the user's X. Counting the rows of a Dask DataFrame takes a pass over it."""
    if is_dask(X):
        from sslkit._base.dask_rows import DaskRows

        return DaskRows.of(X).counted() if is_counted else DaskRows.of(X)
    check_sparse(X, "X")
    return Batch(X.tocsr() if sp.issparse(X) else X, range(size_of(X)[0]))


def sized(X: Any) -> Any:
    """X in a form that `size_of` and `rows_of` know, or as it is for the encoder to refuse."""
    X = collected(X)
    is_known = any(hasattr(X, name) for name in ("shape", "columns", "to_pylist"))
    return np.asarray(X) if hasattr(X, "__array__") and not is_known else X


def loaded(X: Any) -> Any:
    """X, read whole if it is a `RowSource`."""
    return X[:] if isinstance(X, RowSource) else X


def size_of(X: Any) -> tuple[int, int]:
    """X's number of rows and about how many cells each stores, or no rows if that is not known."""
    if isinstance(X, list | tuple):
        is_nested = X and isinstance(X[0], list | tuple | np.ndarray)
        return len(X), max(length_hint(X[0]), 1) if is_nested else 1
    shape: Any = getattr(X, "shape", None) or (len(X) if hasattr(X, "to_pylist") else 0,)
    if sp.issparse(X) and shape[0]:
        return shape[0], 1 + int(stored_per_row(X))
    return shape[0], max(shape[1], 1) if len(shape) > 1 else 1


def rows_of(X: Any, rows: slice | Indices) -> Any:
    """These rows of a frame, a series, an array or a list, in a container of the same kind."""
    if X is None:
        return None
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    if hasattr(X, "to_pylist") and not isinstance(rows, slice):
        return X.take(rows)
    wrapped = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    return X[rows] if wrapped is X else wrapped[rows].to_native()
