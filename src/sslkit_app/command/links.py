"""The file of --links, whose rows are pairs of FILE's rows and perhaps a weight."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from sslkit_app.command.input_file import InputFile
from sslkit_app.command.spellings import value_key_of
from sslkit_app.files.formats import read_table, spool_for
from sslkit_app.files.header import Request
from sslkit_app.files.source import Source
from sslkit_app.files.table import Cells, folded
from sslkit_app.files.types import Floats, Indices

ID_NAMES = "id", "node", "name", "key", "row"
# A column may hold ids if this share of its cells are distinct, by whether it is named so.
LEAST_DISTINCT = {True: 0.5, False: 0.9}


def read_links(file: InputFile, options: Namespace) -> tuple[Any, str]:
    """Return the adjacency matrix of the file's rows, and a line on how the links were read."""
    name = options.links
    with Source.open(name, options.encoding) as source, spool_for(source) as spool:
        table = read_table(spool, Request([]))
        head = table.head.names
        if not 2 <= len(head) <= 3:
            raise ValueError(
                f"{name} must have a column for each end of a link, and may have a third for its "
                f"weight. It has {len(head)}."
            )
        columns = [table.cells(place) for place in range(len(head))]
    named = {value_key_of(value) for cells in columns[:2] for value in cells.values}
    ids = _ids(file, named)
    row_keys = pd.Index(map(value_key_of, ids.by_row() if ids else []))
    if all(value_key_of(cell) in row_keys or cell.strip().isdecimal() for cell in head[:2]):
        columns = [_with_first(cells, cell) for cells, cell in zip(columns, head, strict=True)]
    keys = [pd.Index(map(value_key_of, cells.values)) for cells in columns[:2]]
    if ids is None:
        first = _first_number(keys[0].union(keys[1]), len(file.table), options)
        row_keys = pd.RangeIndex(first, first + len(file.table)).astype(str)
        meaning = f"counts the rows from {first}"
    else:
        _check_repeats(ids, row_keys, keys[0].union(keys[1]), name)
        meaning = f"names the rows by their {ids.name!r}"
    positions = pd.Series(np.arange(len(row_keys)), row_keys)[~row_keys.duplicated()]
    ends = tuple(
        _positions(cells, positions.reindex(end_keys, fill_value=-1).to_numpy(), name, meaning)
        for cells, end_keys in zip(columns, keys, strict=False)
    )
    weights = _weights(columns[2], name) if columns[2:] else np.ones(len(ends[0]))
    graph = sp.coo_array((weights, ends), shape=(len(file.table),) * 2)
    return graph, f"Links: {len(weights):,}. {name} {meaning}."


def _ids(file: InputFile, ends: set[str]) -> Cells | None:
    """Return a column of mostly distinct cells that has most of these ends, if there is one."""
    names = [] if file.sparse else file.table.head.names
    likely = [at for at, name in enumerate(names) if folded(name).endswith(ID_NAMES)]
    for place in dict.fromkeys([*likely, *range(min(len(names), 3))]):
        cells = file.table.cells(place)
        is_distinct = len(cells.values) >= LEAST_DISTINCT[place in likely] * len(cells.codes)
        if is_distinct and len(ends.intersection(map(value_key_of, cells.values))) > len(ends) / 2:
            return cells
    return None


def _check_repeats(ids: Cells, row_keys: Any, linked: Any, name: str) -> None:
    """Refuse an id that a link names, and that several rows have."""
    if (is_repeat := row_keys.duplicated() & row_keys.isin(linked)).any():
        repeat = int(is_repeat.argmax())
        first = ids.rows[(row_keys == row_keys[repeat]).argmax()]
        raise ValueError(
            f"{ids.place_at(repeat)}, as row {first} has, so a link in {name} could mean either. "
            "Give each row an id of its own."
        )


def _with_first(cells: Cells, first: str) -> Cells:
    """Return the column with its heading as a cell, for a file that has no header."""
    codes, rows = np.append(len(cells.values), cells.codes), np.append(1, cells.rows)
    return Cells(cells.name, [*cells.values, first.strip()], codes, rows)


def _first_number(keys: Any, n_rows: int, options: Namespace) -> int:
    if options.first_index is not None or "0" in keys or str(n_rows) in keys:
        return int("0" not in keys if options.first_index is None else options.first_index)
    warnings.warn(
        f"The rows in {options.links} are taken to count from 0. If not, pass --first-index 1."
    )
    return 0


def _positions(cells: Cells, places: Indices, name: str, meaning: str) -> Indices:
    if (places < 0).any():
        raise ValueError(
            f"In {name}, {cells.place_of(places < 0)}, which is no row of the input. The file "
            f"{meaning}. A link's ends are cells of a column of ids, or else the rows' numbers."
        )
    return places[cells.codes]


def _weights(cells: Cells, name: str) -> Floats:
    numbers = pd.to_numeric([value_key_of(value) for value in cells.values], errors="coerce")
    if (is_wrong := ~(np.isfinite(numbers) & (numbers >= 0))).any():
        raise ValueError(
            f"In {name}, {cells.place_of(is_wrong)}. A weight is a number of 0 or more."
        )
    return numbers[cells.codes].astype(np.float64)
