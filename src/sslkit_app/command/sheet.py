"""The sheet of rows to label, which `suggest` writes and a person fills in."""

import hashlib
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from sslkit_app.command.spellings import value_key_of
from sslkit_app.files.arrays import TEXT, Heading
from sslkit_app.files.formats import read_whole, write_table
from sslkit_app.files.header import LacksColumns, Request
from sslkit_app.files.source import Source
from sslkit_app.files.table import Table, folded

ROW, GUESS, CHECKSUM = OWN_COLUMNS = "row", "guess", "checksum"
GUESSES = GUESS, f"{GUESS} 2", f"{GUESS} 3"
PREFIX = "ssl"  # With letters in front, no spreadsheet takes a checksum for a number.
# In the column of checksums, this mark parts the digest of the row from the seal of the sheet.
SEAL_MARK = "-"
RENAMED = "{} (input)"
CHANGED_BY_SEALING = "xl/worksheets/sheet1.xml", "docProps/core.xml"


def checksums(rows: Table) -> list[str]:
    """Return a digest of each row's cells, whatever the order of the columns.

    An answer is tied to its row by this, since a spreadsheet may re-format the cells themselves.
    """
    names, digests = list(map(folded, rows.names)), []
    for cells in zip(*(rows.texts(at).to_pylist() for at in range(len(names))), strict=True):
        pairs = sorted(
            pair for pair in zip(names, map(value_key_of, cells), strict=True) if pair[1]
        )
        text = "\n".join(map("\t".join, pairs))
        digests.append(PREFIX + hashlib.blake2b(text.encode(), digest_size=5).hexdigest())
    return digests


def write_sheet(
    path: Path, rows: Table, label: Heading, guesses: Sequence[Sequence[str]], *, escapes: bool
) -> None:
    """Write the rows with their numbers, columns of guesses, an empty `label` and checksums."""
    titles = GUESSES[: len(guesses)]
    taken = (*OWN_COLUMNS, *titles, folded(label.name))
    shown = [
        replace(heading, name=RENAMED.format(heading.name))
        if folded(heading.name) in taken
        else heading
        for heading in rows.headings
    ]
    headings = [Heading(ROW), *map(Heading, titles), label, *shown, Heading(CHECKSUM)]
    guessed = [pa.array(column, TEXT) for column in guesses]
    first = [pa.array(rows.rows), *guessed, pa.nulls(len(rows), TEXT)]

    def write(sums: list[str]) -> None:
        columns = [*first, *rows.columns, pa.array(sums, TEXT)]
        write_table(path, [replace(rows, headings=headings, columns=columns)], escapes=escapes)

    # The seal is of the cells as they read back, which depends on the format.
    write(digests := checksums(rows))
    seal = _seal_of(str(path), _read_own(str(path)))
    write([f"{digest}{SEAL_MARK}{seal}" for digest in digests])


def is_untouched(name: str) -> bool:
    """Return whether a file is a sheet just as `suggest` wrote it."""
    try:
        sheet = _read_own(name)
    except ValueError:
        return False
    seals = {cell.partition(SEAL_MARK)[2] for cell in sheet.cells(len(sheet.names) - 1).values}
    return seals == {_seal_of(name, sheet)}


def read_sheet(name: str, label: str, encoding: str) -> Table:
    """Read a sheet, and name it in every message. `encoding` is for one that is not Unicode."""
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            sheet = _read(name, [ROW, label, CHECKSUM], encoding)
        for column in (ROW, label, CHECKSUM):
            sheet.find(column)  # It refuses a name that stands twice.
    except LacksColumns as error:
        raise ValueError(
            f"{error} A sheet must keep the columns {ROW!r}, {label!r} and {CHECKSUM!r} that "
            "`sslkit suggest` wrote, and be read with the same --label."
        ) from None
    except ValueError as error:
        raise ValueError(error if name in str(error) else f"In {name}: {error}") from None
    for warning in caught:
        warnings.warn(f"In {name}: {warning.message}")
    return sheet


def _read(name: str, columns: list[str], encoding: str) -> Table:
    with Source.open(name, encoding) as source:
        source = replace(source.as_unicode(), option="--answers-encoding")
        return read_whole(source, Request(columns))


def _read_own(name: str) -> Table:
    with warnings.catch_warnings(action="ignore"):
        return _read(name, list(OWN_COLUMNS), "utf-8")


def _seal_of(name: str, sheet: Table) -> str:
    """Return a digest of all but the last column, and of a workbook's tabs, notes and colours."""
    cells = [sheet.texts(place).to_pylist() for place in range(len(sheet.names) - 1)]
    members = []
    if sheet.style.format == "workbook":
        with zipfile.ZipFile(name) as archive:
            members = [
                member.CRC
                for member in archive.infolist()
                if member.filename not in CHANGED_BY_SEALING
            ]
    content = ascii([sheet.names, sheet.rows.tolist(), cells, members])
    return hashlib.blake2b(content.encode(), digest_size=3).hexdigest()
