"""The guess of a column's kind, which depends on its name and values but never on their order."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from sslcore._base.types import Floats, Indices
from sslcore.encoding.ngrams import IDEOGRAPHS, UNSPACED
from sslkit.encoding.column import Column, Name, is_gap, number_in, time_in

KINDS = "number", "category", "text", "date", "vector", "ignore"

ID_NAME = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uuid|guid)|id[\W_].*|index|row|no\.?|nr\.?|#|unnamed: \d+)"
    r"|.*[a-z](?:Id|ID)"
)
MAY_NAME_ID = re.compile(r"(?i).*(?:(?<![aiobcl])id|number|no|nr|key|code|ref|phone)\.?")
MEASURE_NAME = re.compile(
    r"(?i)price|cost|amount|value|total|salary|income|revenue|sales|balance|population|size|bytes"
    r"|score|rank|time|date|year|day|weight|height|length|(?<![a-z])(?:age|count)(?![a-z])"
)
CODE = re.compile(r"0[0-9]+")  # A postcode, for example, would lose its zero as a number.
# A script without spaces has a word to about four letters.
SPACED_WORD = re.compile(rf"[{IDEOGRAPHS}]|[{UNSPACED}]{{1,4}}|[^\s{IDEOGRAPHS}{UNSPACED}]+")
SAMPLED, FEW_VALUES, MANY_PHRASES = 300, 10, 50
NEARLY_ALL = 0.9


def guess_kind(column: Column) -> str:
    """Return one of KINDS, or "id"."""
    dtype = column.cells.dtype
    if column.holds_vectors:
        return "vector"
    if dtype.kind in "mM":
        return "date" if dtype.kind == "M" else "number"
    if dtype.kind in "biuf":
        return _kind_of_numbers(column.numbers, column.name)
    values = column.distinct[0]
    filled = np.flatnonzero([not is_gap(value) for value in values])
    if not len(filled):
        return "category"
    some = filled[hashed_sample([column.texts[place] for place in filled], SAMPLED)]
    texts, is_declared = [column.texts[place] for place in some], dtype == "category"

    def all_can_be(reading: Callable[[Any], Any]) -> bool:
        # Among many values a few odd ones are slips, but among few they are categories.
        hits = [reading(values[place]) is not None for place in some]
        share = np.average(hits, weights=column.counts[some])
        return all(hits) or bool(sum(hits) > FEW_VALUES and share >= NEARLY_ALL)

    if not is_declared and all_can_be(time_in):
        return "date"
    if not is_declared and not are_codes(texts) and all_can_be(number_in):
        return _kind_of_numbers(column.numbers, column.name)
    n_words = np.mean([len(SPACED_WORD.findall(text)) for text in texts])
    n_distinct, n_filled = (
        len({column.keys[place] for place in filled}),
        column.counts[filled].sum(),
    )
    is_varied = n_distinct > n_filled / 2
    if is_varied and _matches(ID_NAME, column.name):
        return "id"
    if n_words >= 3 and (is_varied or n_distinct > MANY_PHRASES):
        return "text"
    if not is_varied or n_distinct <= FEW_VALUES:
        return "category"
    return "text" if n_words >= 1.5 else "id"


def is_constant(column: Column, kind: str) -> bool:
    """Return whether all rows are the same when the column is read as this kind."""
    if kind in ("category", "text"):
        return len(column.keys if kind == "category" else column.texts) < 2 or (
            len(column.texts) < SAMPLED and len(set(column.keys)) < 2
        )
    if kind == "vector":
        values = column.vectors()
    else:
        values = column.numbers if kind == "number" else column.seconds(None)
    gaps = np.isnan(values)
    return bool(gaps.all() or (np.isfinite(values).all() and (values == values[0]).all()))


def are_codes(texts: list[str]) -> bool:
    """Return whether the texts have one length, and some are digits with a leading zero."""
    return len(set(map(len, texts))) == 1 and any(map(CODE.fullmatch, texts))


def hashed_sample(texts: list[str], size: int) -> Indices:
    """Return the places of up to `size` distinct texts, chosen whatever their order."""
    if len(texts) <= size:
        return np.arange(len(texts))
    hashes = pd.util.hash_array(np.array(texts, dtype=object), categorize=False)
    return np.argpartition(hashes, size)[:size]


def _kind_of_numbers(numbers: Floats, name: Name) -> str:
    """Whole numbers are ids if they nearly all differ and are named so, consecutive or long."""
    if not isinstance(name, str) or (np.floor(numbers[:16]) < numbers[:16]).any():
        return "number"
    known = np.sort(numbers[np.isfinite(numbers)])
    if not len(known) or (np.rint(known) != known).any():
        return "number"
    n, n_distinct = len(known), 1 + np.count_nonzero(np.diff(known))
    if _matches(ID_NAME, name):
        return "id" if n_distinct > n / 2 else "category"
    if n < FEW_VALUES or n_distinct < 0.98 * n - 1:
        return "number"
    # So many measurements in so narrow a range would have repeated by chance.
    is_consecutive = n > 2 * FEW_VALUES and known[-1] - known[0] < 2 * n
    is_long = known[0] >= 1e7 and int(np.log10(known[0])) == int(np.log10(known[-1]))
    looks_like_ids = (is_consecutive or is_long) and not MEASURE_NAME.search(name)
    return "id" if looks_like_ids or _matches(MAY_NAME_ID, name) else "number"


def _matches(pattern: re.Pattern[str], name: Name) -> bool:
    return isinstance(name, str) and bool(pattern.fullmatch(name))
