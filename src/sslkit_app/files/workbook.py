"""The reading of Excel's workbooks, through openpyxl.

calamine is faster, but it drops error cells and number formats, and holds a whole sheet's range.
"""

import datetime as dt
import re
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils import get_column_letter
from openpyxl.xml.constants import ARC_CONTENT_TYPES, ARC_WORKBOOK, XLSX

from sslkit_app.files.arrays import Heading
from sslkit_app.files.compression import naming_damage
from sslkit_app.files.grid import read_grid
from sslkit_app.files.header import HEADER_WITHIN, Header, Request, find_header
from sslkit_app.files.limits import MOST_CELL, check_sheet, long_cell
from sslkit_app.files.sheet_xml import formulas_in
from sslkit_app.files.source import Source
from sslkit_app.files.spool import SheetLayout, Spool, TableFile
from sslkit_app.files.table import Style, folded, listed

ZEROS = re.compile(r"0{2,}")  # This format shows a postcode with its zeros.
LONGEST_WHOLE = 1e15  # A workbook's numbers have 15 digits.
# Only control characters and the underscore are ever escaped. In tile_x1024_y, nothing is.
ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")
NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


def read_workbook(spool: Spool, request: Request) -> TableFile:
    source = spool.source
    with _reading(source):
        book = openpyxl.load_workbook(
            source.view(), read_only=True, data_only=True, keep_links=False
        )
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        for sheet in sheets.values():
            sheet.reset_dimensions()  # The size that a sheet claims is often wrong.
    title, header = _choose(sheets, request, source)
    types = _CellTypes()
    rows = enumerate(_texts(sheets[title], source, types, header.n_above + 1), header.n_above + 2)
    table = read_grid(rows, header, spool, Style("workbook", has_mark=True), types.heading)

    member = sheets[title]._worksheet_path
    with _reading(source), zipfile.ZipFile(source.view()) as archive:
        formulas = _survey_formulas(archive, member, range(table.rows[0], table.rows[-1] + 1))
        # The copy of a template or of a workbook with macros would not open as .xlsx.
        can_be_copied = XLSX.encode() in archive.read(ARC_CONTENT_TYPES)
    if formulas.unsaved:
        raise ValueError(
            f"Cell {formulas.unsaved} of {source.name} holds a formula whose result was never "
            "saved. Open the workbook in a spreadsheet, and save it again."
        )
    width = max(formulas.width, 1 + max(table.headings))
    layout = SheetLayout(source, member, header.n_above + 1, width)
    return replace(table, layout=layout) if can_be_copied else table


@dataclass
class _CellTypes:
    """The types of the cells, and the number formats, in each column of a sheet."""

    counts: defaultdict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    formats: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))

    def text_of(self, place: int, cell: Any) -> str:
        """Return a cell as text, and count its type."""
        if cell.value is None:
            return ""
        stored, text = _spelled(cell.value)
        if stored != "text":
            self.formats[place].add(number_format := cell.number_format)
            if stored == "integer" and ZEROS.fullmatch(number_format):
                stored, text = "text", text.zfill(len(number_format))
        if len(text) > MOST_CELL:
            raise long_cell(f"Row {cell.row}")
        self.counts[place][stored] += 1
        return text

    def heading(self, place: int, name: str) -> Heading:
        """Return a column's heading, with a format only if all share it: € must not become $."""
        formats = self.formats[place]
        is_shared = len(formats) == 1 and formats != {"General"}
        return Heading.of(name, self.counts[place], place, min(formats) if is_shared else None)


def _spelled(value: Any) -> tuple[str, str]:
    """Return a cell's type and its text."""
    if isinstance(value, str):
        return "text", ESCAPED.sub(lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, bool):
        return "flag", str(value).upper()
    if isinstance(value, dt.date):
        return "date", str(value).removesuffix(" 00:00:00")
    if isinstance(value, int | float):
        is_whole = abs(value) < LONGEST_WHOLE and value == int(value)
        return ("integer", str(int(value))) if is_whole else ("number", str(value))
    return "time" if isinstance(value, dt.time) else "text", str(value)


def _texts(
    sheet: Any, source: Source, types: _CellTypes, n_skipped: int = 0
) -> Iterator[list[str]]:
    """Yield the rows after the first few, without the empty cells at their ends."""
    rows, n_rows, n_cells = islice(sheet.iter_rows(), n_skipped, None), n_skipped, 0
    while True:
        with _reading(source):
            batch = list(islice(rows, HEADER_WITHIN))
        if not batch:
            return
        n_rows, n_cells = n_rows + len(batch), n_cells + sum(map(len, batch))
        check_sheet(source.name, source.size, n_rows, n_cells)
        for cells in batch:
            row = [types.text_of(place, cell) for place, cell in enumerate(cells)]
            while row and not row[-1]:
                row.pop()
            yield row


def _choose(sheets: dict[str, Any], request: Request, source: Source) -> tuple[str, Header]:
    """Return the sheet that was named, or else the first visible one that has the columns."""
    if request.sheet is None:
        titles = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
    else:
        titles = [title for title in sheets if folded(title) == folded(request.sheet)]
        titles = titles or [title for n, title in enumerate(sheets, 1) if str(n) == request.sheet]
    if not titles:
        raise ValueError(f"{source.name} has no such --sheet. Its sheets are {listed(sheets)}.")
    heads = {
        title: list(islice(_texts(sheets[title], source, _CellTypes()), HEADER_WITHIN))
        for title in titles
    }
    headers = {title: find_header(rows, request) for title, rows in heads.items()}
    flaws = {
        title: (*header.rank[:2], not any(heads[title][header.n_above + 1 :]))
        for title, header in headers.items()
    }
    best, *rivals = (title for title in titles if flaws[title] == min(flaws.values()))
    headers[best].check(f"Sheet {best!r} of {source.name}", request)
    if rivals:
        message = f"Sheet {best!r} of {source.name} is read, and not {listed(rivals)}."
        warnings.warn(f"{message} To read another, pass --sheet.")
    return best, headers[best]


@dataclass(frozen=True)
class _Formulas:
    """How many columns a table's formulas reach over, and the first cell that has no result."""

    width: int
    unsaved: str | None


def _survey_formulas(archive: zipfile.ZipFile, member: str, rows: range) -> _Formulas:
    """Look at the formulas in these rows, for which a script saves no result, or 0 for all."""
    width, first_cells = 0, dict[bytes | None, str]()
    with archive.open(member) as stream:
        for number, place, result in formulas_in(stream):
            if number in rows:
                width = max(width, place + 1)
                outcome = result if result in (None, b"0") else b"a result"
                first_cells.setdefault(outcome, f"{get_column_letter(place + 1)}{number}")
    are_zeros = first_cells.keys() == {b"0"} and ARC_WORKBOOK in archive.namelist()
    are_placeholders = are_zeros and NEVER_CALCULATED.search(archive.read(ARC_WORKBOOK))
    return _Formulas(width, first_cells.get(b"0" if are_placeholders else None))


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    """Name the file in openpyxl's errors, and silence its remarks on styles that it drops."""
    with (
        naming_damage(f"{source.name} is no .xlsx workbook, or is damaged"),
        warnings.catch_warnings(action="ignore"),
    ):
        yield
