"""Numbers as they are spelled in a table. Where a spelling has two readings, neither is guessed."""

import re

import numpy as np

from sslcore._base.types import Floats, Mask
from sslkit.encoding.column import GAPS
from sslkit.tables.table import Cells, Table

LARGEST, SAMPLED_CELLS = 1e100, 100_000


def _spelling(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}'’ \xa0\u202f][0-9]{{3}})+"
    digits = rf"(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return re.compile(rf"[-+−]?(?:{digits})(?:[eE][-+]?[0-9]+)?")


SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
PLAIN = {
    ".": str.maketrans("−", "-", ",'’ \xa0\u202f"),
    ",": str.maketrans(",−", ".-", ".'’ \xa0\u202f"),
}
# A cell with a unit, a currency sign or brackets is meant as a number, though it cannot be read.
NUMBER_LIKE = re.compile(
    r"[^\w#]*[0-9][0-9.,'’\s]*(?:[eE][-+]?[0-9]+)?\W*|[-+]?inf(?:inity)?", re.I
)


def gaps_in(cells: Cells) -> Mask:
    """Return which distinct values stand for a missing number, with shape (n_values,)."""
    return cells.where(lambda value: len(value) < 5 and value.lower() in GAPS)


def is_number(text: str) -> bool:
    """Return whether the text is a plain number with either decimal mark."""
    return any(spelling.fullmatch(text) for spelling in SPELLINGS.values())


def readings_of(text: str) -> list[float]:
    """Return the number that the text spells with each decimal mark that fits it."""
    return [float(text.translate(PLAIN[mark])) for mark in _marks_of(text)]


def read_numbers(cells: Cells, table: Table, cure: str) -> Floats:
    """Return each row's number (n,), with NaN for a gap. `cure` ends the message of an error."""
    gaps = gaps_in(cells)
    mark = "." if cells.are_numbers else table.decimal or _decimal_mark(cells, table)
    if (wrong := ~gaps & ~cells.where(SPELLINGS[mark].fullmatch)).any():
        raise ValueError(
            f"{cells.place_of(wrong)}, which is not a plain number with the decimal mark {mark!r}. "
            + cure
        )
    texts = "\n".join(np.array(cells.values, dtype=object)[~gaps]).translate(PLAIN[mark])
    numbers = np.full(len(gaps), np.nan)
    numbers[~gaps] = list(map(float, texts.split()))
    if (extreme := np.abs(numbers) > LARGEST).any():
        raise ValueError(f"{cells.place_of(extreme)}. If it stands for no value, empty the cell.")
    return numbers[cells.codes]


def _decimal_mark(cells: Cells, table: Table) -> str:
    """Return the mark of the first unambiguous value, in this column or else in the first rows."""
    doubtful = None
    for value in cells.values:
        if "." in value or "," in value:
            if len(marks := _marks_of(value)) == 1:
                return marks[0]
            doubtful = doubtful or (value if marks else None)
    if doubtful is None:
        return "."
    if not table.is_typed and len(shown := marks_shown(table)) == 1:
        return shown.pop()
    if not (table.delimiter == ";" or table.may_have_commas or "," in doubtful):
        return "."
    raise ValueError(
        f"{cells.place_of(cells.where(doubtful.__eq__))}, which may be in thousands or have three "
        "decimals. Pass --decimal with the decimal mark, '.' or ','."
    )


def marks_shown(table: Table) -> set[str]:
    """Return the decimal marks that the table's first cells show beyond doubt."""
    if table.decimal or table.is_typed:
        return {table.decimal or "."}
    top = table.frame.head(1 + SAMPLED_CELLS // (1 + len(table.names))).to_numpy().ravel()
    return {marks[0] for cell in top if len(marks := _marks_of(cell.strip())) == 1}


def _marks_of(value: str) -> list[str]:
    return [mark for mark, spelling in SPELLINGS.items() if spelling.fullmatch(value)]
