"""Numbers as they are spelled in a table. Where a spelling has two readings, neither is guessed."""

import re

import numpy as np

from sslcore._base.types import Floats, Mask
from sslkit.tables.table import Cells, Table

GAPS = frozenset(["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "?", "-", "."])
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
# With a unit, a sign of currency or brackets: meant as a number, though it cannot be read as one.
NUMBER_LIKE = re.compile(
    r"[^\w#]*[0-9][0-9.,'’\s]*(?:[eE][-+]?[0-9]+)?\W*|[-+]?inf(?:inity)?", re.I
)


def gaps_in(cells: Cells) -> Mask:
    return cells.where(lambda value: len(value) < 5 and value.lower() in GAPS)


def is_number(text: str) -> bool:
    return any(spelling.fullmatch(text) for spelling in SPELLINGS.values())


def read_numbers(cells: Cells, table: Table, cure: str) -> Floats:
    """One for each row, and NaN for a gap."""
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
    """By the first value that has only one reading, in this column or else in the table's top."""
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
    """The decimal marks of which the table's first cells leave no doubt."""
    if table.decimal or table.is_typed:
        return {table.decimal or "."}
    top = table.frame.head(1 + SAMPLED_CELLS // (1 + len(table.names))).to_numpy().ravel()
    return {marks[0] for cell in top if len(marks := _marks_of(cell.strip())) == 1}


def _marks_of(value: str) -> list[str]:
    return [mark for mark, spelling in SPELLINGS.items() if spelling.fullmatch(value)]
