"""CSV and TSV.

Arrow's reader lets a stray quote swallow rows, and refuses a short one. So it gets only the blocks
in which each line is plainly a row, and Python's csv module, which is far slower, reads the others.
"""

import csv
import re
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sslkit_app.files.arrays import TEXT, Heading, joined
from sslkit_app.files.compression import suffixes_of
from sslkit_app.files.grid import holds_only_data, lines_of_batch, read_grid
from sslkit_app.files.header import HEADER_WITHIN, Header, Request, find_header
from sslkit_app.files.limits import MOST_CELL, check_columns, long_cell
from sslkit_app.files.spool import Spool, TableFile
from sslkit_app.files.table import Style, Table, listed

DELIMITERS = ",;\t|"
PADDED_QUOTE = re.compile(r' +"')
FORMULA_START = r"^[\s\p{Z}]*[-=+@]"  # Arrow screens a column by this.
FORMULA = re.compile(r"\s*[-=+@]\s*\S")
# A signed amount such as -1,234.5, -$5, +12% or -3 kg can call nothing, and needs no apostrophe.
AMOUNT = re.compile(
    r"\s*[-+] ?(?:[A-Z]{0,2}[$€£¥₹₩₽] ?)?(?:\d+(?:[.,'’ \xa0\u202f]\d{3})*[.,]?\d*|[.,]\d+)"
    r"(?:[eE][-+]?\d+|(?::\d\d)+)?[ \xa0]?(?:[$€£¥₹₩₽%‰]|°?[^\W\d_]{1,5})?\s*"
)


class StrayQuote(ValueError):
    """A quote opens a cell, and does not close at its end."""


def read_csv(spool: Spool, request: Request) -> TableFile:
    source = spool.source
    csv.field_size_limit(MOST_CELL)
    header, delimiter, n_lines = _header(source.head, request, source.name)
    style = Style("csv", delimiter, source.has_mark)
    dialect: dict[str, Any] = {"delimiter": delimiter}

    @cache
    def is_a_row_a_line() -> bool:
        """Whether every line would be a row if quotes meant nothing. Tabs may end one early."""
        n_delimiters = len(header.names) - 1
        fewest = max(n_delimiters - (delimiter == "\t"), 1)
        # The view that is being parsed must stay where it is.
        with source.keeping_place():
            lines = filter(str.strip, islice(source.lines(), n_lines, None))
            return all(fewest <= line.count(delimiter) <= n_delimiters for line in lines)

    def swallows_rows(n_spanned: int) -> bool:
        # Two lines with the right number of commas are often one address.
        return n_spanned > (1 if delimiter == "\t" else 2) and is_a_row_a_line()

    def rows() -> Iterator[tuple[int, Any]]:
        """Yield the header, and then the rows as `read_grid` takes them."""
        lines, number = islice(source.lines(), n_lines, None), header.n_above + 1
        yield (first := next(_rows([], lines, number, dialect, swallows_rows)))
        number, names = number + 1, first[1]
        while block := lines_of_batch(lines, len(names)):
            if table := _plain_rows(block, names, **dialect):
                yield number, table
                number += len(table)
            else:
                number = yield from _rows(block, lines, number, dialect, swallows_rows)

    if delimiter != "\t":
        dialect["skipinitialspace"] = _is_padded(source.head[n_lines:], delimiter)
    elif any('"' in line for line in source.lines()):
        try:
            deque(rows(), 0)
        except StrayQuote:  # Files with tabs often have no quoting at all.
            dialect["quoting"] = csv.QUOTE_NONE
    header = Header(next(body := rows())[1], header.n_above, header.rank)
    return read_grid(body, header, spool, style, lambda place, name: Heading(name, key=place))


def write_csv(stream: IO[bytes], name: str, batches: Iterable[Table], *, escapes: bool) -> None:
    """Write UTF-8, with the input's delimiter unless the name asks for another."""
    escaped: list[str] = []
    n_escaped = 0

    def spelled(cells: Any, delimiter: str) -> Any:
        nonlocal escaped, n_escaped
        if escapes and _may_hold(cells, "-=+@"):
            formulas = cells.filter(is_formula := _are_formulas(cells))
            escaped, n_escaped = escaped or formulas[:1].to_pylist(), n_escaped + len(formulas)
            cells = pc.replace_with_mask(cells, is_formula, joined(["'", formulas], ""))
        if _may_hold(cells, special := f'{delimiter}"\r\n'):
            quoted = joined(['"', pc.replace_substring(cells, '"', '""'), '"'], "")
            cells = pc.if_else(pc.match_substring_regex(cells, f"[{special}]"), quoted, cells)
        return cells

    for number, table in enumerate(batches):
        own = table.style.delimiter
        by_suffix = {".tsv": "\t", ".tab": "\t", ".csv": own.replace("\t", ",")}
        delimiter = by_suffix.get(suffixes_of(name)[0], own)
        if not number:
            header = delimiter.join(spelled(pa.array(table.names, TEXT), delimiter).to_pylist())
            stream.write(("\ufeff" * table.style.has_mark + f"{header}\r\n").encode())
        columns = [spelled(table.texts(place), delimiter) for place in range(len(table.names))]
        lines = joined([joined(columns, delimiter), "\r\n"], "")
        stream.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()])
    if n_escaped:
        warnings.warn(
            f"Cells that start like a formula, such as {listed(escaped)}, have an apostrophe in "
            f"front in {name}, so that a spreadsheet does not run them: {n_escaped:,}. To keep "
            "them as they are, pass --no-escape, or write .xlsx, .parquet or .jsonl."
        )


