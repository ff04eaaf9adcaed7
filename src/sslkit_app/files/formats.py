"""The choice of a reader by a file's content, and of a writer by its name."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np

from sslkit_app.files import workbook_writer
from sslkit_app.files.compression import compressing, suffixes_of
from sslkit_app.files.delimited import read_csv, write_csv
from sslkit_app.files.header import Request
from sslkit_app.files.json_lines import read_json, write_json
from sslkit_app.files.parquet import read_parquet, write_parquet
from sslkit_app.files.source import TEXT_FORMATS, Source
from sslkit_app.files.spool import SheetLayout, Spool, TableFile
from sslkit_app.files.table import Table
from sslkit_app.files.workbook import read_workbook
from sslkit_app.files.workbook_copy import write_copy

READERS = {"csv": read_csv, "json": read_json, "parquet": read_parquet, "workbook": read_workbook}
BINARY_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "workbook"}
OTHER_SUFFIXES = ".xls", ".xlsm", ".xlsb", ".ods", ".feather", ".arrow", ".tar", ".html"
SPOOL_BYTES = 1 << 26  # A larger spool moves to a temporary file.


@contextmanager
def spool_for(source: Source) -> Iterator[Spool]:
    with SpooledTemporaryFile(SPOOL_BYTES) as store:
        yield Spool(source, store)


def read_table(spool: Spool, request: Request) -> TableFile:
    """Parse the spool's source into it. A file that looks sparse is read as CSV here."""
    source = spool.source
    if request.sheet is not None and source.format != "workbook":
        raise ValueError(f"--sheet is for a workbook, and {source.name} is none.")
    return READERS.get(source.format, read_csv)(spool, request)


def read_whole(source: Source, request: Request) -> Table:
    """Return all the rows of a small file, even those that look like a footer."""
    with spool_for(source) as spool:
        return read_table(spool, request).take(np.arange(spool.n_rows))


def format_of(name: str) -> str:
    """Return the format that a file of this name is written in."""
    suffix, compression = suffixes_of(name)
    if suffix in OTHER_SUFFIXES or (compression and suffix in BINARY_FORMATS):
        raise ValueError(
            f"{name} would be misnamed. End it with .csv, .tsv or .jsonl, which .gz may follow, "
            "or with .parquet or .xlsx."
        )
    return (TEXT_FORMATS | BINARY_FORMATS).get(suffix, "csv")


def check_room(name: str, n_rows: int, n_columns: int) -> None:
    """Refuse a table that the format cannot hold, before any time is spent on it."""
    if format_of(name) == "workbook":
        workbook_writer.check_size(n_rows, n_columns)


def write_table(
    path: Path, batches: Iterable[Table], *, escapes: bool, layout: SheetLayout | None = None
) -> None:
    """Write batches with the same columns, in the format that the file's name says.

    `escapes` keeps a spreadsheet from running the cells of CSV. With the `layout` of a workbook
    that the rows come from, a workbook is written as a copy of that one.
    """
    name = path.name
    kind = format_of(name)
    if kind == "workbook" and layout:
        write_copy(path, layout, batches)
        return
    with compressing(path) as packed:
        if kind == "csv":
            write_csv(packed, name, batches, escapes=escapes)
        elif kind == "workbook":
            workbook_writer.write_workbook(packed, batches)
        elif kind == "parquet":
            write_parquet(packed, map(_with_distinct_names, batches))
        else:
            as_array = suffixes_of(name)[0] == ".json"
            write_json(packed, map(_with_distinct_names, batches), as_array=as_array)


def _with_distinct_names(table: Table) -> Table:
    """Return the table with its position added to each name that is empty or stands twice."""
    counts = Counter(table.names)
    headings = [
        heading
        if heading.name and counts[heading.name] == 1
        else replace(heading, name=f"{heading.name} (column {at})".lstrip())
        for at, heading in enumerate(table.headings, 1)
    ]
    return replace(table, headings=headings)
