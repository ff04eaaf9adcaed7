"""The reading of CSV, TSV and Parquet files, through pandas."""

import csv
import io
import re
import warnings
from itertools import islice
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd

from sslkit.cli.source import Source
from sslkit.tables.table import Table, folded, listed

DELIMITERS = ",;\t|"
HEADER_WITHIN, FEW_ROWS = 100, 10
TOTAL = re.compile(r"(grand )?(total|sum)s?:?", re.IGNORECASE)


class LacksColumns(ValueError):
    """No row of the file names all the columns that are needed."""


def read_table(source: Source, names: list[str], decimal: str | None, least: int = 1) -> Table:
    """Read a table whose header is the first row with these names and at `least` so many cells.

    With no names, it is the first row that is too wide for a title.
    """
    if source.is_parquet:
        table = Table.of(_parquet(source), decimal)
        if absent := [name for name in names if not table.has(name)]:
            own = listed(table.names)
            raise LacksColumns(f"{source.name} has no column {listed(absent)}, only {own}.")
        return table
    csv.field_size_limit(2**31 - 1)
    delimiter, n_above, start = _header(source, names, least)
    data = source.data[start:]
    # Spaces before a quoted cell would make its quotes text.
    is_padded = delimiter != "\t" and f'{delimiter} "'.encode() in data
    try:
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=delimiter,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=is_padded,
            quoting=_quoting(data, delimiter, is_padded, n_above),
        )
    except pd.errors.ParserError as error:
        raise ValueError(_malformed(str(error), n_above, delimiter)) from None
    frame.index += n_above + 1
    header, body = frame.iloc[0].tolist(), frame.iloc[1:]
    if len(again := _rows_like(body, header)):
        raise ValueError(f"Row {again[0]} repeats the header. Delete it.")
    body = body.drop(_rows_like(body, [""] * len(header))).set_axis(header, axis=1)
    if body.empty:
        raise ValueError(f"{source.name} has a header, but no rows.")
    if n_above:
        warnings.warn(f"The header is row {n_above + 1}. Those above are left out.", stacklevel=1)
    if len(body) > FEW_ROWS and _ends_in_footer(body):
        message = f"Row {body.index[-1]}, {listed(body.iloc[-1, :1])}, looks like a footer."
        warnings.warn(f"{message} It is taken as a row; if it is none, delete it.", stacklevel=1)
    is_used = [bool(name.strip()) or body.iloc[:, i].any() for i, name in enumerate(header)]
    return Table(body.loc[:, is_used], False, delimiter, decimal)


def _parquet(source: Source) -> Any:
    try:
        frame = pd.read_parquet(io.BytesIO(source.data), dtype_backend="numpy_nullable")
    except ImportError:
        raise ValueError("Parquet needs pyarrow: pip install 'sslkit[parquet]'.") from None
    if not len(frame):
        raise ValueError(f"{source.name} has no rows.")
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(levels) if levels else frame


def _header(source: Source, names: list[str], least: int) -> tuple[str, int, int]:
    """Return the header's delimiter, the number of rows above it, and its offset in bytes."""
    wanted = set(map(folded, names))
    lines = source.data[: 1 << 24].splitlines(keepends=True)[: 10 * HEADER_WITHIN]
    candidates = []
    for delimiter in DELIMITERS:
        texts = (line.decode(errors="replace") for line in lines)
        reader, n_lines = csv.reader(texts, delimiter=delimiter, skipinitialspace=True), 0
        rows = []
        for row in islice(reader, HEADER_WITHIN):
            rows.append((set(map(folded, row)) - {""}, sum(map(len, lines[:n_lines])), row))
            n_lines = reader.line_num
        typical = median_high([len(cells) for cells, _, _ in rows if cells] or [0])
        for number, (cells, start, row) in enumerate(rows):
            # A header has a cell for each column, though some may be unnamed. A title has not.
            is_wide = (
                len(cells) >= least if names else 1 < typical <= min(len(row), 2 * len(cells) - 1)
            )
            shortness = (not is_wide) + (not cells)
            rank = len(wanted - cells), shortness, number, -len(cells)
            candidates.append((rank, delimiter, start, row))
    (n_absent, _, n_above, _), delimiter, start, row = min(candidates, key=lambda one: one[0])
    if n_absent:
        absent = [name for name in names if folded(name) not in map(folded, row)]
        raise LacksColumns(
            f"{source.name} has no column {listed(absent)}: row {n_above + 1} holds {listed(row)}."
        )
    return delimiter, n_above, start


def _quoting(data: bytes, delimiter: str, is_padded: bool, n_above: int) -> int:
    """Return the quoting mode for pandas, after checking that every quote closes.

    pandas would let a stray quote swallow the rows up to the next one. Files with tabs often have
    no quoting at all.
    """
    if b'"' not in data:
        return csv.QUOTE_NONE
    text, n_whole = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), n_above
    try:
        for _ in csv.reader(text, delimiter=delimiter, skipinitialspace=is_padded, strict=True):
            n_whole += 1
    except csv.Error:
        if delimiter == "\t":
            return csv.QUOTE_NONE
        raise ValueError(
            f"Row {n_whole + 1} opens a double quote that does not close at the end of a cell. "
            "Put the cell in quotes, and double each quote in it."
        ) from None
    return csv.QUOTE_MINIMAL


def _ends_in_footer(body: Any) -> bool:
    """Return whether the last row is a total, or a remark that fills only its first cell."""
    first, *rest = (cell.strip() for cell in body.iloc[-1])
    if TOTAL.fullmatch(first):
        return bool(rest) and (body.iloc[:, 0].str.strip() == first).sum() == 1
    return len(rest) > 1 and not any(rest) and all(map(any, body.iloc[-1000:-1, 1:].to_numpy()))


def _rows_like(body: Any, cells: list[str]) -> Any:
    for place, cell in enumerate(cells):
        stripped = np.fromiter(map(str.strip, body[place]), object, len(body))
        if not (is_like := stripped == cell.strip()).all():
            body = body[is_like]
        if body.empty:
            break
    return body.index


def _malformed(problem: str, n_above: int, delimiter: str) -> str:
    """Reword an error of pandas, which counts the rows from the header."""
    if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", problem):
        return (
            f"Row {int(found[2]) + n_above} has {found[3]} cells, and the header {found[1]}. Put a "
            f"cell that holds {delimiter!r} in double quotes, or name the other columns."
        )
    return problem