def _may_hold(cells: Any, characters: str) -> bool:
    """Search all of an array's bytes at once, which spares most columns a look at each cell."""
    data = bytes(cells.buffers()[2] or b"")
    return any(character in data for character in characters.encode())


def _are_formulas(cells: Any) -> Any:
    screened = cells.filter(pc.match_substring_regex(cells, FORMULA_START)).unique().to_pylist()
    formulas = [cell for cell in screened if not AMOUNT.fullmatch(cell) and FORMULA.match(cell)]
    return pc.is_in(cells, pa.array(formulas, TEXT))


def _header(lines: list[str], request: Request, name: str) -> tuple[Header, str, int]:
    """Return the header, its delimiter, and the number of lines above it."""
    candidates, widest = [], 0
    for delimiter in DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows, ends = [], [0]
        try:
            for row in islice(reader, HEADER_WITHIN):
                rows.append(row)
                ends.append(reader.line_num)
        except csv.Error:  # A cell is too long with this delimiter, which may be the wrong one.
            if not rows:
                continue
        header, widest = find_header(rows, request), max([widest, *map(len, rows)])
        candidates.append((header, delimiter, ends[header.n_above]))
    if not candidates:
        raise long_cell("Row 1")
    best = min(candidates, key=lambda candidate: candidate[0].rank)
    if best[0].rank[0]:
        check_columns(name, widest)
    best[0].check(name, request)
    return best


def _is_padded(lines: list[str], delimiter: str) -> bool:
    """Return whether quoted cells have spaces in front, which would make their quotes text."""

    def count(**dialect: Any) -> int:
        rows = csv.reader(lines, delimiter=delimiter, **dialect)
        return sum(bool(PADDED_QUOTE.match(cell)) for row in rows for cell in row)

    if not any(' "' in line for line in lines):
        return False
    try:
        if count() <= count(skipinitialspace=True):
            return False
        count(skipinitialspace=True, strict=True)
    except csv.Error as error:
        return "end of data" in str(error)  # The first lines may end inside a cell.
    return True


def _plain_rows(lines: list[str], names: list[str], delimiter: str, **quirks: Any) -> Any:
    """Return an Arrow table if each line is a full row of data whose quotes close, or else None."""
    text = "".join(lines)
    if any(quirks.values()) or "\0" in text or text[0] == "\ufeff":  # Arrow would drop that mark.
        return None
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{delimiter}\r\n][^{delimiter}\r\n]*)?'
    well_quoted = rf"^(?:{cell}[{delimiter}\r\n])*{cell}$"
    if '"' in text and not pc.match_substring_regex(text, well_quoted).as_py():
        return None
    if not names or (len(text) > MOST_CELL and max(map(len, lines)) > MOST_CELL):
        return None
    data, types = text.encode(), dict.fromkeys(map(str, range(len(names))), TEXT)
    try:
        table = pa.csv.read_csv(
            pa.py_buffer(data),
            pa.csv.ReadOptions(column_names=list(types), block_size=len(data), use_threads=False),
            pa.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=types, check_utf8=False),
        )
    except pa.ArrowInvalid:  # Some row is too short or too long.
        return None
    return table if holds_only_data(table, names) else None


def _rows(
    block: list[str],
    rest: Iterator[str],
    number: int,
    dialect: dict[str, Any],
    swallows_rows: Callable[[int], bool],
) -> Generator[tuple[int, list[str]], None, int]:
    """Yield the rows of a block of lines from this `number` on, and return the next number.

    The last row may go on in the `rest`. `swallows_rows` judges a row by its count of lines.
    """
    reader, n_lines = csv.reader(chain(block, rest), strict=True, **dialect), 0
    try:
        for row in reader:
            if (n_spanned := reader.line_num - n_lines) > 1 and swallows_rows(n_spanned):
                raise StrayQuote(
                    f"Row {number} opens a double quote that closes {n_spanned - 1:,} lines later, "
                    "though those lines look like rows. Put each of the two cells in quotes and "
                    "double the quotes in it; or if they are one cell, save the file as .xlsx."
                )
            yield number, row
            number, n_lines = number + 1, reader.line_num
            if n_lines >= len(block):
                break
    except csv.Error as error:
        is_long = "limit" in str(error)
        if is_long and reader.line_num == n_lines + 1:
            raise long_cell(f"Row {number}") from None
        within = f" within the limit of {MOST_CELL:,} characters" * is_long
        raise StrayQuote(
            f"Row {number} opens a double quote that does not close at the end of a cell{within}. "
            "Put the cell in quotes, and double each quote in it."
        ) from None
    return number
