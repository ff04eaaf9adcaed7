"""A table as people type it, in which every cell is text and an error can name its row."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslcore._base.types import Indices, Mask
from sslcore.encoding.ngrams import fold

NUMERIC = "integer", "floating", "decimal"
GUARD = re.compile(r"^'(?=[=+\-@])")  # This apostrophe keeps a spreadsheet from running a formula.


def tidied(text: str) -> str:
    """Return the text without spare spaces, and without an apostrophe that escapes a formula."""
    return GUARD.sub("", " ".join(text.split()))


def folded(text: str) -> str:
    """Return a form of the text that ignores letter case and spare spaces."""
    return fold(tidied(text))


def listed(names: Iterable[Any], most: int = 12) -> str:
    """Return the first few names, quoted and shortened for a message."""
    shown = [repr(name if len(str(name)) < 40 else f"{name:.36}...") for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")


@dataclass(frozen=True)
class Cells:
    """This is a column as text, in which row i holds the stripped string values[codes[i]].

    `codes` and `rows` have shape (n,), and the rows are numbered as in a spreadsheet.
    `are_numbers` is None if the file does not store types.
    """

    name: str
    values: list[str]
    codes: Indices
    rows: Indices
    are_numbers: bool | None

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.codes, minlength=len(self.values))

    def place_of(self, is_at_fault: Mask) -> str:
        """Return a clause that names the first row whose value `is_at_fault` (n_values,)."""
        first = is_at_fault[self.codes].argmax()
        value = listed([self.values[self.codes[first]]])
        return f"Row {self.rows[first]} has {value} in column {self.name!r}"

    def where(self, test: Any) -> Mask:
        """Return which distinct values pass the test, with shape (n_values,)."""
        return np.fromiter(map(bool, map(test, self.values)), bool, len(self.values))


@dataclass(frozen=True)
class Table:
    """This is a file's table, as a DataFrame whose index holds the rows' numbers.

    Unless it `is_typed`, all its cells are strings. `decimal` is the decimal mark that the user
    named. `may_have_commas` says that the model's training file had decimal commas.
    """

    frame: Any
    is_typed: bool = False
    delimiter: str = ","
    decimal: str | None = None
    may_have_commas: bool = False

    @classmethod
    def of(cls, frame: Any, decimal: str | None = None) -> Self:
        """Wrap a DataFrame whose columns have their own dtypes."""
        frame = frame.set_axis(np.arange(1, len(frame) + 1)).rename(columns=str)
        return cls(frame, is_typed=True, decimal=decimal)

    @cached_property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, name: str) -> int:
        """Return the position of the column of this name, or else of one in another case."""
        for form, places in self._places.items():
            found = places.get(form(name), [])
            if len(found) == 1:
                return found[0]
            if found:
                raise ValueError(f"{len(found)} columns are named {name!r}. Rename all but one.")
        raise ValueError(f"There is no column {name!r}. The columns are {listed(self.names)}.")

    def has(self, name: str) -> bool:
        return folded(name) in self._places[folded]

    @cached_property
    def _places(self) -> dict[Callable[[str], str], dict[str, list[int]]]:
        """The positions of the columns, under each form of their names."""
        places: dict[Callable[[str], str], dict[str, list[int]]] = {tidied: {}, folded: {}}
        for form, found in places.items():
            for place, name in enumerate(self.names):
                found.setdefault(form(name), []).append(place)
        return places

    def cells(self, place: int) -> Cells:
        """Return the column at this position as text. The last one read is cached."""
        if place not in self._last_cells:
            self._last_cells.clear()
            self._last_cells[place] = self._read_cells(place)
        return self._last_cells[place]

    @cached_property
    def _last_cells(self) -> dict[int, Cells]:
        return {}

    def _read_cells(self, place: int) -> Cells:
        column, name = self.frame.iloc[:, place], tidied(self.names[place])
        try:
            codes, found = pd.factorize(column)
        except TypeError:
            raise ValueError(
                f"Column {name!r} holds lists or records. Give each value a column, or pass "
                "--ignore."
            ) from None
        # str() of a float32 is its shortest spelling, which is what a text file would hold.
        texts: NDArray[Any] = np.asarray(found) if found.dtype.kind == "f" else found.astype(object)
        values = [str(text).strip() for text in texts]
        if codes.min(initial=0) < 0:
            codes, values = codes + 1, ["", *values]
        are_numbers = pd.api.types.infer_dtype(column) in NUMERIC if self.is_typed else None
        return Cells(name, values, codes, self.frame.index.to_numpy(), are_numbers)
