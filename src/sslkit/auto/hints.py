"""The reading of all that a user knows of the classes: their list, y with its sets, and votes."""

import difflib
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore.base.supervision.annotations import Annotations, Origin
from sslcore.base.types import Indices
from sslkit._base.findings import FindingError
from sslkit._base.label_warnings import warn_of_odd_classes
from sslkit._base.labels import answer_table, as_labels, read_classes
from sslkit._base.markers import as_vector, is_auto, rows_marked
from sslkit._base.sample_weight import annotations_of, as_weights
from sslkit._base.validation import in_memory, is_dask

WORD_BREAK = re.compile(r"_+|(?<=[a-z])(?=[A-Z][a-z])")


@dataclass(frozen=True)
class SourceVotes:
    """A source's `name`, the `rows` on which it voted, and each vote's place among its `values`."""

    name: Any
    rows: Indices
    codes: Indices
    values: NDArray[Any]


def read_class_list(classes: Any) -> tuple[NDArray[Any], list[str] | None]:
    """Return the sorted classes and a text that tells each, or None if they are bare numbers."""
    if isinstance(classes, str | bytes) or not np.iterable(classes):
        raise TypeError(
            f"classes must be a list of names or a dict of descriptions, got {classes!r}."
        )
    listed = list(classes)
    if not all(isinstance(name, Hashable) for name in listed):
        raise TypeError(f"In classes, each name must be one string or number; got {classes!r}.")
    given = dict(classes) if isinstance(classes, Mapping) else dict.fromkeys(listed)
    names, is_missing = as_vector(list(given))
    if is_missing.any() or len(given) < max(len(listed), 2):
        raise ValueError(f"classes must name two classes or more, each once; got {classes!r}.")
    if not all(isinstance(text, str | None) for text in given.values()):
        raise TypeError("In classes, each description must be a string or None.")
    names = np.sort(as_labels(names))
    words = [WORD_BREAK.sub(" ", name) if isinstance(name, str) else "" for name in names.tolist()]
    texts = [
        ": ".join(filter(None, [word.strip(), given[name]]))
        for name, word in zip(names.tolist(), words, strict=True)
    ]
    return names, texts if all(texts) else None


def read_votes(votes: Any, n_rows: int, unlabeled: Any) -> list[SourceVotes]:
    """Read a table with a column for each source. A gap, or the mark of no label, is no vote."""
    if sp.issparse(votes):
        raise TypeError("A sparse matrix cannot tell a gap from 0. Use pandas' sparse columns.")
    sources = []
    for name, column in _as_frame(in_memory(votes)).items():
        if len(column) != n_rows:
            raise ValueError(f"votes has {len(column):,} rows, but X has {n_rows:,}.")
        is_stored = isinstance(column.dtype, pd.SparseDtype) and pd.isna(column.dtype.fill_value)
        rows = column.array.sp_index.indices if is_stored else np.flatnonzero(column.notna())
        try:
            codes, distinct = pd.factorize(column.iloc[rows])
            if distinct.dtype.kind == "f":  # Gaps turn whole numbers into floats.
                distinct = as_labels(np.asarray(distinct)).astype(np.int64)
        except (TypeError, ValueError):
            message = f"In votes, each cell of {name!r} must be one class or a gap."
            raise TypeError(message) from None
        values, is_gap = as_vector(list(distinct))
        is_gap[~is_gap] = rows_marked(values[~is_gap], -1 if is_auto(unlabeled) else unlabeled)
        is_vote = ~np.append(is_gap, True)[codes]
        places = (np.cumsum(~is_gap) - 1)[codes[is_vote]]
        sources.append(SourceVotes(name, rows[is_vote].astype(np.intp), places, values[~is_gap]))
    if len({source.name for source in sources}) < len(sources):
        raise ValueError("Two columns of votes have the same name.")
    return sources


def without_votes(X: Any, votes: Any) -> Any:
    """Drop from a frame the columns that are also among the votes.

    As a feature, a source would confirm itself, and a new row would need its vote.
    """
    votes = votes.to_frame() if hasattr(votes, "to_frame") else votes
    if type(X) is not type(votes) or is_dask(X) or not hasattr(X, "dtypes"):
        return X
    shared = (name for name in votes.columns if isinstance(name, str) and name in X.columns)
    copied = {name for name in shared if X[name].equals(votes[name])}
    kept = [name for name in X.columns if name not in copied]
    return X[kept] if copied and kept else X


def _as_frame(votes: Any) -> pd.DataFrame:
    if hasattr(votes, "to_pandas"):
        votes = votes.to_pandas()
    if isinstance(votes, list | tuple):
        votes = np.array(votes, object)
    return pd.DataFrame(votes, copy=False)


def read_hints(
    y: Any,
    unlabeled: Any,
    sample_weight: Any,
    listed: NDArray[Any] | None,
    votes: list[SourceVotes],
) -> tuple[NDArray[Any], Annotations]:
    """Return the classes, and the labels, sets and votes as answers about them."""
    values, is_gap = as_vector(y)
    weights = as_weights(sample_weight, len(values))
    if listed is not None and is_auto(unlabeled) and rows_marked(listed, -1).any():
        unlabeled = None
    ignored = None if weights is None else weights == 0
    in_y, codes, sets = read_classes(values, is_gap, unlabeled, ignored, may_be_one=True)
    classes = _all_classes(in_y, listed, votes)
    k = len(classes)
    table, codes = answer_table(_places(in_y, classes, "y"), k, codes, sets)
    answers = annotations_of(table, codes, weights if (codes >= 0).any() else None, None)
    parts = [replace(answers, origins=np.where(answers.codes < k, answers.origins, Origin.HINTED))]
    for number, source in enumerate(votes, 1):
        voted = _places(source.values, classes, f"The column {source.name!r} of votes")
        parts.append(Annotations.of(source.rows, table, voted[source.codes]).voted_by(number))
    return classes, Annotations.joined(parts)


def _all_classes(
    in_y: NDArray[Any], listed: NDArray[Any] | None, votes: list[SourceVotes]
) -> NDArray[Any]:
    if listed is not None:
        return listed
    seen = in_y.tolist() + [name for source in votes for name in source.values.tolist()]
    classes = np.unique(as_labels(np.array(list(dict.fromkeys(seen)), object)))
    if len(classes) < 2:
        raise ValueError(
            f"y and votes hold only the classes {classes.tolist()}, and it takes two. If -1 is a "
            "class, list it in classes. For positives alone, use PositiveUnlabeledClassifier."
        )
    warn_of_odd_classes(classes, sum(len(source.rows) for source in votes) + len(in_y) ** 2)
    return classes


def _places(values: NDArray[Any], classes: NDArray[Any], owner: str) -> Indices:
    """Find each value among the classes, and refuse one that is not there."""
    place_of = {name: place for place, name in enumerate(classes.tolist())}
    for label in values.tolist():
        if label not in place_of:
            spelled = {str(name).casefold(): name for name in place_of}
            nearest = spelled[difflib.get_close_matches(str(label).casefold(), spelled, 1, 0)[0]]
            raise FindingError(
                f"{owner} holds {label!r}, which is not among the classes. The nearest is "
                f"{nearest!r}. Correct it, or add it to classes.",
                "unlisted_class",
                label=label,
                nearest=nearest,
            )
    return np.array([place_of[label] for label in values.tolist()], np.intp)
