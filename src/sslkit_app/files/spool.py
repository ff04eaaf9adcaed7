"""A file's table, parsed once into batches that are kept compressed for the passes that follow."""

import pickle
import threading
from bisect import bisect
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sslkit_app.files.arrays import TEXT, Heading, texts_of
from sslkit_app.files.limits import check_cells, check_columns
from sslkit_app.files.source import Source
from sslkit_app.files.table import Cells, Style, Table
from sslkit_app.files.types import Indices

BATCH_CELLS, BATCH_CHARACTERS = 1 << 20, 1 << 25


@dataclass
class Spool:
    """Batches of columns, by any keys, in a `store` that only this process writes.

    `filled` has the keys of the columns of text that are not wholly blank.
    """

    source: Source
    store: IO[bytes]
    rows: list[Indices] = field(default_factory=list)
    filled: set[Hashable] = field(default_factory=set)
    n_rows: int = 0
    n_bytes: int = 0
    _keys: set[Hashable] = field(default_factory=set)
    _offsets: list[int] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.batch = lru_cache(1)(self._read)  # A batch is read to be predicted, and to be written.

    def add(
        self, columns: Mapping[Any, Any], rows: Any, original: Mapping[str, Any] | None = None
    ) -> None:
        """Keep a batch of Arrow arrays, whose rows have these numbers."""
        self._keys.update(columns)
        self.n_rows += len(rows)
        check_columns(self.source.name, len(self._keys))
        check_cells(self.source.name, self.source.size, self.n_rows * len(self._keys))
        for key, column in columns.items():
            self.n_bytes += column.nbytes
            if key not in self.filled and column.type == TEXT and _has_text(column):
                self.filled.add(key)
        # Buffer by buffer, since one large copy would cost more in fresh pages than in work.
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps((columns, original or {}), 5, buffer_callback=buffers.append)
        packed = [(pa.compress(data, "lz4", asbytes=True), len(data.raw())) for data in buffers]
        self._offsets.append(self.store.seek(0, 2))
        pickle.dump((outline, packed), self.store)
        self.rows.append(np.asarray(rows, np.intp))
        self.source.show_progress()

    def _read(self, number: int) -> tuple[dict[Hashable, Any], dict[str, Any]]:
        with self._lock:
            self.store.seek(self._offsets[number])
            outline, packed = pickle.load(self.store)
        return pickle.loads(outline, buffers=[pa.decompress(*each, "lz4") for each in packed])


@dataclass(frozen=True)
class SheetLayout:
    """Where a table lies in a workbook: its sheet's `member` of the archive, and its extent."""

    source: Source
    member: str
    header_row: int
    width: int


@dataclass(frozen=True)
class TableFile:
    """A whole file's table. `headings` go by the keys of the spool's columns.

    `set_aside` has the cells of the rows that are no data, by their numbers: empty rows, units and
    totals. They are in no batch, though the last `n_footers` of them were spooled.
    """

    spool: Spool
    headings: dict[Any, Heading]
    style: Style
    n_footers: int = 0
    set_aside: dict[int, dict[int, str]] = field(default_factory=dict)
    layout: SheetLayout | None = None

    @cached_property
    def head(self) -> Table:
        """The table's first batch."""
        return self._batch(0)

    @cached_property
    def rows(self) -> Indices:
        """The rows' numbers in the file, with shape (n_rows,)."""
        return np.concatenate(self.spool.rows)[: len(self)]

    @property
    def width(self) -> int:
        """The number of columns, or of numbers that would take as much room as a row."""
        return max(len(self.headings), self.spool.n_bytes // (16 * self.spool.n_rows), 1)

    def __len__(self) -> int:
        return self.spool.n_rows - self.n_footers

    def batches(self) -> Iterator[tuple[slice, Table]]:
        """Yield each batch with the positions of its rows."""
        for number, start in enumerate(self._starts[:-1].tolist()):
            batch = self._batch(number)
            if (n_left := len(self) - start) > 0:
                batch = batch if n_left >= len(batch) else batch.take(np.arange(n_left))
                yield slice(start, start + len(batch)), batch

    def take(self, positions: Indices) -> Table:
        """Return the rows at `positions` (m,), in that order."""
        order = np.argsort(positions, kind="stable")
        cuts = np.searchsorted(positions[order], self._starts[1:-1])
        parts = [
            self._batch(number).take(wanted - self._starts[number])
            for number, wanted in enumerate(np.split(positions[order], cuts))
            if len(wanted)
        ] or [self.head.take(positions)]
        table = parts[0] if len(parts) == 1 else Table.joined(parts)
        return table if (np.diff(order) > 0).all() else table.take(np.argsort(order))

    def cells(self, place: int) -> Cells:
        """Return the whole column at this position."""
        texts = pa.concat_arrays([texts_of(batch.columns[place]) for _, batch in self.batches()])
        return Cells.of(self.head.names[place], texts, self.rows)

    def with_all_rows(self, batches: Iterable[Table]) -> Iterator[Table]:
        """Yield the batches with the rows that were set aside back in their places."""
        remaining = sorted(self.set_aside)
        for batch in batches:
            is_last = batch.rows[-1] == self.rows[-1]
            n_due = len(remaining) if is_last else bisect(remaining, batch.rows[-1])
            due, remaining = remaining[:n_due], remaining[n_due:]
            yield batch.with_rows({row: self.set_aside[row] for row in due}) if due else batch

    @cached_property
    def _starts(self) -> Indices:
        return np.cumsum([0, *map(len, self.spool.rows)])

    def _batch(self, number: int) -> Table:
        (columns, original), rows = self.spool.batch(number), self.spool.rows[number]
        nothing = pa.nulls(len(rows), TEXT)
        arrays = [columns.get(key, nothing) for key in self.headings]
        return Table(list(self.headings.values()), arrays, rows, self.style, original)


def _has_text(column: Any) -> bool:
    return bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(column), "")).as_py())
