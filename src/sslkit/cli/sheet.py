"""The sheet of rows to label, which `suggest` writes and a person fills in."""

import codecs
import hashlib
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from sslkit.cli.classes import key_of
from sslkit.cli.output import csv_writer, escaped, texts_of
from sslkit.cli.source import Source
from sslkit.cli.table_files import LacksColumns, read_table
from sslkit.tables.table import Table, folded

ROW, GUESS, CHECKSUM = OWN_COLUMNS = "row", "guess", "checksum"
PREFIX = "ssl"  # With letters in front, no spreadsheet takes a checksum for a number.
# A file is a sheet if it has a checksum, or a header with the columns of one.
SIGNS = re.compile(
    rf"(?im)\b{PREFIX}[0-9a-f]{{10}}\b|\b{ROW}\W{{1,5}}{GUESS}[\"' ]*[,;\t|]".encode()
)
HEAD_BYTES = 1 << 20


def checksums(rows: Table) -> list[str]:
    """Return a digest of each row's cells, whatever the order of the columns.

    An answer is tied to its row by this, since a spreadsheet may re-format the cells themselves.
    """
    names, found = list(map(folded, rows.names)), []
    for cells in zip(*_columns(rows), strict=True):
        pairs = sorted(pair for pair in zip(names, map(key_of, cells), strict=True) if pair[1])
        text = "\n".join(map("\t".join, pairs))
        found.append(PREFIX + hashlib.blake2b(text.encode(), digest_size=5).hexdigest())
    return found


def write_sheet(
    stream: BinaryIO, name: str, rows: Table, label: str, guesses: Sequence[str], *, with_mark: bool
) -> None:
    """Write the rows with their numbers, the guesses, an empty column `label` and the checksums."""
    taken = (*OWN_COLUMNS, folded(label))
    names = [f"{own} (input)" if folded(own) in taken else own for own in rows.names]
    columns = rows.frame.index, map(escaped, guesses), [""] * len(guesses), *_columns(rows)
    with csv_writer(stream, name, rows, with_mark=with_mark) as writer:
        writer.writerow(map(escaped, [ROW, GUESS, label, *names, CHECKSUM]))
        writer.writerows(zip(*columns, checksums(rows), strict=True))


def read_sheet(name: str, label: str, encoding: str) -> Table:
    """Read a sheet, and name it in every message. `encoding` is for one that is not Unicode."""
    source = Source.of(name, _unicode_of(Path(name).read_bytes()) or encoding, "--answers-encoding")
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            sheet = read_table(source, [ROW, label, CHECKSUM], None)
        for column in (ROW, label, CHECKSUM):
            sheet.find(column)  # It refuses a name that stands twice.
    except LacksColumns as error:
        raise ValueError(
            f"{error} A sheet must keep the columns {ROW!r}, {label!r} and {CHECKSUM!r} that "
            "`sslkit suggest` wrote, and be read with the same --label."
        ) from None
    except ValueError as error:
        raise ValueError(error if str(error).startswith(name) else f"In {name}: {error}") from None
    for warning in caught:
        warnings.warn(f"In {name}: {warning.message}", stacklevel=1)
    return sheet


def protect_answers(targets: list[str], label: str, encoding: str) -> None:
    """Refuse a target that is a sheet, unless it can be read and holds no answer."""
    for target in filter(lambda name: Path(name).is_file(), targets):
        with open(target, "rb") as stream:
            if not SIGNS.search(stream.read(HEAD_BYTES).replace(b"\0", b"")):
                continue
        try:
            with warnings.catch_warnings(action="ignore"):
                sheet = read_sheet(target, label, encoding)
        except ValueError:
            verb = "may hold"
        else:
            if not any(sheet.cells(sheet.find(label)).values):
                continue
            verb = "holds"
        raise ValueError(f"{target} is a sheet that {verb} answers. Name another file to write.")


def _columns(rows: Table) -> list[list[str]]:
    return [texts_of(column, rows.is_typed) for _, column in rows.frame.items()]


def _unicode_of(data: bytes) -> str | None:
    """Return the Unicode encoding that the bytes are in, since each sheet may have its own."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8" if b"\0" not in data and data.decode(errors="ignore").encode() == data else None
