"""Rows of cells under a header, as CSV and workbooks have them, turned into a table."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sslkit_app.files.arrays import TEXT, Heading, joined
from sslkit_app.files.header import Header
from sslkit_app.files.limits import check_cells, check_columns
from sslkit_app.files.source import next_lines
from sslkit_app.files.spool import BATCH_CELLS, BATCH_CHARACTERS, Spool, TableFile
from sslkit_app.files.table import Style, listed

FEW_ROWS, MOST_FOOTERS, TAIL_CELLS = 10, 5, 20_000
TOTAL = re.compile(r"(grand |sub-?)?(total|sum)s?:?", re.IGNORECASE)
# Such as (kg), $ or a dash.
UNIT = re.compile(r"\s*(?:[-–—$€£¥%]|\([^\d()]{1,12}\)|\[[^\d\[\]'\"]{1,12}])?\s*")
BLANK = " \t\r\n\xa0\x1a\ufeff"  # Old programs end a file with Ctrl-Z.


def read_grid(
    rows: Iterator[tuple[int, Any]],
    header: Header,
    spool: Spool,
    style: Style,
    heading_of: Callable[[int, str], Heading],
) -> TableFile:
    """Read the rows below a header. `heading_of` takes a column's position and name, at the end.

    Each row is a list of cells after its number. An Arrow table that `holds_only_data` may stand
    for many rows.
    """
    check_columns(spool.source.name, len(header.names))
    width, set_aside = _spool_rows(rows, header, spool, style)
    if not spool.n_rows:
        raise ValueError(f"{spool.source.name} has a header, but no rows.")
    if header.n_above:
        warnings.warn(f"The header is row {header.n_above + 1}. Those above are left out.")
    names = header.names + [""] * (width - len(header.names))
    used = {at: name for at, name in enumerate(names) if name.strip() or at in spool.filled}
    table = TableFile(spool, {at: heading_of(at, name) for at, name in used.items()}, style)
    set_aside = {row: cells for row, cells in set_aside.items() if row < table.rows[-1]}
    check_cells(spool.source.name, spool.source.size, len(set_aside) * width)
    footers = _footers(table)
    return replace(table, n_footers=len(footers), set_aside=set_aside | footers)


def lines_of_batch(lines: Iterator[str], width: int) -> list[str]:
    """Take as many lines as make a batch, if each is a row of this width."""
    return next_lines(lines, -(-BATCH_CELLS // max(width, 1)), BATCH_CHARACTERS)


def holds_only_data(rows: Any, names: list[str]) -> bool:
    """Return whether no row of an Arrow table is blank, holds units, or repeats these names."""
    firsts = pc.utf8_trim(rows[0], BLANK)
    suspects = rows.filter(pc.is_in(firsts, pa.array(["", names[0].strip(BLANK)], TEXT)))
    texts = pc.utf8_trim(joined(suspects.columns, ""), BLANK)
    if {"", "".join(names).strip(BLANK)} & set(texts.unique().to_pylist()):
        return False
    return not all(UNIT.fullmatch(column[0].as_py()) for column in rows.columns)


def _spool_rows(
    rows: Iterator[tuple[int, Any]], header: Header, spool: Spool, style: Style
) -> tuple[int, dict[int, dict[int, str]]]:
    """Spool the rows of data. Return the width, and the rows that are set aside by their numbers.

    A blank line is no row of a CSV file with several columns, since it lacks their delimiters.
    """
    width, first = len(header.names), header.n_above + 2
    again, repeats = "".join(header.names).strip(BLANK), []
    set_aside: dict[int, dict[int, str]] = {}
    cells: list[str] = []
    numbers: list[int] = []
    n_characters = 0

    def flush(width: int) -> None:
        nonlocal n_characters
        if numbers:
            flat, first = pa.array(cells, TEXT), np.arange(0, len(cells), width)
            spool.add({at: flat.take(first + at) for at in range(width)}, numbers)
        cells.clear()
        numbers.clear()
        n_characters = 0

    for number, row in rows:
        if not isinstance(row, list):
            flush(width)
            columns = (column.combine_chunks() for column in row.columns)
            spool.add(dict(enumerate(columns)), number + np.arange(len(row)))
            continue
        if not (text := "".join(row).strip(BLANK)):
            if len(row) > 1 or width == 1 or style.format == "workbook":
                set_aside[number] = {}
            continue
        if number == first and width > 1 and all(map(UNIT.fullmatch, row)):
            warnings.warn(
                f"Row {number} looks like the columns' units. It is copied and gets no label."
            )
            set_aside[number] = dict(enumerate(row))
            continue
        if text == again and width > 1:
            repeats.append(number)
            continue
        if len(row) > width and "".join(row[width:]).strip():
            if style.format == "csv":
                raise ValueError(
                    f"Row {number} has {len(row)} cells, and the header {width}. Put a cell that "
                    f"holds {style.delimiter!r} in double quotes, or name the other columns."
                )
            flush(width)
            width = len(row)
        cells += row if len(row) == width else row[:width] + [""] * (width - len(row))
        numbers.append(number)
        n_characters += len(text)
        if len(cells) >= BATCH_CELLS or n_characters >= BATCH_CHARACTERS:
            flush(width)
    flush(width)
    if repeats:
        warnings.warn(f"Rows that repeat the header are left out: {listed(repeats)}.")
    return width, set_aside


def _footers(table: TableFile) -> dict[int, dict[int, str]]:
    """Return the last rows by number, if they are totals or remarks in only their first cell."""
    n_tail = min(len(table), max(TAIL_CELLS // len(table.headings), 2 * FEW_ROWS))
    tail = table.take(np.arange(len(table) - n_tail, len(table)))
    columns = {key: tail.texts(place).to_pylist() for place, key in enumerate(table.headings)}
    rows = [[cell.strip() for cell in row] for row in zip(*columns.values(), strict=True)]

    def is_footer(row: list[str]) -> bool:
        if TOTAL.fullmatch(row[0]):
            return len(row) > 1
        return len(row) > 2 and bool(row[0]) and not any(row[1:])

    count = len(list(takewhile(is_footer, reversed(rows))))
    body = rows[: len(rows) - count]
    if not 0 < count <= MOST_FOOTERS or len(body) < FEW_ROWS or any(map(is_footer, body)):
        return {}
    warnings.warn(
        f"Row {tail.rows[-count]}, {listed(rows[-count][:1])}, looks like a footer. From there on, "
        "rows are copied and get no label."
    )
    return {
        int(tail.rows[at]): {key: cells[at] for key, cells in columns.items()}
        for at in range(-count, 0)
    }
