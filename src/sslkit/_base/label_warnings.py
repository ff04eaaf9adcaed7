"""Warnings of labels that are unlikely to be meant as so many separate classes."""

import re
from collections import defaultdict
from itertools import filterfalse
from typing import Any

from numpy.typing import NDArray

from sslcore.base.findings import listing
from sslkit._base.findings import FindingWarning
from sslkit._base.validation import warn

MOST_NAMED = 5
# Numbers look like a quantity if there are so many, and their range is so many times their count.
MANY_VALUES, SPARSE_RANGE = 20, 3
# The commas of $1,250 part no tags.
MONEY = re.compile(r"[^\w\[{(]{1,2}\d{1,3}(?:,\d{3})*(?:\.\d+)?")
ONE_CLASS_A_ROW = (
    "This classifier gives a row one class: if a row may have several tags, use "
    "MultiLabelClassifier."
)


def warn_of_odd_classes(classes: NDArray[Any], n_labels: int) -> None:
    """Warn if the sorted `classes`, (n_classes,), look like misspellings, tags or a quantity."""
    names = classes.tolist()
    if isinstance(names[0], str):
        warn_of_spellings(names, "classes")
        _warn_of_tags(names)
    elif classes.dtype.kind in "iuf":
        _warn_of_quantity(names, n_labels)


def _parts(name: str, separators: str) -> list[str]:
    """Return the parts of a label, in lower case and without spaces."""
    return re.split(separators, "".join(name.casefold().split()))


def warn_of_spellings(names: list[str], kind: str) -> None:
    spellings = defaultdict(list)
    for name in names:
        spellings[tuple(sorted(_parts(name, ",")))].append(repr(name))
    if groups := [listing(group, MOST_NAMED) for group in spellings.values() if len(group) > 1]:
        warn(
            "Some labels differ only in case, spaces or the order of their parts, and are taken "
            f"as separate {kind}: {listing(groups, MOST_NAMED, '; ')}. Spell each in one way."
        )


def _warn_of_tags(names: list[str]) -> None:
    """Warn of labels whose parts all recur in other labels, and not in fixed fields.

    Parts that keep their place, as in "Portland, OR" and "Portland, ME", are fields of one name.
    """
    lists = {}
    for name in filterfalse(MONEY.fullmatch, names):
        parts = [part for part in _parts(re.sub(r"""[][(){}'"]""", "", name), "[,;|]") if part]
        lists[frozenset(parts)] = name, parts
    places = defaultdict(list)
    for _, parts in lists.values():
        for place, part in enumerate(parts):
            places[part].append((place, len(parts)))
    joined = [
        repr(name)
        for tags, (name, _) in lists.items()
        if len(tags) > 1
        and all(len(places[tag]) > 1 for tag in tags)
        and any(len(set(places[tag])) > 1 for tag in tags)
    ]
    if joined:
        labels = listing(joined, MOST_NAMED)
        message = (
            "Some labels look like lists of tags, and each list is taken as a class of its own: "
            f"{labels}. {ONE_CLASS_A_ROW}"
        )
        warn(FindingWarning(message, "labels_like_tags", labels=labels))


def _warn_of_quantity(values: list[float], n_labels: int) -> None:
    """Warn of many numbers that seldom repeat, unless they lie as close as class numbers do."""
    k, low, high = len(values), values[0], values[-1]
    if k >= MANY_VALUES and 2 * k > n_labels and high - low > SPARSE_RANGE * k:
        warn(
            f"y looks like a quantity: its {n_labels:,} labels have {k:,} different values, from "
            f"{low:.0f} to {high:.0f}, and each is taken as a class. To predict a number, use "
            "SemiSupervisedRegressor."
        )
