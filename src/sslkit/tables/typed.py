"""A table's columns in the dtypes that their spellings show, or that a fitted model needs."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from sslkit.encoding.column import Column
from sslkit.encoding.kinds import FEW_VALUES, are_codes, hashed_sample, is_named_as_id
from sslkit.tables.dates import DATE, DURATION, has_day_first, read_dates, read_durations
from sslkit.tables.numbers import LARGEST, NUMBER_LIKE, gaps_in, read_numbers
from sslkit.tables.table import Cells, Table, tidied

MEASURE = re.compile(r"[-+]?[0-9][0-9.,]* ?(?:[^\W\d_]|[°/²³]){1,4}")  # An example is 62 kg.
SAMPLED = 1000


def spelled_kind(table: Table, place: int) -> str | None:
    """Return "number", "date", "vector" or "category" as a column is spelled, or None for words."""
    if (kind := _stored_kind(table, place)) is not None:
        return kind
    cells = table.cells(place)
    if is_named_as_id(cells.name):
        return None
    filled = np.flatnonzero(~gaps_in(cells))
    if cells.are_numbers or not len(filled):
        return "number"
    some = filled[hashed_sample([cells.values[at] for at in filled], SAMPLED)]
    if _most_are(cells, some, DATE):
        return "date"
    if _most_are(cells, some, DURATION):
        return "number"
    spellings = (NUMBER_LIKE, MEASURE) if len(filled) > FEW_VALUES else (NUMBER_LIKE,)
    if not _most_are(cells, some, *spellings):
        return None
    is_typed_as_text = cells.are_numbers is not None
    return (
        "category" if is_typed_as_text or are_codes([cells.values[at] for at in some]) else "number"
    )


def typed_column(
    table: Table, place: int, kind: str | None, cure: str, day_first: Collection[str] = ()
) -> Any:
    """Return a column (n,) as an array for this kind.

    `cure` ends the message about a cell that is no number. `day_first` names the columns whose
    dates start with the day.
    """
    stored = table.frame.iloc[:, place]
    if kind == "vector":
        try:
            Column(place, stored.to_numpy()).vectors()
        except ValueError:
            raise ValueError(
                f"Column {table.names[place]!r} holds lists that are not finite vectors of one "
                "length. Mend its cells, or pass --ignore to `sslkit label`."
            ) from None
    if kind == "vector" or (kind == "date" == _stored_kind(table, place)):
        return stored.array
    if kind == "number" == _stored_kind(table, place):
        seconds = stored.dt.total_seconds() if stored.dtype.kind == "m" else stored
        numbers = seconds.to_numpy(np.float64, na_value=np.nan)
        if not (np.abs(numbers) > LARGEST).any():  # Otherwise the reader below names the row.
            return numbers
    cells = table.cells(place)
    if kind == "date":
        return read_dates(cells, is_day_first=cells.name in day_first)
    if kind == "number":
        is_duration = DURATION.fullmatch(max(cells.values, key=len))
        return read_durations(cells) if is_duration else read_numbers(cells, table, cure)
    texts = np.array(list(map(tidied, cells.values)), dtype=object)[cells.codes]
    return pd.Categorical(texts) if kind == "category" else pd.Series(texts, dtype=object).array


def starts_with_day(table: Table, place: int) -> bool:
    """Return whether a column of dates is spelled with the day first."""
    return table.frame.dtypes.iloc[place].kind != "M" and has_day_first(table.cells(place))


def _stored_kind(table: Table, place: int) -> str | None:
    """Return the kind of a column whose dtype settles it, so that it need not be read as text."""
    if not table.is_typed:
        return None
    column = table.frame.iloc[:, place]
    if column.dtype.kind in "iufmM":
        return "date" if column.dtype.kind == "M" else "number"
    return "vector" if Column(place, column.to_numpy()).holds_vectors else None


def _most_are(cells: Cells, some: Any, *patterns: re.Pattern[str]) -> bool:
    """The values at `some` (m,) vote by their rows, so that a few slips cannot outvote 0 and 1."""
    hits = [any(pattern.fullmatch(cells.values[at]) for pattern in patterns) for at in some]
    return bool(np.average(hits, weights=cells.counts[some]) > 0.5)
