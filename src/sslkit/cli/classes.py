"""The label column: which spellings are one class, and which mark an unlabeled row."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sslkit.encoding.column import GAPS
from sslkit.tables.table import Cells, folded, listed, tidied

MAX_CLASSES = 1000
MANY = 10  # Beside a class with this many labels, a class with only one may be a slip.
MARKS = GAPS - {"", "none", "-"} | {"unlabeled", "unlabelled"}  # Those two often name a class.
NUMBER = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]*)?(?:e[-+]?[0-9]{1,2})?")


def key_of(label: str) -> str:
    """Return a key that is the same for Spam and spam, and for 1, +1 and 1.0."""
    key = folded(label)
    if not NUMBER.fullmatch(key) or re.match("0[0-9]", key):
        return key
    return f"{Decimal(key.replace(',', '.')).normalize() + 0:f}"


@dataclass(frozen=True)
class Classes:
    """These are a file's labels. `y` (n,) has each row's class in its usual spelling, or None."""

    y: NDArray[Any]
    counts: dict[str, int]
    notes: list[str]

    @classmethod
    def of(cls, cells: Cells, marker: str | None, *, is_sparse: bool) -> Self:
        keys = list(map(key_of, cells.values))
        if marker is None and is_sparse and set(keys) == {"-1", "0", "1"}:
            marker = "0"
        spellings: dict[str, Counter[str]] = {}
        for key, value, count in zip(keys, cells.values, cells.counts.tolist(), strict=True):
            if key not in ("", key_of(marker or "")):
                spellings.setdefault(key, Counter())[tidied(value)] += count
        names = {key: found.most_common(1)[0][0] for key, found in sorted(spellings.items())}
        y = np.array([names.get(key) for key in keys], dtype=object)[cells.codes]
        notes = [
            f"{listed(sorted(found))} are one class, {names[key]!r}."
            for key, found in spellings.items()
            if len(found) > 1
        ]
        return cls(y, {names[key]: spellings[key].total() for key in names}, notes)

    def check(self, cells: Cells, marker: str | None) -> None:
        """Refuse labels that cannot be classes, and warn of those that may be slips."""
        keys = set(map(key_of, self.counts))
        is_whole = sum(self.counts.values()) == len(self.y)
        doubtful = keys & (MARKS | {"-1", "unknown"} if is_whole and len(keys) > 2 else MARKS)
        if marker is None and doubtful:
            key = min(doubtful)
            raise ValueError(
                f"{cells.place_of(cells.where(lambda value: key_of(value) == key))}. If that marks "
                f"an unlabeled row, pass --unlabeled={key!r}; if it is a class, --unlabeled=''."
            )
        if all(map(NUMBER.fullmatch, keys)) and len(keys) > 10 and any("." in key for key in keys):
            raise ValueError(
                f"{cells.place_of(cells.where(lambda value: '.' in key_of(value)))}. Labels name "
                "classes, and cannot be measurements."
            )
        if not 2 <= len(keys) <= MAX_CLASSES:
            raise ValueError(
                f"It takes from 2 to {MAX_CLASSES:,} classes, and column {cells.name!r} has "
                f"{len(keys):,}{': ' if keys else ''}{listed(self.counts, 5)}."
            )
        most = max(self.counts.values())
        for name, count in self.counts.items():
            bare = key_of(name.strip(".,;:!\"'"))
            if (count == 1 and most >= MANY) or (bare != key_of(name) and bare in keys):
                place = cells.place_of(cells.where(lambda value, own=name: tidied(value) == own))
                warnings.warn(f"{place}. It is taken as a class of its own.", stacklevel=1)

    def named(self, label: str) -> str:
        for name in self.counts:
            if key_of(name) == key_of(label):
                return name
        raise ValueError(f"No row is labeled {label!r}. The classes are {listed(self.counts)}.")
