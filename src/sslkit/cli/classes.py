"""The label column: which spellings are one class, and which mark an unlabeled row."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sslkit.encoding.column import GAPS
from sslkit.tables.table import Cells, folded, listed, tidied

MAX_CLASSES = 1000
MARKS = GAPS - {"", "none", "-"} | {"unlabeled", "unlabelled"}  # Those two often name a class.
NUMBER = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]*)?(?:e[-+]?[0-9]{1,2})?")


def key_of(label: str) -> str:
    """Return a key that is the same for Spam and spam, and for 1, +1 and 1.0."""
    key = folded(label)
    if not NUMBER.fullmatch(key) or re.match("0[0-9]", key):
        return key
    return f"{Decimal(key.replace(',', '.')).normalize() + 0:f}"


def mark_in(cells: Cells, marker: str | None, *, is_sparse: bool) -> str | None:
    """Return the mark of an unlabeled row, which is the user's, or SVMlight's 0 among signs."""
    is_signed = is_sparse and set(map(key_of, cells.values)) == {"-1", "0", "1"}
    return "0" if marker is None and is_signed else marker


@dataclass(frozen=True)
class Classes:
    """These are a file's labels. `y` (n,) has each row's class in its usual spelling, or None."""

    y: NDArray[Any]
    counts: dict[str, int]
    notes: list[str]

    @classmethod
    def of(cls, cells: Cells, marker: str | None) -> Self:
        keys = list(map(key_of, cells.values))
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

    def check(self, cells: Cells, marker: str | None, least: int) -> None:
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
        if not least <= len(keys) <= MAX_CLASSES:
            raise ValueError(
                f"It takes from 2 to {MAX_CLASSES:,} classes, and column {cells.name!r} has "
                f"{len(keys):,}{': ' if keys else ''}{listed(self.counts, 5)}."
                + " `sslkit suggest` picks rows to label."
                * (len(keys) < least)
            )
        for name, other in self._slips():
            place = cells.place_of(cells.where(lambda value, own=name: tidied(value) == own))
            message = f"{place}. It is taken as a class of its own, though it is near {other!r}."
            warnings.warn(message, stacklevel=1)

    def _slips(self) -> Iterator[tuple[str, str]]:
        """Yield each class that may be a misspelling, with the class that it is near."""
        names = {key_of(name): name for name in self.counts}
        neighbours = {key: _shortened(key) for key in names}
        for key, name in names.items():
            # A spreadsheet drops the zeros in front of a code.
            bare = key_of(re.sub(r"^0+(?=\d+$)", "", name.strip(".,;:!\"'")))
            if bare != key and bare in names:
                yield name, names[bare]
            elif self.counts[name] == 1:
                near = (one for one in names if one != key and neighbours[one] & neighbours[key])
                if other := next(near, None):
                    yield name, names[other]

    def named(self, label: str) -> str:
        for name in self.counts:
            if key_of(name) == key_of(label):
                return name
        raise ValueError(f"No row is labeled {label!r}. The classes are {listed(self.counts)}.")


def _shortened(key: str) -> set[str]:
    """Return the key with at most one letter dropped. Keys that are one slip apart share a form.

    Digits stay, and so do very short names, since tier 1 and tier 2, or A and B, are no slips.
    """
    places = [at for at, letter in enumerate(key) if len(key) > 3 and not letter.isdigit()]
    return {key} if NUMBER.fullmatch(key) else {key, *(key[:at] + key[at + 1 :] for at in places)}
