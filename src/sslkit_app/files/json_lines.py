"""JSON Lines, and JSON arrays of objects. A nested object's keys are joined to its own by dots."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import pyarrow as pa

from sslkit_app.files.arrays import TEXT, Heading, as_json, values_of
from sslkit_app.files.header import Request
from sslkit_app.files.limits import MOST_CELL, MOST_DEPTH, check_columns, deep_nesting, long_cell
from sslkit_app.files.source import Source, next_lines
from sslkit_app.files.spool import BATCH_CELLS, BATCH_CHARACTERS, Spool, TableFile
from sslkit_app.files.table import Style, Table, folded

MOST_DOCUMENT = 200_000_000  # A JSON array is read whole, up to so many characters.
LONGEST_INTEGER = 18  # So many digits fit in 64 bits.
LINE = "line"
SPACE = re.compile(r"[\s,]*")


class Numeral(str):
    """A number as it was spelled."""


DECODER = json.JSONDecoder(
    parse_float=Numeral, parse_int=Numeral, parse_constant=Numeral, strict=False
)


def read_json(spool: Spool, request: Request) -> TableFile:
    source, columns = spool.source, _Columns()
    for number, line, record in _records(source):
        place = f"Row {number} of {source.name}"
        if not isinstance(record, dict):
            raise ValueError(f"{place} is no JSON object. Give each line one, with named values.")
        try:
            columns.add(number, line or _spelled(record, 0), record, place)
        except RecursionError:
            raise deep_nesting(place) from None
        if columns.is_full:
            columns.flush(spool)
    columns.flush(spool)
    if not spool.n_rows:
        raise ValueError(f"{source.name} has no rows.")
    request.check(source.name, list(columns.types))
    headings = {
        name: Heading.of(name, types, columns.outer_keys[name])
        for name, types in columns.types.items()
    }
    return TableFile(spool, headings, Style("json"))


def write_json(stream: IO[bytes], batches: Iterable[Table], *, as_array: bool) -> None:
    """Write an object a line. Those that were read as JSON keep their nesting and spelling."""
    separator, lead = ",\n" if as_array else "\n", "[\n" * as_array
    for table in batches:
        stream.write((lead + separator.join(_objects(table))).encode(errors="backslashreplace"))
        lead = separator
    stream.write(b"\n]\n" if as_array else b"\n")


@dataclass
class _Columns:
    """A batch's cells by column, and the types in all batches so far.

    `names` gives each key its column: the same key in another letter case has the first one's.
    `outer_keys` gives each column the key of the outermost object that it is nested in.
    """

    types: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    names: dict[str, str] = field(default_factory=dict)
    outer_keys: dict[str, str] = field(default_factory=dict)
    by_folded: dict[str, str] = field(default_factory=dict)
    cells: defaultdict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    lines: dict[int, str] = field(default_factory=dict)
    n_characters: int = 0

    @property
    def is_full(self) -> bool:
        n_cells = len(self.lines) * len(self.cells)
        return n_cells >= BATCH_CELLS or self.n_characters >= BATCH_CHARACTERS

    def add(self, number: int, line: str, record: dict[str, Any], place: str) -> None:
        for key, value in (pairs := _flattened(record, "", 0)):
            if (name := self.names.get(key)) is None:
                name = self._name(key, pairs, place)
                outer = (outer for outer in record if key.startswith(f"{outer}."))
                self.outer_keys.setdefault(name, key if key in record else next(outer))
            stored, text = _cell(value)
            if len(text) > MOST_CELL:
                raise long_cell(place)
            if number in (cells := self.cells[name]):
                raise ValueError(f"{place} has two values for {name!r}. Rename one.")
            cells[number] = text
            if text:
                self.types[name][stored] += 1
        self.lines[number] = line
        self.n_characters += len(line)

    def flush(self, spool: Spool) -> None:
        if self.lines:
            columns = {
                name: _array(map(cells.get, self.lines)) for name, cells in self.cells.items()
            }
            spool.add(columns, list(self.lines), {LINE: _array(self.lines.values())})
        self.cells.clear()
        self.lines, self.n_characters = {}, 0

    def _name(self, key: str, pairs: list[tuple[str, Any]], place: str) -> str:
        check_columns(place, len(self.names) + 1)
        spelling = key.encode(errors="backslashreplace").decode()
        name = self.by_folded.setdefault(folded(key), spelling)
        if name != spelling and any(name == other for other, _ in pairs):
            name = spelling
        self.types.setdefault(name, Counter())
        return self.names.setdefault(key, name)


def _records(source: Source) -> Iterator[tuple[int, str | None, Any]]:
    """Yield each record with its number and, if it has one to itself, its line."""
    number = 0
    try:
        if not _has_an_object_a_line(source):
            yield from ((n, None, record) for n, record in enumerate(_document(source), 1))
            return
        for number, line in enumerate(source.lines(), 1):
            if line := line.strip().removesuffix(","):
                yield number, line, DECODER.decode(line.lstrip("\ufeff"))
    except json.JSONDecodeError as error:
        raise ValueError(
            f"Line {number or error.lineno} of {source.name} is not JSON, at character "
            f"{error.colno}: {error.msg.removesuffix(' at')}."
        ) from None
    except RecursionError:
        raise deep_nesting(f"Line {number or 1} of {source.name}") from None


def _has_an_object_a_line(source: Source) -> bool:
    if source.start(1 << 10).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"["):
        return False
    return next((line for line in map(str.strip, source.head) if line), "") not in ("{", "[")


def _document(source: Source) -> Iterator[Any]:
    """Yield the objects of a text that is an array of them, or spreads each over several lines."""
    text = "".join(next_lines(source.lines(MOST_DOCUMENT), None, MOST_DOCUMENT + 1))
    if len(text) > MOST_DOCUMENT:
        raise ValueError(
            f"{source.name} has over {MOST_DOCUMENT:,} characters, which is the limit for a "
            "JSON array. Save it as JSON Lines."
        )
    text, end = text.rstrip(), 0
    if text.lstrip().startswith("[") and text.endswith("]"):  # Its items are then read one by one.
        text, end = text[:-1], text.index("[") + 1
    while (end := SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        record, end = DECODER.raw_decode(text, end)
        yield record


def _flattened(record: dict[str, Any], prefix: str, depth: int) -> list[tuple[str, Any]]:
    if depth >= MOST_DEPTH:
        raise RecursionError
    pairs = []
    for key, value in record.items():
        if isinstance(value, dict):
            pairs += _flattened(value, f"{prefix}{key}.", depth + 1)
        else:
            pairs.append((prefix + key, value))
    return pairs


def _cell(value: Any) -> tuple[str, str]:
    """Return a value's type and its text."""
    if isinstance(value, Numeral):
        is_integer = value.lstrip("-").isdecimal()
        is_exact = len(value) <= LONGEST_INTEGER
        return ("number" if not is_integer else "integer" if is_exact else "text"), value
    if value is None or isinstance(value, str):
        return "text", value or ""
    return "flag" if isinstance(value, bool) else "list", _spelled(value, 1)


