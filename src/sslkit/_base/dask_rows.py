"""Rows on Dask, as partitions that the workers read and do not keep."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import dask
import numpy as np
import pandas as pd
import scipy.sparse as sp

from sslcore.base.shards import Shards
from sslcore.base.types import Mask
from sslkit._base.distributed import Chunks, as_task, by_rows, chunk_rows, compute
from sslkit._base.markers import as_array
from sslkit._base.rows import Batch, Rows, rows_of, size_of
from sslkit._base.validation import is_dask

# Steps of a frame's expression that may give its rows, or its ties, a new order in each pass.
SHUFFLES = {"SortValues", "SetIndex", "RearrangeByColumn", "Merge", "DropDuplicates"}


@dataclass(frozen=True)
class DaskRows(Rows):
    """X, y and `weights` each list a task for every partition, or None for every one.

    `sizes` are the partitions' numbers of rows. A DataFrame's are NaN until they are counted.
    """

    X: list[Any]
    y: list[Any]
    weights: list[Any]
    sizes: list[Any]
    width: int

    @classmethod
    def of(cls, X: Any) -> Self:
        parts, sizes = _partitions(X)
        nothing = [None] * len(parts)
        return cls(parts, nothing, nothing, sizes, X.shape[1] if X.ndim == 2 else 1)

    def with_labels(self, y: Any, weights: Any) -> Self:
        """The counted rows with a y and weights, in memory or lazy, which are cut where X is."""
        y, weights = _cut(y, "y", self.sizes), _cut(weights, "sample_weight", self.sizes)
        return replace(self, y=y, weights=weights)

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.sizes), self.width

    def counted(self) -> Self:
        """The same rows with known sizes, which may take a pass over them."""
        return replace(self, sizes=_counted(self.X, self.sizes))

    def without_X(self) -> Self:
        return replace(self, X=[None] * len(self.X))

    def shards(self) -> Shards:
        starts = np.nan_to_num(np.cumsum([0, *self.sizes[:-1]])).astype(int).tolist()
        columns = zip(self.X, self.y, self.weights, starts, self.sizes, strict=True)
        parts = [dask.delayed(_shards_of)(*partition) for partition in columns]
        return Chunks(parts, self.sizes, self.shape, [None] * len(parts))

    def select(self, is_kept: Callable[[Batch], Mask]) -> Batch:
        pieces = self.shards().gather(partial(_kept, is_kept))
        if not (pieces := [piece for piece in pieces if piece.shape[0]]):
            raise ValueError("X has no rows.")
        return Batch(
            X=_joined([piece.X for piece in pieces]),
            span=_joined([piece.positions for piece in pieces]),
            y=_joined([piece.y for piece in pieces]),
            weights=_joined([piece.weights for piece in pieces]),
        )


def aligned(X: Any, y: Any, weights: Any, name: str, in_one_pass: bool) -> tuple[Any, Any]:
    """Put y, which is called `name`, and its weights in the order of a Dask frame's rows."""
    if not hasattr(X, "index"):
        return y, weights
    is_plain = not (is_dask(weights) or _is_pandas(weights))
    if _is_pandas(y) and is_plain and np.shape(weights) == (len(y),):
        weights = pd.Series(weights, y.index)
    index = X.index.compute() if _is_pandas(y) or _is_pandas(weights) else None
    y, weights = _in_order(X, index, y, name), _in_order(X, index, weights, "sample_weight")
    if y is not None and not in_one_pass and SHUFFLES & _reorderings(X):
        raise ValueError(
            f"Dask shuffles this frame anew for X and for {name}, so their rows may not pair. Call "
            f"persist() on the frame that holds both, and then take X and {name} from it."
        )
    return y, weights


