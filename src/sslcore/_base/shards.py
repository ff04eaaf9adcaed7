"""Rows that are only ever seen a block at a time, wherever they lie.

A solver that is written against `Shards` serves an array, a memory map and a cluster alike: it
sends a model out, and gets sums of the model's size back.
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

from sslcore._base.threads import in_threads
from sslcore._base.types import Indices, Matrix

T = TypeVar("T")
Marks: TypeAlias = NDArray[np.int32]  # one for each row; the solver says what they mean
Step: TypeAlias = Callable[[Matrix], Matrix]  # each new row comes from one old row alone
Sums: TypeAlias = tuple[Any, ...]

SKIPPED = -2  # the mark of a row that a pass does not read
FEWEST_RUNS, LONGEST_RUN = 32, 8


_own = threading.local()


def scratch(n_rows: int, width: int) -> NDArray[np.float32]:
    """Room for a step's result, until this thread's next block. Fresh pages would cost as much as
    filling them, and threads would queue for them in the kernel."""
    if len(getattr(_own, "room", ())) < n_rows * width:
        _own.room = np.empty(n_rows * width, np.float32)
    return _own.room[: n_rows * width].reshape(n_rows, width)


class Shards(ABC):
    """Functions must be picklable and have no side effect, as a cluster may run them twice."""

    shape: tuple[int, int]  # of X, before any step
    n_processes = 1

    @abstractmethod
    def marked(self, marks: Marks) -> Self: ...

    @abstractmethod
    def then(self, step: Step) -> Self:
        """The step is taken anew in each pass."""

    @abstractmethod
    def kept(self, share: float) -> Self:
        """With the steps' results stored, for at most this share of the rows."""

    @abstractmethod
    def sum(self, work: Callable[[Matrix, Marks], Sums]) -> Sums:
        """Of the terms that each block gives, in a fixed order."""

    @abstractmethod
    def gather(self, work: Callable[[Matrix], T]) -> list[T]:
        """What each block gives."""

    def only(self, rows: Indices) -> Self:
        marks = np.full(self.shape[0], SKIPPED, dtype=np.int32)
        marks[rows] = 0
        return self.marked(marks)

    def take(self, rows: Indices) -> Matrix:
        """These rows, which are sorted, in one matrix."""
        blocks = self.only(rows).gather(_whole)
        return sp.vstack(blocks, format="csr") if sp.issparse(blocks[0]) else np.vstack(blocks)


@dataclass(frozen=True)
class Block:
    source: Matrix
    span: slice
    marks: Marks
    steps: tuple[Step, ...] = ()

    def read(self) -> tuple[Matrix, Marks]:
        is_whole = self.source.shape[0] == len(self.marks)  # a slice would copy sparse rows
        rows, marks = self.source if is_whole else self.source[self.span], self.marks
        if not (is_read := marks != SKIPPED).all():
            rows, marks = rows[is_read], marks[is_read]
        return reduce(lambda rows, step: step(rows), self.steps, rows), marks

    def stored(self) -> "Block":
        rows, _ = replace(self, marks=np.zeros_like(self.marks)).read()
        is_scratch = hasattr(_own, "room") and getattr(rows, "base", None) is _own.room
        return Block(rows.copy() if is_scratch else rows, self.span, self.marks)


class Blocks(Shards):
    """Those of one process. Its threads share them out."""

    def __init__(self, blocks: list[Block], shape: tuple[int, int]) -> None:
        self.blocks, self.shape = blocks, shape

    @classmethod
    def of(cls, X: Matrix, block_rows: int) -> Self:
        spans = [slice(start, start + block_rows) for start in range(0, X.shape[0], block_rows)]
        marks = np.zeros(X.shape[0], dtype=np.int32)
        return cls([Block(X, span, marks[span]) for span in spans], X.shape)

    def __sizeof__(self) -> int:
        """By which a scheduler knows to send the work to the rows, and not the rows to the work."""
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
        """A thread adds up a run of blocks itself, while their sums are still in its cache."""
        live = self._live()
        size = min(1 + len(live) // FEWEST_RUNS, LONGEST_RUN)
        runs = [live[first : first + size] for first in range(0, len(live), size)]
        return total(in_threads(lambda run: total(work(*block.read()) for block in run), runs))

    def gather(self, work: Callable[[Matrix], T]) -> list[T]:
        return list(in_threads(lambda block: work(block.read()[0]), self._live()))

    def _live(self) -> list[Block]:
        return [block for block in self.blocks if block.marks.max() > SKIPPED]


def total(terms: Iterable[Sums]) -> Sums:
    """The sum of no terms is (), which adds nothing."""
    return reduce(lambda a, b: tuple(map(np.add, a, b)) if a and b else a or b, terms, ())


def _whole(rows: Matrix) -> Matrix:
    return rows
