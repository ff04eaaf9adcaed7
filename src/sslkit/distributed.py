"""Dask arrays as shards: each chunk becomes `Blocks` on the worker that holds it.

Everything is a task and nothing is scattered, so the scheduler can rebuild what a lost worker held.
"""

from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp

from sslcore._base.shards import Blocks, Marks, Shards, Step, Sums, total
from sslcore._base.types import Matrix

T = TypeVar("T")
FAN_IN = 8
# A model is sent as a task's argument, on purpose, however large it is.
QUIET = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


def by_rows(X: Any) -> Any:
    """The same array, in chunks of whole rows whose numbers are known."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, got a Dask array of shape {X.shape}.")
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    if 0 in X.shape:
        raise ValueError(f"X has no rows or no columns: its shape is {X.shape}.")
    return X.rechunk({1: -1})


def map_rows(X: Any, work: Callable[[Matrix], Any], like: Any) -> Any:
    """A lazy array of what work makes of each chunk. `like` is an empty result."""
    chunks = (X.chunks[0], *((size,) for size in like.shape[1:]))
    dropped = [1] if like.ndim == 1 else []
    return da.map_blocks(
        _on_chunk, X, _sent(work), like, chunks=chunks, drop_axis=dropped, meta=like
    )


class Chunks(Shards):
    def __init__(self, parts: Iterable[Any], spans: list[slice], shape: tuple[int, int]) -> None:
        with dask.config.set(QUIET):
            self.parts = dask.persist(*parts, optimize_graph=False)
        self.spans, self.shape, self.n_processes = spans, shape, _n_workers()

    @classmethod
    def of(cls, X: Any, split: Callable[[Matrix], Blocks]) -> Self:
        ends = np.cumsum(X.chunks[0]).tolist()
        spans = [slice(end - size, end) for size, end in zip(X.chunks[0], ends, strict=True)]
        parts = [dask.delayed(_split)(split, chunk) for chunk in X.to_delayed()[:, 0]]
        return cls(parts, spans, X.shape)

    def marked(self, marks: Marks) -> Self:
        return self._with(Blocks.marked, ((marks[span],) for span in self.spans))

    def then(self, step: Step) -> Self:
        return self._with(Blocks.then, [(_sent(step),)] * len(self.parts))

    def kept(self, share: float) -> Self:
        return self._with(Blocks.kept, [(share,)] * len(self.parts))

    def sum(self, work: Callable[[Matrix, Marks], Sums]) -> Sums:
        terms = self._each(Blocks.sum, work)
        while len(terms) > FAN_IN:
            terms = [
                dask.delayed(total)(terms[i : i + FAN_IN]) for i in range(0, len(terms), FAN_IN)
            ]
        return total(_computed(terms))

    def gather(self, work: Callable[[Matrix], T]) -> list[T]:
        return [result for part in _computed(self._each(Blocks.gather, work)) for result in part]

    def _each(self, method: Callable[..., Any], work: Callable[..., Any]) -> list[Any]:
        sent = _sent(work)
        return [dask.delayed(method)(part, sent) for part in self.parts]

    def _with(self, method: Callable[..., Blocks], arguments: Iterable[tuple[Any, ...]]) -> Self:
        pairs = zip(self.parts, arguments, strict=True)
        parts = [dask.delayed(method)(part, *own) for part, own in pairs]
        return type(self)(parts, self.spans, self.shape)


def _sent(value: Any) -> Any:
    """One task that the others share, so that it reaches each worker once."""
    return dask.delayed(value, traverse=False)


def _computed(tasks: list[Any]) -> tuple[Any, ...]:
    with dask.config.set(QUIET):
        return dask.compute(*tasks, optimize_graph=False)


def _n_workers() -> int:
    client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
    return max(len(client.nthreads()), 1) if hasattr(client, "nthreads") else 1


def _rows_of(chunk: Any) -> Matrix:
    return sp.csr_array(chunk.tocsr()) if hasattr(chunk, "tocsr") else chunk


def _split(split: Callable[[Matrix], Blocks], chunk: Any) -> Blocks:
    return split(_rows_of(chunk))


def _on_chunk(chunk: Any, work: Callable[[Matrix], Any], like: Any) -> Any:
    return work(_rows_of(chunk)) if chunk.shape[0] else like