def _in_order(X: Any, index: Any, column: Any, name: str) -> Any:
    """Pair a column with X by X's `index` if that can tell, and else by position if that can."""
    if column is None or (_is_pandas(column) and index.equals(column.index)):
        return column
    is_out_of_order = _reorderings(X) != _reorderings(column)
    if _is_pandas(column) and len(index) == len(column) and index.isin(column.index).all():
        if index.is_unique:  # It is not if each partition counts its own rows.
            return X.map_partitions(lambda part: column.loc[part.index], meta=column.iloc[:0])
        is_out_of_order |= not column.index.is_unique
    if is_out_of_order:
        raise ValueError(
            f"Dask has sorted or shuffled the rows of X or of {name}, so they cannot be paired by "
            f"position. Put {name} into the frame before that, and pass its column; or pass it in "
            "pandas, under X's index, which must have no repeats."
        )
    return column


def _reorderings(collection: Any) -> set[str]:
    """The kinds of step by which Dask has changed the order of a frame's rows."""
    steps = collection.expr.walk() if is_dask(collection) and hasattr(collection, "index") else ()
    return {
        kind
        for step in steps
        if (kind := type(step).__name__) in {*SHUFFLES, "Sample"}
        or (kind == "FromPandas" and step.frame is not step.operand("frame"))  # It was sorted.
    }


def _is_pandas(column: Any) -> bool:
    return hasattr(column, "iloc") and not is_dask(column)


def _partitions(collection: Any) -> tuple[list[Any], list[Any]]:
    """The task and the size of each run of rows.

    The graph is not optimised. Columns of one DataFrame then share its tasks, and have its rows in
    one order even after a shuffle.
    """
    if not hasattr(collection, "chunks"):
        parts = collection.to_delayed(optimize_graph=False)
        return parts, [np.nan] * len(parts)
    array = collection if collection.ndim == 1 else by_rows(collection)
    return array.to_delayed(optimize_graph=False).ravel().tolist(), list(array.chunks[0])


def _counted(parts: list[Any], sizes: list[Any]) -> list[int]:
    if not np.isnan(sizes).any():
        return sizes
    return [n_rows for n_rows, _ in compute([dask.delayed(size_of)(part) for part in parts])]


def _cut(column: Any, name: str, sizes: list[int]) -> list[Any]:
    """Tasks that give the column's values as arrays of these sizes."""
    if column is None:
        return [None] * len(sizes)
    parts, lengths = _partitions(column) if is_dask(column) else ([], [len(column)])
    if sum(lengths := _counted(parts, lengths)) != sum(sizes):
        raise ValueError(
            f"X has {sum(sizes):,} rows, but {name} has {sum(lengths):,}. It needs an entry for "
            "every labeled and unlabeled row of X."
        )
    spans, edges = pairwise(np.cumsum([0, *sizes]).tolist()), np.cumsum([0, *lengths])
    if not parts:
        return [as_task(as_array(rows_of(column, slice(*span)))) for span in spans]

    def between(start: int, stop: int) -> Any:
        first = min(int(np.searchsorted(edges, start, "right")) - 1, len(parts) - 1)
        overlapping = parts[first : max(int(np.searchsorted(edges, stop)), first + 1)]
        return dask.delayed(_between)(overlapping, start - edges[first], stop - edges[first])

    return [between(*span) for span in spans]


def _between(parts: list[Any], start: int, stop: int) -> Any:
    return np.concatenate([as_array(part) for part in parts])[start:stop]


def _shards_of(X: Any, y: Any, weights: Any, start: int, size: Any) -> Shards:
    X = chunk_rows(X)
    n_rows = size if X is None else X.shape[0]
    return Batch(X, range(start, start + n_rows), y, weights).shards()


def _kept(is_kept: Callable[[Batch], Mask], rows: Batch) -> Batch:
    return rows[np.flatnonzero(is_kept(rows))]


def _joined(pieces: list[Any]) -> Any:
    if (first := pieces[0]) is None:
        return None
    if hasattr(first, "iloc"):
        return pd.concat(pieces)
    if sp.issparse(first):
        return sp.vstack(pieces, format="csr")
    return (np.ma if any(map(np.ma.isMaskedArray, pieces)) else np).concatenate(pieces)
