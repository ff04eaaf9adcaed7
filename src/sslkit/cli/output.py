"""The command's output, which is the input's cells with `predicted` and `confidence` added."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sslcore._base.types import Floats
from sslkit.tables.numbers import is_number, marks_shown
from sslkit.tables.table import Table, folded

ADDED = ("predicted", "confidence")
NOT_TEXT = (".parquet", ".pq", ".xlsx", ".xls", ".ods", ".json", ".gz", ".zip")
FORMULA = re.compile(r"\s*[-=+@]\s*\S")
BLOCK_ROWS = 50_000


def check_targets(targets: list[str], sources: list[str]) -> None:
    """Refuse targets that would overwrite a source or each other. The first target is OUT."""
    if targets[0].lower().endswith(NOT_TEXT):
        raise ValueError(f"The output is CSV or TSV, so {targets[0]} would be misnamed.")
    for place, target in enumerate(map(Path, targets)):
        for other in map(Path, [*sources, *targets[:place]]):
            exist = target.exists() and other.exists()
            if target.samefile(other) if exist else target.resolve() == other.resolve():
                raise ValueError(f"Writing {target} would overwrite {other}. Name another file.")


def earlier_results(table: Table, may_replace: bool) -> list[int]:
    """Return the positions of the columns that have the names of those that OUT adds."""
    places = [place for place, name in enumerate(table.names) if folded(name) in ADDED]
    if places and not may_replace:
        raise ValueError(
            f"The file has a column {table.names[places[0]]!r} already. Rename it; or if it is "
            "from an earlier run, pass --replace."
        )
    return places


def write_rows(
    stream: BinaryIO,
    name: str,
    table: Table,
    results: tuple[NDArray[Any], Floats],
    *,
    with_mark: bool,
) -> None:
    """Write OUT, which has the table's cells and each row's class and confidence."""
    point = "," if marks_shown(table) == {","} else "."
    kept = [place for place, own in enumerate(table.names) if folded(own) not in ADDED]
    with csv_writer(stream, name, table, with_mark=with_mark) as writer:
        writer.writerow([*(escaped(table.names[place]) for place in kept), *ADDED])
        for start in range(0, len(table.frame), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            columns = [texts_of(table.frame.iloc[rows, place], table.is_typed) for place in kept]
            guesses, confidences = (result[rows].tolist() for result in results)
            columns.append([escaped(str(guess)) for guess in guesses])
            columns.append([f"{confidence:.4f}".replace(".", point) for confidence in confidences])
            writer.writerows(zip(*columns, strict=True))


@contextmanager
def csv_writer(stream: BinaryIO, name: str, table: Table, *, with_mark: bool) -> Iterator[Any]:
    """Give a writer of UTF-8, with the table's delimiter unless the name asks for another."""
    delimiter = {".tsv": "\t", ".csv": table.delimiter.replace("\t", ",")}.get(
        Path(name).suffix.lower(), table.delimiter
    )
    text = io.TextIOWrapper(stream, "utf-8-sig" if with_mark else "utf-8", newline="")
    yield csv.writer(text, delimiter=delimiter)
    text.detach()


def texts_of(column: Any, is_typed: bool) -> list[str]:
    """Return a column's cells as they are written to a file."""
    if is_typed:  # A float32 keeps its shortest spelling, and a list keeps all its values.
        values = column.to_numpy(na_value=np.nan) if column.dtype.kind == "f" else column
        whole = (value.tolist() if isinstance(value, np.ndarray) else value for value in values)
        column = ["" if gap else str(cell) for cell, gap in zip(whole, column.isna(), strict=True)]
    return list(map(escaped, column))


def escaped(cell: str) -> str:
    """Escape a cell that starts like a formula, so that a spreadsheet does not run it."""
    return f"'{cell}" if FORMULA.match(cell) and not is_number(cell.strip()) else cell
