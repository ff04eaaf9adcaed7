"""A file's column of labels as numbers or as tags, for --task."""

import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sslkit import MultiLabelClassifier, SemiSupervisedRegressor
from sslkit_app.command.classes import ClassColumn, LabelColumn
from sslkit_app.command.columns import ColumnReader
from sslkit_app.command.label_lists import tags_of
from sslkit_app.command.spellings import (
    MARKS,
    MAX_CLASSES,
    key_of,
    non_answers_in,
    warn_of_non_answers,
)
from sslkit_app.files.arrays import TEXT, Heading
from sslkit_app.files.table import Cells, Table, counted, listed
from sslkit_app.files.types import Floats, Indices, Mask

TASKS = {"number": SemiSupervisedRegressor, "tags": MultiLabelClassifier}


def task_of(estimator: Any) -> str:
    """Return the --task that an estimator is for."""
    return next((task for task, kind in TASKS.items() if isinstance(estimator, kind)), "class")


def read_targets(
    task: str, cells: Cells, marker: str | None, reader: ColumnReader, known: Iterable[str] = ()
) -> LabelColumn:
    """Read the labels for the task "number" or "tags". The `known` tags keep their spelling."""
    marks = {"", key_of(marker or "")} | (MARKS if marker is None else set())
    is_marked = cells.where(lambda value: key_of(value) in marks) | (cells.counts == 0)
    if task == "tags":
        tags = _tags(cells, is_marked, marker, {key_of(tag): tag for tag in known})
        if (n_tags := len(frozenset().union(*filter(None, tags)))) > MAX_CLASSES:
            raise ValueError(
                f"It takes at most {MAX_CLASSES:,} tags, and {cells.name!r} has {n_tags:,}."
            )
        return LabelColumn(tags, cells.codes)
    non_answers = non_answers_in(cells.values, marker)
    is_non_answer = cells.where(lambda value: key_of(value) in non_answers)
    warn_of_non_answers(cells, is_non_answer, non_answers)
    numbers = _numbers(cells, np.flatnonzero(~is_marked & ~is_non_answer), reader)
    return LabelColumn(numbers, cells.codes)


def note_on(labels: LabelColumn) -> str:
    """Return the line on the labels: the classes' counts, the commonest tags, or the range."""
    if isinstance(labels, ClassColumn):
        sets = f" Rows that leave several classes open: {labels.n_sets:,}." * bool(labels.n_sets)
        return f"Labels: {counted(labels.counts) or 'none yet'}.{sets}"
    if labels.values.dtype == object:
        counts = Counter[str]()
        for tags, count in labels.tally.items():
            counts.update(dict.fromkeys(sorted(tags), count))
        return f"Tags: {listed(tag for tag, _ in counts.most_common()) or 'none yet'}."
    if not len(numbers := labels[labels.is_labeled]):
        return "Values: none yet."
    low, high = (float(f"{end:.6g}") for end in (numbers.min(), numbers.max()))
    return f"Values: from {low:,.15g} to {high:,.15g}."


def _numbers(cells: Cells, used: Indices, reader: ColumnReader) -> Floats:
    """Read the `used` distinct values as a column of numbers is read. The others are NaN."""
    first_rows = np.zeros(len(cells.values), np.intp)
    first_rows[cells.codes[::-1]] = cells.rows[::-1]
    texts = pa.array([cells.values[place] for place in used], TEXT)
    table = Table([Heading(cells.name)], [texts], first_rows[used], reader.head.style)
    if table.style.format in ("parquet", "json"):
        reader = ColumnReader(table, len(used), reader.decimal or ".")
    values, is_odd = np.full(len(cells.values), np.nan), np.zeros(len(cells.values), bool)
    if len(used):
        values[used], odd_rows = reader.numbers(table, 0)
        is_odd[used] = np.isin(table.rows, odd_rows)
    if is_odd.any():
        first = f"{cells.place_of(is_odd)}, which is no number."
        if is_odd.sum() > len(used) / 2:
            raise ValueError(f"{first} With --task number, labels are numbers.")
        warnings.warn(f"{first} Different cells there that are taken as gaps: {is_odd.sum():,}.")
    return values


def _tags(
    cells: Cells, is_marked: Mask, marker: str | None, spellings: dict[str, str]
) -> NDArray[Any]:
    """Return a set for each value, or None. Each tag gets its first spelling."""
    typed = {at: tags_of(cells.values[at]) for at in np.flatnonzero(~is_marked).tolist()}
    non_answers = non_answers_in({tag for tags in typed.values() for tag in tags}, marker)
    values, has_non_answer = np.full(len(is_marked), None), np.zeros_like(is_marked)
    for place, tags in typed.items():
        kept = [tag for tag in tags if key_of(tag) not in non_answers]
        has_non_answer[place] = len(kept) < len(tags)
        if kept or not tags:
            values[place] = frozenset(spellings.setdefault(key_of(tag), tag) for tag in kept)
    warn_of_non_answers(cells, has_non_answer, non_answers)
    return values
