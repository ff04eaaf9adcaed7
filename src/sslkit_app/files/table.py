"""A table as people type it, in which a cell can be read as text and an error can name its row."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sslkit_app.files.arrays import TEXT, Heading, texts_of
from sslkit_app.files.types import Indices, Mask

GUARD = re.compile(r"^'(?=[=+\-@])")  # This apostrophe keeps a spreadsheet from running a formula.


def tidied(text: str) -> str:
    """Return the text without spare spaces, and without an apostrophe that escapes a formula."""
    return GUARD.sub("", " ".join(text.split()))


def folded(text: str) -> str:
    """Return a form of the text that ignores letter case and spare spaces."""
    return unicodedata.normalize("NFKC", tidied(text)).casefold()


def listed(names: Iterable[Any], most: int = 12) -> str:
    """Return the first few names, quoted and shortened for a message."""
    shown = [repr(name if len(str(name)) < 40 else f"{name:.36}...") for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")


def counted(counts: Mapping[Any, int], most: int = 12) -> str:
    """Return the names with their counts, or if they are many the commonest few."""
    names = [name for name, count in counts.items() if count]
    if names[most:]:
        names.sort(key=lambda name: -counts[name])
    shown = ", ".join(f"{listed([name])} {counts[name]:,}" for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if names[most:] else "")


@dataclass(frozen=True)
class Cells:
    """A column as text, in which row i holds the stripped string values[codes[i]].

    `codes` and `rows` have shape (n,), and the rows are numbered as in a spreadsheet.
    """

    name: str
    values: list[str]
    codes: Indices
    rows: Indices

    @classmethod
    def of(cls, name: str, texts: Any, rows: Indices) -> Self:
        """Read an Arrow array of strings."""
        encoded = texts.dictionary_encode()
        values = pc.utf8_trim_whitespace(encoded.dictionary).to_numpy(zero_copy_only=False)
        return cls(tidied(name), values.tolist(), encoded.indices.to_numpy(), rows)

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.codes, minlength=len(self.values))

    def by_row(self) -> list[str]:
        """Return each row's value."""
        return [self.values[code] for code in self.codes.tolist()]

    def place_of(self, is_at_fault: Mask) -> str:
        """Return a clause that names the first row whose value `is_at_fault` (n_values,)."""
        return self.place_at(int(is_at_fault[self.codes].argmax()))

    def place_at(self, position: int) -> str:
        """Return a clause that names the row at this position, and its value."""
        value = listed([self.values[self.codes[position]]])
        return f"Row {self.rows[position]} has {value} in column {self.name!r}"

    def without(self, gone: Mask) -> Self:
        """Return the column with the values that are `gone` (n_values,) as empty cells."""
        return replace(self, values=np.where(gone, "", np.array(self.values, object)).tolist())

    def where(self, test: Any) -> Mask:
        """Return which distinct values pass the test, with shape (n_values,)."""
        return np.fromiter(map(bool, map(test, self.values)), bool, len(self.values))


@dataclass(frozen=True)
class Style:
    """How a file was written.

    `format` is "csv", "workbook", "json", "parquet" or "sparse". `has_mark` says that it starts
    with a byte-order mark, and `schema` is a Parquet file's.
    """

    format: str
    delimiter: str = ","
    has_mark: bool = False
    schema: Any = None


@dataclass(frozen=True)
class Table:
    """A run of a file's rows, whose numbers are `rows` (n,), as Arrow arrays (n,).

    `original` has the arrays from which the rows can be written again in their own format, if the
    columns have lost their nesting. `removed` has the file's columns that are to be left out then.
    """

    headings: list[Heading]
    columns: list[Any]
    rows: Indices
    style: Style
    original: dict[str, Any] = field(default_factory=dict)
    removed: tuple[Heading, ...] = ()

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of these tables, which have the same columns, one after the other."""
        columns = zip(*(part.columns for part in parts), strict=True)
        rows = np.concatenate([part.rows for part in parts])
        return cls(parts[0].headings, [*map(pa.concat_arrays, columns)], rows, parts[0].style)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Indices) -> Self:
        indices = pa.array(positions)
        columns = [column.take(indices) for column in self.columns]
        original = {name: column.take(indices) for name, column in self.original.items()}
        return replace(self, columns=columns, rows=self.rows[positions], original=original)

    def without(self, places: Iterable[int]) -> Self:
        """Return the table without the columns at these positions."""
        gone = set(places)
        kept = [place for place in range(len(self.columns)) if place not in gone]
        return replace(
            self,
            headings=[self.headings[place] for place in kept],
            columns=[self.columns[place] for place in kept],
            removed=(*self.removed, *(self.headings[place] for place in gone)),
        )

    def with_rows(self, rows: Mapping[int, Mapping[Any, str]]) -> Self:
        """Return a table of text with more rows, by their numbers and their columns' keys."""
        columns = [
            pa.array([cells.get(heading.key) for cells in rows.values()], TEXT)
            for heading in self.headings
        ]
        added = replace(self, columns=columns, rows=np.array(list(rows)))
        both = replace(self.joined([self, added]), removed=self.removed)
        return both.take(both.rows.argsort())

    @cached_property
    def names(self) -> list[str]:
        return [heading.name for heading in self.headings]

    def find(self, name: str) -> int:
        """Return the position of the column of this name, or else of one in another case."""
        for form, places in self._places.items():
            matches = places.get(form(name), [])
            if len(matches) == 1:
                return matches[0]
            if matches:
                raise ValueError(f"{len(matches)} columns are named {name!r}. Rename all but one.")
        raise ValueError(f"There is no column {name!r}. The columns are {listed(self.names)}.")

    def has(self, name: str) -> bool:
        return folded(name) in self._places[folded]

    def names_in(self, word: str) -> list[str]:
        """Return the name of a column, or else the names that the word joins by commas."""
        return [word] if self.has(word) else word.split(",")

    def texts(self, place: int) -> Any:
        """Return the column at this position as an Arrow array of strings."""
        return texts_of(self.columns[place])

    def cells(self, place: int) -> Cells:
        """Return the column at this position by its distinct values."""
        return Cells.of(self.names[place], self.texts(place), self.rows)

    @cached_property
    def _places(self) -> dict[Callable[[str], str], dict[str, list[int]]]:
        """The positions of the columns, under each form of their names."""
        places: dict[Callable[[str], str], dict[str, list[int]]] = {tidied: {}, folded: {}}
        for form, by_name in places.items():
            for place, name in enumerate(self.names):
                by_name.setdefault(form(name), []).append(place)
        return places