def _spelled(value: Any, depth: int) -> str:
    """Return a value as JSON, with its numbers spelled as they were."""
    if isinstance(value, list | dict) and depth >= MOST_DEPTH:
        raise RecursionError
    if isinstance(value, list):
        items = (item if type(item) is Numeral else _spelled(item, depth + 1) for item in value)
        return f"[{', '.join(items)}]"
    if isinstance(value, dict):
        items = (f"{as_json(key)}: {_spelled(item, depth + 1)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    return value if isinstance(value, Numeral) else as_json(value)


def _array(texts: Iterable[str | None]) -> Any:
    cells = list(texts)
    try:
        return pa.array(cells, TEXT)
    except UnicodeError:  # JSON can spell half of a surrogate pair, which UTF-8 cannot.
        return pa.array([cell and cell.encode(errors="backslashreplace") for cell in cells], TEXT)


def _objects(table: Table) -> Iterator[str]:
    lines = table.original.get(LINE) if table.style.format == "json" else None
    places = [at for at, heading in enumerate(table.headings) if lines is None or heading.is_result]
    names = [table.names[at] for at in places]
    columns = (values_of(table.headings[at], table.columns[at]) for at in places)
    rows = zip(*(map(_finite, column) for column in columns), strict=True)
    texts = (as_json(dict(zip(names, row, strict=True))) for row in rows)
    if lines is None:
        yield from texts
        return
    replaced = {*map(folded, names), *(folded(heading.outer_name) for heading in table.removed)}
    may_repeat = re.compile("|".join(map(re.escape, replaced)), re.IGNORECASE).search
    for line, added in zip(lines.to_pylist(), texts, strict=True):
        if may_repeat(line):
            record = DECODER.decode(line.lstrip("\ufeff"))
            line = _spelled({k: v for k, v in record.items() if folded(k) not in replaced}, 0)
        unclosed = line.lstrip("\ufeff")[:-1].rstrip()
        yield f"{unclosed}{', ' * (unclosed != '{')}{added[1:]}"


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, list):
        return list(map(_finite, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
