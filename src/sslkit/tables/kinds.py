"""What each column of a table is, by the user's word or by its look. Every choice is reported."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sslcore._base.types import Floats, Matrix
from sslcore.embedding.columns import UNLIKE
from sslkit.tables.columns import IDEOGRAPHS, Categories, Column, Numbers, Text
from sslkit.tables.model import joined
from sslkit.tables.numbers import NUMBER_LIKE, gaps_in, read_numbers
from sslkit.tables.table import Cells, Table, folded

NUMBERS, CATEGORIES, TEXT, IGNORED = "numbers", "categories", "text", "ignored"
IDS = "left out as ids (--numeric, --categorical or --text takes one in)"
DATES = "left out as dates (--categorical takes one in)"
CONSTANT, UNNAMED = "left out as constant", "left out as unnamed"
CURE = "Mend the cell, or name the column in --categorical, --text or --ignore."

ID_NAME = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uuid|guid)|id[\W_].*|index|row|no\.?|nr\.?|#|unnamed: \d+)"
    r"|.*[a-z](?:Id|ID)"
)
MAY_NAME_ID = re.compile(r"(?i).*(?:(?<![aiobcl])id|number|no|nr|key|code|ref)\.?")
CODE = re.compile(r"0[0-9]+")  # such as a postcode, whose zero a number would lose
MEASURE = re.compile(r"[-+]?[0-9][0-9.,]* ?(?:[^\W\d_]|[°/²³]){1,4}")  # such as 62 kg
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(?i)(?:\d{{1,4}}([-./])\d\d?\1\d{{1,4}}|\d\d?[- ]{MONTH}[- ]\d{{2,4}}|{MONTH} \d\d?, \d{{4}}"
    r"|\d+ days)(?:[ T]\d\d?:\d\d.{0,20})?"
)
SPACED_WORD = re.compile(rf"[{IDEOGRAPHS}]|[^\s{IDEOGRAPHS}]+")
SAMPLED, FEW_ROWS = 1000, 10


@dataclass(frozen=True)
class Encoded:
    """`kinds` lists the columns' names by what became of them."""

    columns: list[Column]
    X: Matrix
    kinds: dict[str, list[str]]

    @classmethod
    def of(cls, table: Table, label: int, told: dict[int, str], *, rescales: bool) -> Self:
        """`told` has kinds by position. If all columns are numbers, they stay as they are if they
        have like ranges, or if the estimator `rescales` them itself."""
        found: list[tuple[Column, Floats | Matrix]] = []
        kinds: dict[str, list[str]] = {}
        for place, name in enumerate(table.names):
            if place != label:
                kind = _add(table, place, told.get(place), found)
                kinds.setdefault(kind, []).append(name.strip() or f"column {place + 1}")
        if not found:
            left = "; ".join(f"{kind}: {', '.join(names)}" for kind, names in kinds.items())
            raise ValueError(f"No column is left to learn from. {left}".strip())
        columns = [column for column, _ in found]
        if all(isinstance(column, Numbers) for column in columns):
            ranges = [np.nanmax(numbers) - np.nanmin(numbers) for _, numbers in found]
            if rescales or max(ranges) <= UNLIKE * np.quantile(ranges, 0.5, method="lower"):
                columns = [replace(one, unit=None) for one in columns if isinstance(one, Numbers)]
        blocks = [
            column(held) if isinstance(column, Numbers) else held
            for column, (_, held) in zip(columns, found, strict=True)
        ]
        return cls(columns, joined(blocks, columns), kinds)


def _add(table: Table, place: int, told: str | None, found: list[tuple[Column, Matrix]]) -> str:
    """Add a column that is of use, with its numbers or else its features; and say its kind."""
    if told == IGNORED:
        return IGNORED
    cells = table.cells(place)
    if not cells.name:
        return UNNAMED
    table.find(cells.name)  # which refuses a name that stands twice
    kind = told or _kind_of(cells)
    if kind == NUMBERS:
        numbers = read_numbers(cells, table, CURE)
        if np.isnan(numbers).all() or numbers.min() == numbers.max():
            return CONSTANT
        if not told and _are_ids(numbers, cells.name):
            return IDS
        found.append((Numbers.of(cells.name, numbers), numbers))
    elif kind in (CATEGORIES, TEXT):
        if len(set(map(folded, cells.values[:SAMPLED]))) == 1:
            return CONSTANT
        column = Text.of(cells) if kind == TEXT else Categories.of(cells)
        found.append((column, column(cells)))
    return kind


def _kind_of(cells: Cells) -> str:
    if ID_NAME.fullmatch(cells.name):
        return IDS
    filled = np.flatnonzero(~gaps_in(cells))
    if cells.are_numbers or not len(filled):
        return NUMBERS
    some = filled[:: -(-len(filled) // SAMPLED)]
    values, n_filled = [cells.values[place] for place in some], cells.counts[filled].sum()

    def most_are(*patterns: re.Pattern[str]) -> bool:
        """By rows, so that a few slips do not outvote a column of 0 and 1."""
        hits = [any(pattern.fullmatch(value) for pattern in patterns) for value in values]
        return bool(np.average(hits, weights=cells.counts[some]) > 0.5)

    if most_are(DATE):
        return DATES
    are_codes = len(set(map(len, values))) == 1 and any(map(CODE.fullmatch, cells.values))
    spellings = (NUMBER_LIKE, MEASURE) if len(filled) > FEW_ROWS else (NUMBER_LIKE,)
    if cells.are_numbers is None and not are_codes and most_are(*spellings):
        return NUMBERS
    n_words = np.mean([len(SPACED_WORD.findall(value)) for value in values])
    n_distinct = len(filled) * len(set(map(folded, values))) / len(values)
    is_varied = n_distinct > max(n_filled / 2, FEW_ROWS)
    if n_words >= 3 or (n_words >= 1.5 and is_varied):
        return TEXT
    return IDS if is_varied else CATEGORIES


def _are_ids(numbers: Floats, name: str) -> bool:
    """Whole and nearly all different; and in order, with few gaps, very long, or named so."""
    numbers = numbers[~np.isnan(numbers)]
    n, steps, low, high = len(numbers), np.diff(numbers), numbers.min(), numbers.max()
    if n < FEW_ROWS or (numbers % 1 != 0).any() or len(np.unique(numbers)) < 0.98 * n - 1:
        return False
    is_sorted = max(np.mean(steps > 0), np.mean(steps < 0)) > 0.95
    return bool(is_sorted or high - low < 2 * n or low >= 1e7 or MAY_NAME_ID.fullmatch(name))
