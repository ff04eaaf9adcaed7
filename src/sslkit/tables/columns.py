"""How a column becomes features. Each kind sets two rows about 1 apart."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer

from sslcore._base.types import Floats, Matrix
from sslkit.tables.table import Cells, folded

MAX_CATEGORIES, MAX_WORDS = 1000, 100_000  # the commonest are kept
WHOLE = re.compile(r"0*([0-9]+)(?:\.0)?")
IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces, so each counts as a word
# Stored vocabularies rely on this. \w lacks the vowel signs of Indic scripts, so they are added.
WORD = rf"[{IDEOGRAPHS}]|(?:[^\W{IDEOGRAPHS}]|[\u0900-\u0963\u0966-\u0dff])+"


@dataclass(frozen=True)
class Numbers:
    """A gap gets `fill`. With a `unit`, x becomes asinh((x - fill) / unit), which tames tails."""

    name: str
    fill: float | None = None
    unit: float | None = None
    marks_gaps: bool = False

    @classmethod
    def of(cls, name: str, numbers: Floats) -> Self:
        known = numbers[~np.isnan(numbers)]
        deviations = np.abs(known - (median := float(np.median(known))))
        spread = np.median(deviations[deviations > 0]) if deviations.any() else 1
        return cls(name, median, 2 * float(spread), len(known) < len(numbers))

    def __call__(self, numbers: Floats) -> Matrix:
        gaps = np.isnan(numbers)
        values = np.where(gaps, self.fill or 0, numbers)
        if self.unit:
            with np.errstate(over="ignore"):
                values = np.arcsinh(np.clip((values - (self.fill or 0)) / self.unit, -1e30, 1e30))
        return np.column_stack([values, gaps] if self.marks_gaps else [values])


@dataclass(frozen=True)
class Categories:
    """An indicator for each value; an empty cell is one too. Any other value has none."""

    name: str
    values: list[str]

    @classmethod
    def of(cls, cells: Cells) -> Self:
        counts = Counter[str]()
        for value, count in zip(cells.values, cells.counts.tolist(), strict=True):
            counts[_category(value)] += count
        return cls(cells.name, sorted(value for value, _ in counts.most_common(MAX_CATEGORIES)))

    def __call__(self, cells: Cells) -> Matrix:
        places = {value: place for place, value in enumerate(self.values)}
        columns = np.array([places.get(_category(value), -1) for value in cells.values])[
            cells.codes
        ]
        rows = np.flatnonzero(columns >= 0)
        shape = len(columns), len(places)
        ones = np.full(len(rows), 0.5**0.5, np.float32)  # two categories lie 1 apart
        return sp.csr_array((ones, (rows, columns[rows])), shape)


@dataclass(frozen=True)
class Text:
    """Sublinear tf-idf, at unit length."""

    name: str
    words: list[str]
    idf: Floats

    @classmethod
    def of(cls, cells: Cells) -> Self:
        try:
            fitted = _vectorizer(max_features=MAX_WORDS).fit(cells.values)
        except ValueError:
            raise ValueError(f"Column {cells.name!r} holds no word. Pass --ignore.") from None
        return cls(cells.name, fitted.get_feature_names_out().tolist(), fitted.idf_.astype(float))

    def __call__(self, cells: Cells) -> Matrix:
        vectorizer = _vectorizer(vocabulary=self.words)
        vectorizer.idf_ = self.idf
        return sp.csr_array(vectorizer.transform(cells.values))[cells.codes]


Column: TypeAlias = Numbers | Categories | Text


def _category(value: str) -> str:
    """The same for 7, 07 and 7.0, as one tool or another writes a code."""
    whole = WHOLE.fullmatch(value)
    return whole[1] if whole else folded(value)


def _vectorizer(**settings: object) -> TfidfVectorizer:
    return TfidfVectorizer(
        preprocessor=folded, token_pattern=WORD, sublinear_tf=True, dtype=np.float32, **settings
    )
