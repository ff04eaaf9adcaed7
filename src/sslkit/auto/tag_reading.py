"""A user's tags, whether they come as a matrix, as sets or as single classes."""

import ast
import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Floats, Indices
from sslkit._base.label_warnings import warn_of_spellings
from sslkit._base.labels import read_labels, read_seeds
from sslkit._base.markers import is_missing, with_nulls_kept
from sslkit._base.sample_weight import annotations_of
from sslkit._base.validation import check_sparse, in_memory, unmasked

QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
LIST = re.compile(rf"\[\s*(?:{QUOTED}(?:\s*,\s*{QUOTED})*\s*)?]")
TAG_FORMS = (
    "Y must be a matrix with a column of 0 and 1 for each tag, and -1 or a gap where that is not "
    "known; or hold a set of tags for each row, and None for an unlabeled one"
)


@dataclass(frozen=True)
class TagTable:
    """The `values`, (n_known, n_tags), of the sorted `rows` among `n_rows`, with NaN where unknown.

    If it `is_single`, each row was given one class, and not a set.
    """

    n_rows: int
    rows: Indices
    values: Floats
    names: NDArray[Any]
    is_single: bool = False

    def annotations(self, sample_weight: Any) -> Annotations:
        codes = np.full(self.n_rows, -1)
        codes[self.rows] = np.arange(len(self.rows))
        return annotations_of(self.values, codes, in_memory(sample_weight), None)


def read_tags(Y: Any, names: NDArray[Any] | None = None) -> TagTable:
    """Read a matrix, sets of tags or single classes. With `names`, the columns are those tags."""
    Y = in_memory(Y)
    if hasattr(Y, "to_pylist") and not hasattr(Y, "columns"):
        Y = Y.to_pylist()
    elif sp.issparse(Y):
        check_sparse(Y, "Y")
        Y = Y.toarray()
    elif not isinstance(Y, list | tuple) and not hasattr(Y, "shape"):
        Y = np.asarray(Y)
    if isinstance(Y, list | tuple) or len(Y.shape) == 1:
        if any(map(_spells_list, Y)):
            return _from_sets([_parsed(row) if _spells_list(row) else row for row in Y], names)
        if not (listed := list(filter(_is_listed, Y))):
            return _from_classes(Y, names)
        if not _is_matrix(listed):
            return _from_sets(list(Y), names)
        Y = np.array(
            [list(row) if _is_listed(row) else [None] * len(listed[0]) for row in Y], object
        )
    elif Y.shape[1:] == (1,) and not _is_matrix([np.asarray(Y).ravel()]):
        return read_tags(column_or_1d(Y, warn=True), names)
    table = _from_matrix(Y)
    if names is None or table.names.tolist() == names.tolist():
        return table
    if sorted(map(str, table.names)) == sorted(map(str, names)):
        order = pd.Index(map(str, table.names)).get_indexer(map(str, names))
        return replace(table, values=table.values[:, order], names=names)
    if isinstance(names[0], str) and isinstance(table.names[0], str):
        raise ValueError(f"Y has the tags {table.names.tolist()}, and the model {names.tolist()}.")
    if len(table.names) != len(names):
        raise ValueError(f"Y has {len(table.names)} tags, but the model has {len(names)}.")
    return replace(table, names=names)


def _is_listed(row: Any) -> bool:
    return isinstance(row, Collection) and not isinstance(row, str | bytes)


def _spells_list(row: Any) -> bool:
    return isinstance(row, str) and bool(LIST.fullmatch(row.strip()))


def _parsed(text: str) -> Any:
    """Return the list that a text holds in JSON, or as pandas writes one to a file."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return parse(text.strip())
    return text


def _is_matrix(listed: list[Any]) -> bool:
    """Whether the rows are sequences of one length that hold nothing but 0, 1, -1 and gaps."""
    if len(set(map(len, listed))) != 1 or any(isinstance(row, set | frozenset) for row in listed):
        return False
    return len(listed[0]) > 0 and all(
        is_missing(cell) or cell in (0, 1, -1) for row in listed for cell in row
    )


def _from_matrix(Y: Any) -> TagTable:
    columns = getattr(Y, "column_names", getattr(Y, "columns", None))
    cells = np.asarray(with_nulls_kept(unmasked(Y)))
    if cells.ndim != 2 or 0 in cells.shape:
        raise ValueError(f"{TAG_FORMS}. It has the shape {cells.shape}.")
    if cells.dtype.kind == "O":
        cells = np.where(pd.isna(cells), -1, cells)
    is_known = (cells == 0) | (cells == 1)
    if len(bad := np.argwhere(~is_known & (cells != -1) & (cells == cells))):
        row, column = bad[0]
        value = cells[row, [column]].tolist()[0]
        raise ValueError(f"{TAG_FORMS}. Row {row} has {value!r} in column {column}.")
    rows = np.flatnonzero(is_known.any(axis=1))
    values = np.where(is_known[rows], cells[rows] == 1, np.nan)
    names = np.arange(cells.shape[1]) if columns is None else np.array(list(columns), object)
    return TagTable(len(cells), rows, values, names)


def _from_classes(y: Any, names: NDArray[Any] | None) -> TagTable:
    if names is None:
        classes, codes = (labels := read_labels(y, "auto", None, None)).classes, labels.codes
    else:
        classes, codes = read_seeds(y, "auto")
    if joined := [
        name for name in classes.tolist() if isinstance(name, str) and {*",;|"} & {*name}
    ]:
        raise ValueError(
            f"{TAG_FORMS}. It holds texts such as {joined[0]!r}: split them into lists."
        )
    rows, names = np.flatnonzero(codes >= 0), classes if names is None else names
    values = classes[codes[rows], None].astype(object) == names.astype(object)
    return TagTable(len(codes), rows, values.astype(np.float64), names, is_single=True)


def _from_sets(sets: list[Any], names: NDArray[Any] | None) -> TagTable:
    known = {}
    for row, tags in enumerate(sets):
        if _is_listed(tags):
            known[row] = set(tags.tolist() if isinstance(tags, np.ndarray) else tags)
        elif not (is_missing(tags) or tags == -1):
            cure = (
                "Split a text of tags into a list" if isinstance(tags, str) else "Put it in a set"
            )
            raise ValueError(f"{TAG_FORMS}. Row {row} is the single value {tags!r}. {cure}.")
    if names is None:
        try:
            tags = sorted(set().union(*known.values()))
        except TypeError:
            raise TypeError("The tags in Y must be all strings or all numbers.") from None
        if not tags:
            raise ValueError("Y holds no tag. Give some rows a set with at least one.")
        if any(map(is_missing, tags)):
            raise ValueError("A set in Y holds an empty tag. Write None for a whole unlabeled row.")
        warn_of_spellings([tag for tag in tags if isinstance(tag, str)], "tags")
        names = np.array(tags, object if isinstance(tags[0], str) else None)
    places = {tag: at for at, tag in enumerate(names.tolist())}
    values = np.zeros((len(known), len(names)))
    for cells, tags in zip(values, known.values(), strict=True):
        cells[[places[tag] for tag in tags if tag in places]] = 1
    return TagTable(len(sets), np.array(list(known), np.intp), values, names)
