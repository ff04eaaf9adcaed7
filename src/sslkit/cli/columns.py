"""The encoding of a table's columns for `sslkit label`, and the report of what each became."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from sslcore._base.types import Matrix
from sslkit.encoding.encoder import NoColumnLeftError, TableEncoder
from sslkit.tables.dates import has_day_first
from sslkit.tables.table import Table, listed, tidied
from sslkit.tables.typed import spelled_kind, typed_column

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
class EncodedTable:
    """These are a table's features, with what it takes to encode another table alike."""

    X: Matrix
    encoder: TableEncoder
    day_first: list[str]
    notes: list[str]

    @classmethod
    def of(cls, table: Table, label: int, told: dict[int, str]) -> Self:
        """Encode all columns but that at position `label`. `told` has the user's kinds."""
        names = {at: tidied(name) for at, name in enumerate(table.names) if at != label}
        columns: dict[str, Any] = {}
        left_out, day_first = {}, []
        for place, name in names.items():
            if told.get(place) == "ignore" or not name:
                left_out[place] = "ignore" if name else "unnamed"
                continue
            table.find(name)  # It refuses a name that stands twice.
            kind = told.get(place) or spelled_kind(table, place)
            is_spelled = kind == "date" and table.frame.dtypes.iloc[place].kind != "M"
            if is_spelled and has_day_first(table.cells(place)):
                day_first.append(name)
            column = typed_column(table, place, kind, CURE, day_first)
            # The encoder would keep these among numbers, and `predict` would then ask for them.
            if kind == "number" and (np.isnan(column).all() or column.min() == column.max()):
                left_out[place] = "constant"
            else:
                columns[name] = column

        def notes(kinds: dict[Any, str]) -> list[str]:
            groups: dict[str, list[str]] = {}
            for place, name in names.items():
                kind = left_out.get(place) or kinds[name]
                groups.setdefault(kind, []).append(name or f"column {place + 1}")
            return [
                f"Columns, {HEADINGS[kind]}: {listed(group, 12 if kind == 'number' else 100)}."
                for kind, group in groups.items()
            ]

        kinds = {names[place]: kind for place, kind in told.items() if place not in left_out}
        encoder = TableEncoder(kinds=kinds or None)
        try:
            if not columns:
                raise NoColumnLeftError({})
            X = encoder._fit_transform(pd.DataFrame(columns))
        except NoColumnLeftError as error:
            found = notes(error.args[0])
            raise ValueError(" ".join(["No column is left to learn from.", *found])) from None
        return cls(X, encoder, day_first, notes(encoder.kinds_))

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the encoder reads."""
        return self.encoder.feature_names_in_[self.encoder._needed].tolist()
