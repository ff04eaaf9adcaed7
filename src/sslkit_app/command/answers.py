"""The answers in filled sheets, matched to the file's rows."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from openpyxl.utils.escape import unescape

from sslkit_app.command.input_file import InputFile
from sslkit_app.command.sheet import CHECKSUM, RENAMED, ROW, SEAL_MARK, checksums, read_sheet
from sslkit_app.command.spellings import NUMBER, value_key_of
from sslkit_app.files.arrays import TEXT
from sslkit_app.files.table import Cells, Table, folded, listed

GROUPED = re.compile(r"'?[0-9]{1,9}(?:[.,'’\s][0-9]{3}){0,3}")


@dataclass(frozen=True)
class Answer:
    """A filled cell. `place` names its row and `sheet`, and `position` its row in FILE."""

    label: str
    sheet: str
    place: str
    position: int


def read_answers(name: str, file: InputFile, encoding: str) -> Iterator[Answer]:
    """Yield a sheet's answers, and refuse one whose row is not in the table as it was asked."""
    sheet = read_sheet(name, file.label, encoding)
    labels, numbers, sums = (
        sheet.cells(sheet.find(column)).by_row() for column in (file.label, ROW, CHECKSUM)
    )
    if not any(labels):
        warnings.warn(f"{name} holds no answer. They belong in its column {file.label!r}.")
        return
    index = pd.Index(file.table.rows)
    readings = [[row for row in _whole_readings(text) if row in index] for text in numbers]
    asked = sorted({row for rows in readings for row in rows})
    excerpt = file.excerpt(index.get_indexer(asked))
    added = [
        place
        for place, column in enumerate(excerpt.names)
        if not (sheet.has(column) or sheet.has(RENAMED.format(column)))
    ]
    # A column that the sheet lacks was either deleted from it, or added to the file since.
    versions = (
        excerpt,
        excerpt.without(added),
        file.without_votes(excerpt),
        _as_first_released(excerpt),
    )
    known = {
        pair for rows in versions if rows.names for pair in zip(asked, checksums(rows), strict=True)
    }
    positions = {}  # They go from the sheet's rows to the file's.
    for at, (rows, cell) in enumerate(zip(readings, sums, strict=True)):
        digest, place = folded(cell).lstrip("'").partition(SEAL_MARK)[0], _place(sheet, at, name)
        if same := [row for row in rows if (row, digest) in known]:
            positions[at] = index.get_loc(same[0])
        elif not labels[at]:
            continue
        elif not rows:
            raise ValueError(
                f"{place} has {listed([numbers[at]])} in column {ROW!r}, which is no row of "
                f"{file.name}. Mend the cell, or name the file that the sheet was made from."
            )
        elif not digest:
            raise ValueError(f"{place} has an answer, but no {CHECKSUM}. Restore it, or the row.")
        else:
            raise ValueError(
                f"{place} answers row {rows[0]} of {file.name}, which is not the row that was "
                f"asked. Either {file.name} was edited or sorted since, or the sheet's {ROW} or "
                f"{CHECKSUM} was changed. Undo that, or delete the answer."
            )
    in_sheet, in_file = np.transpose(list(positions.items()))
    _check_order(name, sheet.take(in_sheet), file.excerpt(in_file))
    for at, position in positions.items():
        if labels[at]:
            yield Answer(labels[at], name, _place(sheet, at, name), position)


@dataclass(frozen=True)
class AnsweredCells(Cells):
    """The file's column of labels, followed by an entry for each of the sheets' `answers`."""

    answers: list[Answer]

    @classmethod
    def following(cls, cells: Cells, answers: list[Answer]) -> Self:
        values = [*cells.values, *(answer.label for answer in answers)]
        codes = np.append(cells.codes, np.arange(len(cells.values), len(values)))
        rows = np.append(cells.rows, cells.rows[[answer.position for answer in answers]])
        return cls(cells.name, values, codes, rows, answers)

    @property
    def n_own(self) -> int:
        return len(self.codes) - len(self.answers)

    def place_at(self, position: int) -> str:
        if position < self.n_own:
            return super().place_at(position)
        answer = self.answers[position - self.n_own]
        return f"{answer.place} has {listed([answer.label])} in column {self.name!r}"


def _place(sheet: Table, position: int, name: str) -> str:
    return f"Row {sheet.rows[position]} of {name}"


def _whole_readings(text: str) -> list[int]:
    """Return what a row's number may be after a spreadsheet has shown it. 1.000 is 1 or 1000."""
    forms = {text, re.sub(r"[.,]0*$", "", text)}
    return [int(re.sub(r"\D", "", form)) for form in forms if GROUPED.fullmatch(form)]


def _check_order(name: str, sheet: Table, asked: Table) -> None:
    """Refuse a sheet in which a column shows the cells of other rows than those `asked`.

    Cells that were only re-formatted or corrected do not turn up in each other's places.
    """
    for place, column in enumerate(asked.names):
        title = RENAMED.format(column) if sheet.has(RENAMED.format(column)) else column
        if title not in sheet.names:
            continue
        shown = map(_rough_key, sheet.cells(sheet.names.index(title)).by_row())
        true = map(_rough_key, asked.cells(place).by_row())
        changes = [pair for pair in zip(sheet.rows, shown, true, strict=True) if pair[1] != pair[2]]
        displaced = {cell for _, _, cell in changes}
        moved = [row for row, cell, _ in changes if cell in displaced]
        if len(moved) > max(1, len(changes) / 2):
            raise ValueError(
                f"Row {moved[0]} of {name} shows another row's {column!r}, so some columns were "
                f"sorted without {ROW!r} and {CHECKSUM!r}. Undo that. If each answer is still "
                f"beside its own {ROW!r}, delete the columns that moved."
            )


def _rough_key(text: str) -> str:
    """Return a cell's key without the last digits, which a spreadsheet rounds when it saves."""
    key = value_key_of(text)
    return f"{float(key):.5g}" if "." in key and NUMBER.fullmatch(key) else key


def _as_first_released(rows: Table) -> Table:
    """Return the rows as sslkit 0.1 read them, since the checksums in its sheets are of those.

    It decoded any _x1024_ in a workbook's text, and took pandas' periods as their serial numbers.
    """
    columns = [getattr(column, "storage", column) for column in rows.columns]
    if rows.style.format == "workbook":
        texts = (rows.texts(place).to_pylist() for place in range(len(columns)))
        columns = [
            pa.array([unescape(text).encode(errors="replace") for text in cells], TEXT)
            for cells in texts
        ]
    return replace(rows, columns=columns)
