"""CSV, TSV and Parquet, through pandas."""

import csv
import io
import re
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from sslkit.cli.source import Source
from sslkit.tables.table import Table, folded, listed

DELIMITERS = ",;\t|"
HEADER_WITHIN, FEW_ROWS = 100, 10
TOTAL = re.compile(r"(grand )?(total|sum)s?:?", re.IGNORECASE)


def read_table(source: Source, names: list[str], decimal: str | None) -> Table:
    """The header is the first row that holds these names. Blank rows are dropped."""
    if source.is_parquet:
        return Table.of(_parquet(source))
    delimiter, n_above, start = _header(source, names)
    try:
        frame = pd.read_csv(
            io.BytesIO(source.data[start:]),
            sep=delimiter,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=delimiter != "\t" and _pads_quotes(source, delimiter),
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
    _check_for_footer(body)
    is_used = [bool(name.strip()) or body.iloc[:, i].any() for i, name in enumerate(header)]
    notes = [f"The header is row {n_above + 1}; the rows above it were left out."] * (n_above > 0)
    return Table(body.loc[:, is_used], False, delimiter, decimal, notes)


def _parquet(source: Source) -> Any:
    try:
        frame = pd.read_parquet(io.BytesIO(source.data), dtype_backend="numpy_nullable")
    except ImportError:
        raise ValueError("Parquet needs pyarrow: pip install 'sslkit[parquet]'.") from None
    if not len(frame):
        raise ValueError(f"{source.name} has no rows.")
    return frame.reset_index(drop=frame.index.names == [None])


def _header(source: Source, names: list[str]) -> tuple[str, int, int]:
    """Its delimiter, the number of rows above it, and its first byte."""
    wanted = set(map(folded, names))
    lines = source.data[: 1 << 24].splitlines(keepends=True)[: 10 * HEADER_WITHIN]
    candidates = []
    for delimiter in DELIMITERS:
        texts = (line.decode(errors="replace") for line in lines)
        reader, n_lines = csv.reader(texts, delimiter=delimiter, skipinitialspace=True), 0
        try:
            for number, row in enumerate(islice(reader, HEADER_WITHIN)):
                cells = set(map(folded, row)) - {""}
                is_lone = len(cells) < 2  # a title, unless no wider row holds the names
                rank = len(wanted - cells), is_lone, number, -len(cells)
                candidates.append((rank, delimiter, sum(map(len, lines[:n_lines])), row))
                n_lines = reader.line_num
        except csv.Error:  # a very long cell, which no header has
            continue
    if not candidates:
        raise ValueError(f"{source.name} has no header: its first row must name the columns.")
    (n_absent, _, n_above, _), delimiter, start, row = min(candidates, key=lambda one: one[0])
    if n_absent:
        absent = [name for name in names if folded(name) not in map(folded, row)]
        raise LacksColumns(
            f"{source.name} has no column {listed(absent)}: row {n_above + 1} holds {listed(row)}."
        )
    return delimiter, n_above, start


class LacksColumns(ValueError):
    pass


def _pads_quotes(source: Source, delimiter: str) -> bool:
    """Whether spaces stand before a quoted cell, which would else be read as text with quotes."""
    return f'{delimiter} "'.encode() in source.data


def _check_for_footer(body: Any) -> None:
    """A last row that is unlike all others: a total, or a remark in its first cell alone."""
    first, *rest = (cell.strip() for cell in body.iloc[-1])
    if TOTAL.fullmatch(first):
        is_footer = (body.iloc[:, 0].str.strip() == first).sum() == 1
    else:
        others = body.iloc[-1000:-1, 1:].to_numpy()
        is_footer = len(rest) > 1 and not any(rest) and all(map(any, others))
    if is_footer and len(body) > FEW_ROWS:
        raise ValueError(
            f"Row {body.index[-1]}, {listed([first])}, looks like a footer. Delete it."
        )


def _rows_like(body: Any, cells: list[str]) -> Any:
    for place, cell in enumerate(cells):
        stripped = np.fromiter(map(str.strip, body[place]), object, len(body))
        body = body[stripped == cell.strip()]
    return body.index


def _malformed(problem: str, n_above: int, delimiter: str) -> str:
    """pandas counts from the header: its lines from 1, and its rows from 0."""
    if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", problem):
        return (
            f"Row {int(found[2]) + n_above} has {found[3]} cells, and the header {found[1]}. Put a "
            f"cell that holds {delimiter!r} in double quotes, or name the other columns."
        )
    if found := re.search(r"EOF inside string starting at row (\d+)", problem):
        return f"Row {int(found[1]) + n_above + 1} opens a double quote that is never closed."
    return problem
