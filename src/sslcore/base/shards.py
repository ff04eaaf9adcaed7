"""Data that is read one block of rows at a time, wherever it is stored.

A solver that is written against `Shards` works on an array, a memory map or a cluster: it sends a
model to the blocks, and gets back sums of the model's size.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore.base.threads import in_threads
from sslcore.base.types import Indices, Matrix

T = TypeVar("T")
Marks: TypeAlias = NDArray[np.int32]  # one integer per row, whose meaning the solver defines
Step: TypeAlias = Callable[[Matrix], Matrix]  # transforms each row independently of the others
Sums: TypeAlias = tuple[Any, ...]
Columns: TypeAlias = tuple[Any, ...]  # arrays that have the same rows

SKIPPED = -2  # the mark of a row that a pass does not read
# A thread sums a run of consecutive blocks. Runs grow by one block for each FEWEST_RUNS blocks.
FEWEST_RUNS, LONGEST_RUN = 32, 8


_thread_local = threading.local()


def scratch(n_rows: int, width: int) -> NDArray[np.float32]:
    """A per-thread buffer of shape (n_rows, width), valid until the thread's next block.

    It is reused because fresh pages cost as much as filling them, and threads would wait for each
    other in the operating system's page faults.
    """
    if len(getattr(_thread_local, "buffer", ())) < n_rows * width:
        _thread_local.buffer = np.empty(n_rows * width, np.float32)
    return _thread_local.buffer[: n_rows * width].reshape(n_rows, width)


class Shards(ABC):
    """A matrix in blocks of rows, with lazy transforms and map-reduce over the blocks.

    Functions passed in must be picklable and free of side effects: a cluster may run them twice.
    """

    shape: tuple[int, int]  # of X, before any step
    n_processes = 1

    @abstractmethod
    def marked(self, marks: Marks) -> Self:
        """The same rows with these marks, of shape (n_rows,). Passes omit the SKIPPED rows."""

    @abstractmethod
    def then(self, step: Step) -> Self:
        """The same rows with one more transform, which is recomputed in each pass."""

    @abstractmethod
    def kept(self, share: float) -> Self:
        """The same rows with the transforms' results cached, for at most this share of rows."""

    @abstractmethod
    def sum(self, work: Callable[[Matrix, Marks], Sums]) -> Sums:
        """The termwise sum of work(rows, marks) over the blocks, added in a fixed order."""

    @abstractmethod
    def gather(self, work: Callable[[Matrix], T]) -> list[T]:
        """The list of work(rows) for each block that has a row to read."""

    @abstractmethod
    def map_rows(self, work: Callable[[Matrix], Columns], like: Columns) -> Columns:
        """The arrays that `work` makes of each block, with a row for every row of the data.

        `like` is a result with no rows. On a cluster the arrays are lazy, and stay on the workers.
        """

    def only(self, rows: Indices) -> Self:
        """The same shards with every row skipped except those at these indices."""
        marks = np.full(self.shape[0], SKIPPED, dtype=np.int32)
        marks[rows] = 0
        return self.marked(marks)

    def take(self, rows: Indices) -> Matrix:
        """The rows at these sorted indices, as one matrix."""
        blocks = self.only(rows).gather(_identity)
        return sp.vstack(blocks, format="csr") if sp.issparse(blocks[0]) else np.vstack(blocks)


@dataclass(frozen=True)
class Block:
    """The rows `span` of X with their marks. `source` is all of X, or just these rows."""

    source: Matrix
    span: slice
    marks: Marks
    steps: tuple[Step, ...] = ()

    def read(self) -> tuple[Matrix, Marks]:
        """The transformed rows that are not skipped, and their marks."""
        is_whole = self.source.shape[0] == len(self.marks)  # a slice would copy sparse rows
        rows, marks = self.source if is_whole else self.source[self.span], self.marks
        if not (is_read := marks != SKIPPED).all():
            rows, marks = rows[is_read], marks[is_read]
        return reduce(lambda rows, step: step(rows), self.steps, rows), marks

    def stored(self) -> "Block":
        """A block that holds all its rows already transformed."""
        rows, _ = replace(self, marks=np.zeros_like(self.marks)).read()
        is_scratch = getattr(rows, "base", None) is getattr(_thread_local, "buffer", ())
        return Block(rows.copy() if is_scratch else rows, self.span, self.marks)


class Blocks(Shards):
    """Shards that lie in one process, whose threads share the blocks."""

    def __init__(self, blocks: list[Block], shape: tuple[int, int]) -> None:
        self.blocks, self.shape = blocks, shape

    @classmethod
    def of(cls, X: Matrix, block_rows: int) -> Self:
        """Cut X, of shape (n_rows, n_features), into blocks of block_rows rows."""
        spans = [slice(start, start + block_rows) for start in range(0, X.shape[0], block_rows)]
        marks = np.zeros(X.shape[0], dtype=np.int32)
        return cls([Block(X, span, marks[span]) for span in spans], X.shape)

    def __sizeof__(self) -> int:
        """The data's approximate size, which tells a scheduler to move the work to the data."""
        sources = {id(block.source): block.source for block in self.blocks}.values()
        return sum(2 * X.data.nbytes if sp.issparse(X) else X.nbytes for X in sources)

    def marked(self, marks: Marks) -> Self:
        return type(self)([replace(b, marks=marks[b.span]) for b in self.blocks], self.shape)

    def then(self, step: Step) -> Self:
        return type(self)([replace(b, steps=(*b.steps, step)) for b in self.blocks], self.shape)

    def kept(self, share: float) -> Self:
        ends = np.cumsum([len(block.marks) for block in self.blocks])
        count = np.count_nonzero(ends <= share * self.shape[0])
        stored = in_threads(Block.stored, self.blocks[:count])
        return type(self)([*stored, *self.blocks[count:]], self.shape)

    def sum(self, work: Callable[[Matrix, Marks], Sums]) -> Sums:
        """Sum over the blocks. Each thread adds up a run of blocks while the terms are cached."""
        live = self._live()
        size = min(1 + len(live) // FEWEST_RUNS, LONGEST_RUN)
        runs = [live[first : first + size] for first in range(0, len(live), size)]
        return total(in_threads(lambda run: total(work(*block.read()) for block in run), runs))

    def gather(self, work: Callable[[Matrix], T]) -> list[T]:
        return list(in_threads(lambda block: work(block.read()[0]), self._live()))

    def map_rows(self, work: Callable[[Matrix], Columns], like: Columns) -> Columns:
        whole = tuple(np.empty((self.shape[0], *part.shape[1:]), part.dtype) for part in like)

        def fill(block: Block) -> None:
            for array, part in zip(whole, work(block.read()[0]), strict=True):
                array[block.span] = part

        list(in_threads(fill, self.blocks))
        return whole

    def _live(self) -> list[Block]:
        """The blocks that have at least one row that is not skipped."""
        return [block for block in self.blocks if block.marks.max() > SKIPPED]


def total(terms: Iterable[Sums]) -> Sums:
    """The termwise sum of tuples. The empty tuple acts as zero."""
    return reduce(lambda a, b: tuple(map(np.add, a, b)) if a and b else a or b, terms, ())


def _identity(rows: Matrix) -> Matrix:
    return rows
