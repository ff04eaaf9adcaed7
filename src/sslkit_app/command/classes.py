"""The label column as classes, and the checks for labels that are none."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslkit.encoding import ERROR_CELL
from sslkit_app.command.spellings import (
    MARKS,
    MAX_CLASSES,
    NUMBER,
    key_of,
    value_key_of,
    warn_of_non_answers,
)
from sslkit_app.command.vocabulary import Vocabulary, names_in
from sslkit_app.files.table import Cells, listed, tidied
from sslkit_app.files.types import Indices, Mask

MOST_MERGED = 5  # The summary lists the spellings of so many classes.
MANY_AMOUNTS = 20  # So many different numbers are more likely a quantity than classes.
# Any of these may be a class, or a person's way of giving no label.
HEDGES = {"tbd", "todo", "unknown", "unclear", "uncertain", "undecided", "ambiguous", "ignore"}
# If no cell is empty, one of these may stand in for that. The first two nearly always do.
LIKELY_MARKS = {"-1", "unknown"}
POSSIBLE_MARKS = {"none", "-", "--", "–", "—", "_", "??", "???", "tbd", "tbc", "todo", "to do"} | {
    *("missing", "blank", "(blank)", "empty", "nil", "unk", "unset", "undefined", "unassigned"),
    *("unclassified", "uncategorized", "not labeled", "no label", "pending", "\\n", "-99", "-999"),
}
USUAL_MARKS = MARKS | LIKELY_MARKS | POSSIBLE_MARKS


def mark_in(cells: Cells, marker: str | None, *, is_sparse: bool) -> str | None:
    """Return the mark of an unlabeled row, which is the user's, or SVMlight's 0 among signs."""
    is_signed = is_sparse and set(map(key_of, cells.values)) == {"-1", "0", "1"}
    return "0" if marker is None and is_signed else marker


@dataclass(frozen=True)
class LabelColumn:
    """A file's labels as the estimator takes them, and `notes` on them for the summary.

    Row i has values[codes[i]], which is None or NaN if it is unlabeled.
    """

    values: NDArray[Any]
    codes: Indices
    notes: tuple[str, ...] = ()

    def __getitem__(self, rows: slice | Indices | Mask) -> NDArray[Any]:
        return self.values[self.codes[rows]]

    @cached_property
    def is_labeled(self) -> Mask:
        return np.asarray(pd.notna(self.values))[self.codes]

    @cached_property
    def tally(self) -> Counter[Any]:
        """The number of rows that have each label."""
        counts, tally = np.bincount(self.codes, minlength=len(self.values)), Counter[Any]()
        for place in np.flatnonzero(pd.notna(self.values) & (counts > 0)).tolist():
            tally[self.values[place]] += int(counts[place])
        return tally

    def holding(self, labels: NDArray[Any]) -> Self:
        """Return the column with these labels (n,) in place of its own."""
        codes, distinct = pd.factorize(labels)
        values = np.append(np.array([None]), distinct).astype(self.values.dtype)
        return replace(self, values=values, codes=codes + 1)


@dataclass(frozen=True)
class ClassColumn(LabelColumn):
    """Labels that are classes, in their usual spellings, or frozensets of which one is right.

    `non_answers` are the words, such as "skip", that were taken as no label. The `others` are
    classes too, though no row may have them.
    """

    non_answers: tuple[str, ...] = ()
    others: frozenset[str] = frozenset()

    @classmethod
    def of(cls, cells: Cells, marker: str | None, known: Vocabulary | None = None) -> Self:
        """Group the column's spellings. `marker` is the user's mark of an unlabeled row."""
        keys, known = list(map(key_of, cells.values)), known or Vocabulary()
        spellings: dict[str, Counter[str]] = {}
        for key, value, count in zip(keys, cells.values, cells.counts.tolist(), strict=True):
            if count and key not in ("", key_of(marker or "")):
                spellings.setdefault(key, Counter())[tidied(value)] += count
        meanings = known.meanings(spellings, are_plain=marker == "")
        non_answers = sorted(spellings.keys() - meanings.keys())
        warn_of_non_answers(cells, np.array([key in non_answers for key in keys]), non_answers)
        merged = [key for key in meanings if len(spellings[key]) > 1 and _is_class(meanings[key])]
        notes = [
            f"{listed(sorted(spellings[key]))} are one class, {meanings[key]!r}."
            for key in merged[:MOST_MERGED]
        ]
        if more := merged[MOST_MERGED:]:
            notes.append(f"Other classes that have several spellings: {len(more):,}.")
        if n_errors := cells.counts[cells.where(ERROR_CELL.fullmatch) & np.equal(keys, "")].sum():
            notes.append(f"Labels that are a spreadsheet's error, and so none: {n_errors:,}.")
        values = np.fromiter(map(meanings.get, keys), object)
        return cls(values, cells.codes, tuple(notes), tuple(non_answers))

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of rows that have just that label, for each class in sorted order."""
        names = self.others.union(*(names_in(label) for label in self.tally))
        return {name: self.tally[name] for name in sorted(names)}

    @property
    def names(self) -> list[str]:
        return list(self.counts)

    @cached_property
    def is_labeled(self) -> Mask:
        """Which rows have a single class."""
        return np.fromiter(map(_is_class, self.values), bool)[self.codes]

    @property
    def n_sets(self) -> int:
        return self.tally.total() - sum(self.counts.values())

    def without_sets(self) -> Self:
        """Return the column with only its single classes, for a method that takes no others."""
        if self.n_sets:
            message = "Only the default method learns from labels that leave several classes open"
            warnings.warn(f"{message}. Those are taken as no label: {self.n_sets:,}.")
        values = np.fromiter((label if _is_class(label) else None for label in self.values), object)
        return replace(self, values=values, others=frozenset())

    def only(self, positive: str) -> Self:
        """Return the known positives as one of two classes, and all others as unlabeled."""
        name = self.named(positive)
        is_known = (self.values == name)[self.codes]
        if not 2 <= is_known.sum() < len(is_known):
            raise ValueError(
                f"--positive takes two rows or more that are labeled {name!r}, and some that are "
                f"not. There are {is_known.sum():,} of {len(is_known):,}."
            )
        notes = self.notes
        if others := [other for other in self.names if other != name]:
            notes += (f"With --positive, rows labeled {listed(others)} count as unlabeled.",)
        codes = is_known.astype(np.intp)
        return type(self)(np.array([None, name]), codes, notes, others=frozenset([f"not {name}"]))

    def check(
        self, cells: Cells, marker: str | None, known: Iterable[str], *, is_sparse: bool
    ) -> None:
        """Refuse new labels that cannot be classes, and warn of those that may be slips."""
        keys = set(map(key_of, self.names)) - set(map(key_of, known))
        if marker != "":
            self._check_marks(cells, keys, marker, is_sparse)
        if all(map(NUMBER.fullmatch, keys)) and len(keys) > 10 and _are_measured(keys):
            raise ValueError(
                f"{cells.place_of(cells.where(lambda value: '.' in key_of(value)))}. Labels name "
                "classes, and cannot be measurements. To predict a number, pass --task number."
            )
        self.check_count(cells.name, 0)
        if _are_quantities(self.names, sum(self.counts.values())):
            warnings.warn(
                f"The labels in column {cells.name!r} look like a quantity, but each is taken "
                "as a class. To predict a number, pass --task number."
            )
        for name, other in (slip for slip in self._slips() if key_of(slip[0]) in keys):
            place = cells.place_of(cells.where(lambda value, slip=name: tidied(value) == slip))
            warnings.warn(
                f"{place}. It is taken as a class of its own, though it is near {other!r}."
            )

    def check_count(self, column: str, least: int) -> None:
        """Refuse too few classes, and too many."""
        if least <= (count := len(self.names)) <= MAX_CLASSES:
            return
        cure = " `sslkit suggest` picks rows to label." if count < least else ""
        if count > MAX_CLASSES:
            cure = " For a number or for several tags a row, pass --task number or --task tags."
        if count == 1:
            cure += f" If the others are unknown, pass --positive {self.names[0]!r}."
        if count < least and self.non_answers:
            cure += f" If {listed(self.non_answers)} is a class, pass --unlabeled=''."
        raise ValueError(
            f"It takes from 2 to {MAX_CLASSES:,} classes, and column {column!r} has "
            f"{count:,}{': ' if count else ''}{listed(self.names, 5)}.{cure}"
        )

    def _check_marks(
        self, cells: Cells, keys: set[str], marker: str | None, is_sparse: bool
    ) -> None:
        """Refuse a label that very likely marks an unlabeled row, and warn of one that may."""
        likely, possible = keys & MARKS, keys & HEDGES
        if marker:  # The user has named the mark, so another such word may well be a class.
            likely, possible = set(), likely | possible
        elif self.is_labeled.all() and len(keys) > 2:
            likely, possible = likely | (keys & LIKELY_MARKS), possible | (keys & POSSIBLE_MARKS)
            if is_sparse:  # UniverSVM marks such a row with -3, and SVMlight with 0.
                likely, possible = keys & {"-3"} or likely, possible | (keys & {"0"})
                likely = {"0"} if likely == {"-1"} and "0" in keys else likely
        if key := min(likely or possible, default=""):
            place = cells.place_of(cells.where(lambda value: key_of(value) == key))
            message = (
                f"{place}. If that marks an unlabeled row, pass --unlabeled={key!r}; if it is a "
                "class, --unlabeled=''."
            )
            if likely:
                raise ValueError(message)
            warnings.warn(f"{message} Here it was taken as a class.")

    def _slips(self) -> Iterator[tuple[str, str]]:
        """Yield each class that may be a misspelling, with the class that it is near."""
        names = {key_of(name): name for name in self.counts}
        neighbours = {key: _shortened(key) for key in names}
        for key, name in names.items():
            # A spreadsheet drops the zeros in front of a code.
            bare = key_of(re.sub(r"^0+(?=\d+$)", "", name.strip(".,;:!\"'")))
            bare = value_key_of(bare) if bare == key else bare
            if bare != key and bare in names:
                yield name, names[bare]
            elif self.counts[name] == 1:
                near = (
                    rival for rival in names if rival != key and neighbours[rival] & neighbours[key]
                )
                if other := next(near, None):
                    yield name, names[other]

    def named(self, label: str) -> str:
        """Return the class that the user means by this spelling."""
        for name in self.counts:
            if key_of(name) == key_of(label):
                return name
        raise ValueError(f"No row is labeled {label!r}. The classes are {listed(self.counts)}.")


def _is_class(label: Any) -> bool:
    return isinstance(label, str)


def _are_measured(keys: set[str]) -> bool:
    """Return whether numerals have decimals, and are no sections such as 1.9 and 1.10."""
    return any("." in key for key in keys) and not any(
        key.endswith(".10") and {key[:-1], key[:-2] + "9"} <= keys for key in keys
    )


def _are_quantities(names: list[str], n_labels: int) -> bool:
    """Return whether many labels are numbers, perhaps with a unit, and seldom repeat."""
    is_amount = all(
        re.fullmatch(r"\W{0,2}[0-9][0-9.,' ]*(?:%|\W| [a-zA-Z]{1,3})?", name) for name in names
    )
    return is_amount and len(names) >= MANY_AMOUNTS and 2 * len(names) > n_labels


def _shortened(key: str) -> set[str]:
    """Return the key with at most one letter dropped. Keys that are one slip apart share a form.

    Digits stay, and so do very short names, since tier 1 and tier 2, or A and B, are no slips.
    """
    places = [at for at, letter in enumerate(key) if len(key) > 3 and not letter.isdigit()]
    return {key} if NUMBER.fullmatch(key) else {key, *(key[:at] + key[at + 1 :] for at in places)}
