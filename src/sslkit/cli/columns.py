"""A table's columns in their types, and the report of what each became."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from sslkit.encoding.encoder import NoColumnLeftError, TableEncoder
from sslkit.tables.table import Table, listed, tidied
from sslkit.tables.typed import spelled_kind, starts_with_day, typed_column

CURE = "Mend the cell, or name the column in --categorical, --text or --ignore."
HEADINGS = {
    "number": "numbers",
    "category": "categories",
    "text": "text",
    "date": "dates",
    "vector": "vectors",
    "ignore": "ignored",
    "id": "left out as ids (--numeric, --categorical or --text takes one in)",
    "constant": "left out as constant",
    "unnamed": "left out as unnamed",
}


@dataclass(frozen=True)
class TypedColumns:
    """These are the columns to learn from, as a DataFrame, with the `kinds` that the user named.

    `names` has every column but the labels', and `left_out` says why one is not in the frame. Both
    go by position in the table.
    """

    frame: Any
    kinds: dict[str, str]
    day_first: list[str]
    names: dict[int, str]
    left_out: dict[int, str]

    @classmethod
    def of(cls, table: Table, label: int | None, told: dict[int, str]) -> Self:
        """Read all columns but that at position `label`. `told` has the user's kinds."""
        names = {at: tidied(name) for at, name in enumerate(table.names) if at != label}
        columns: dict[str, Any] = {}
        left_out, day_first = {}, []
        for place, name in names.items():
            if told.get(place) == "ignore" or not name:
                left_out[place] = "ignore" if name else "unnamed"
                continue
            table.find(name)  # It refuses a name that stands twice.
            kind = told.get(place) or spelled_kind(table, place)
            if kind == "date" and starts_with_day(table, place):
                day_first.append(name)
            column = typed_column(table, place, kind, CURE, day_first)
            # The encoder would keep these among numbers, and `predict` would then ask for them.
            if kind == "number" and (np.isnan(column).all() or column.min() == column.max()):
                left_out[place] = "constant"
            else:
                columns[name] = column
        kinds = {names[place]: kind for place, kind in told.items() if place not in left_out}
        found = cls(pd.DataFrame(columns), kinds, day_first, names, left_out)
        if not columns:
            raise found._nothing_left({})
        return found

    @contextmanager
    def encoder(self) -> Iterator[TableEncoder]:
        """Give an encoder to fit on the frame, and reword its refusal for the command."""
        try:
            yield TableEncoder(kinds=self.kinds or None)
        except NoColumnLeftError as error:
            raise self._nothing_left(error.args[0]) from None

    def notes(self, kinds: dict[Any, str]) -> list[str]:
        """Return a line for each kind of column, given the `kinds_` of the fitted encoder."""
        groups: dict[str, list[str]] = {}
        for place, name in self.names.items():
            kind = self.left_out.get(place) or kinds[name]
            groups.setdefault(kind, []).append(name or f"column {place + 1}")
        return [
            f"Columns, {HEADINGS[kind]}: {listed(group, 12 if kind == 'number' else 100)}."
            for kind, group in groups.items()
        ]

    def _nothing_left(self, kinds: dict[Any, str]) -> ValueError:
        return ValueError(" ".join(["No column is left to learn from.", *self.notes(kinds)]))
