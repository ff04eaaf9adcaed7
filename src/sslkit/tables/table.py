"""A table as people type it: every cell is text, and an error names its row."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslcore._base.types import Indices, Mask

NUMERIC = "integer", "floating", "decimal"
GUARD = re.compile(r"^'(?=[=+\-@])")  # which keeps a spreadsheet from reading a formula


def tidied(text: str) -> str:
    return GUARD.sub("", " ".join(text.split()))


def folded(text: str) -> str:
    """What is left of a name or a category, whatever its letter case and spaces."""
    return unicodedata.normalize("NFKC", tidied(text)).casefold()


def listed(names: Iterable[Any], most: int = 12) -> str:
    shown = [repr(name if len(str(name)) < 40 else f"{name:.36}...") for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")


@dataclass(frozen=True)
class Cells:
    """A column: row i holds values[codes[i]], stripped. `rows` are numbered as in a spreadsheet.

    `are_numbers` is None if the file does not say.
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
        """The first row that holds one of these values."""
        first = is_at_fault[self.codes].argmax()
        value = listed([self.values[self.codes[first]]])
        return f"Row {self.rows[first]} has {value} in column {self.name!r}"

    def where(self, test: Any) -> Mask:
        return np.fromiter(map(bool, map(test, self.values)), bool, len(self.values))


@dataclass(frozen=True)
class Table:
    """The frame's index holds the rows' numbers. Unless it `is_typed`, all its cells are strings.

    `decimal` is the user's word on the decimal mark. `may_have_commas` says that a file like it
    had decimal commas.
    """

    frame: Any
    is_typed: bool = False
    delimiter: str = ","
    decimal: str | None = None
    may_have_commas: bool = False

    @classmethod
    def of(cls, frame: Any, decimal: str | None = None) -> Self:
        """From a DataFrame."""
        frame = frame.set_axis(np.arange(1, len(frame) + 1)).rename(columns=str)
        return cls(frame, is_typed=True, decimal=decimal)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, name: str) -> int:
        """The position of the column of this name; else of the one that differs only in case."""
        for form in (tidied, folded):
            found = [place for place, own in enumerate(self.names) if form(own) == form(name)]
            if len(found) == 1:
                return found[0]
            if found:
                raise ValueError(f"{len(found)} columns are named {name!r}. Rename all but one.")
        raise ValueError(f"There is no column {name!r}. The columns are {listed(self.names)}.")

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.names)

    def cells(self, place: int) -> Cells:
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
