"""The reading of y: which rows are labeled, and with which class or set of classes."""

from itertools import compress
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslcore.base.supervision.labels import Labels
from sslcore.base.supervision.sets import LabelSets
from sslcore.base.types import Floats, Indices, Mask
from sslkit._base.class_prior import read_prior
from sslkit._base.label_warnings import ONE_CLASS_A_ROW, warn_of_odd_classes
from sslkit._base.markers import (
    WORDS_FOR_NONE,
    as_array,
    as_vector,
    check_for_missed_marker,
    check_for_second_marker,
    is_auto,
    rows_marked,
    rows_of_minus_one,
)
from sslkit._base.sample_weight import as_weights, weights_of_labels

NO_SETS = (
    "y holds sets of classes, which only SemiSupervisedClassifier, LandmarkTSVM, EMNaiveBayes and "
    "EMGaussianMixture take, and not from Dask. Use one of those, or mark these rows as unlabeled."
)


def read_labels(
    y: Any,
    unlabeled: Any,
    class_prior: Any,
    sample_weight: Any = None,
    positions: Indices | None = None,
) -> Labels:
    """Return the labels of a fit, with their prior and weights. A weight of 0 is no label.

    `positions` are the user's, if these are only some of the rows.
    """
    values, missing = as_vector(y)
    weights = as_weights(sample_weight, len(values))
    ignored = None if weights is None else weights == 0
    classes, codes, sets = read_classes(values, missing, unlabeled, ignored)
    has_label = codes >= 0
    if sets:
        has_label[sets.rows] = True
    weights = weights_of_labels(weights, has_label, positions)
    if len(classes) == 0:
        raise ValueError("y has no labeled row. Label at least one row of each class.")
    if len(classes) == 1:
        raise ValueError(
            f"The labeled rows{'' if sample_weight is None else ' of weight above 0'} hold only "
            f"one class, {classes.tolist()[0]!r}. "
            "Label at least one row of each class, and of two classes at least. "
            "If you know only positives, use PositiveUnlabeledClassifier."
        )
    labeled = codes >= 0
    warn_of_odd_classes(classes, int(labeled.sum()))
    amounts = None if weights is None else weights[labeled]
    counts = np.bincount(codes[labeled], amounts, len(classes)).astype(np.float64)
    if not counts.all():
        _check_that_sets_part(classes, counts == 0, sets)
        counts[counts == 0] = counts[counts > 0].mean() if counts.any() else 1
    prior = read_prior(class_prior, classes, counts)
    return Labels(classes, codes, prior, class_prior is not None, sets, weights)


def has_sets(y: Any) -> bool:
    """Whether y holds a set of classes in any row."""
    values = as_array(y)
    return values.dtype.kind == "O" and not {set, frozenset}.isdisjoint(map(type, values))


def read_seeds(y: Any, unlabeled: Any) -> tuple[NDArray[Any], Indices]:
    """Return the classes and the rows' codes for clustering, where y may have any number."""
    classes, codes, sets = read_classes(*as_vector(y), unlabeled, may_be_one=True)
    if sets:
        raise TypeError(NO_SETS)
    return classes, codes


def read_answers(y: Any, unlabeled: Any, classes: NDArray[Any]) -> tuple[NDArray[Any], Mask]:
    """Return the labels to score against, and a mask of their rows.

    A marker that was fitted as one of the `classes` counts as a label.
    """
    values, skipped = as_vector(y)
    skipped |= _take_sets(values)[0]
    marker = -1 if is_auto(unlabeled) else unlabeled
    if not rows_marked(classes, marker).any():
        skipped[~skipped] = rows_marked(values[~skipped], marker)
    if skipped.all():
        raise ValueError("y has no labeled row to score against.")
    return as_labels(values[~skipped]), ~skipped


def read_classes(
    values: NDArray[Any],
    pool: Mask,
    unlabeled: Any,
    ignored: Mask | None = None,
    *,
    may_be_one: bool = False,
) -> tuple[NDArray[Any], Indices, LabelSets | None]:
    """Return the sorted classes, each row's code or -1, and the rows' sets if there are any.

    `values`, `pool` and `ignored` have the shape (n_rows,). `pool` marks the missing values, and is
    overwritten. The `ignored` rows lose their labels, but do not change what marks a row as
    unlabeled.
    """
    ignored = np.zeros(len(values), dtype=bool) if ignored is None else ignored
    has_set, row_sets = _take_sets(values)
    row_sets = list(compress(row_sets, ~ignored[has_set]))
    distinct = {members: code for code, members in enumerate(dict.fromkeys(row_sets))}
    if distinct:  # The sets' members are read as further rows.
        members, is_missing = as_vector([member for group in distinct for member in group])
        values, pool = np.append(values[~has_set], members), np.append(pool[~has_set], is_missing)
    elif has_set.any():
        values, pool = values[~has_set], pool[~has_set]
    if is_auto(unlabeled):
        if not pool.any():
            pool = rows_marked(values, -1) if may_be_one else rows_of_minus_one(values)
    elif np.ndim(unlabeled) > 0:
        raise TypeError(f"unlabeled must be 'auto' or a single marker, got {unlabeled!r}.")
    else:
        pool[~pool] = rows_marked(values[~pool], unlabeled)
    n_plain, codes = int(np.sum(~has_set)), np.full(len(values), -1, dtype=np.intp)
    if pool[n_plain:].any():
        raise ValueError(
            "A set in y holds the mark of an unlabeled row. Sets may hold only classes."
        )
    known = ~pool
    known[:n_plain] &= ~ignored[~has_set]
    classes, codes[known] = np.unique(as_labels(values[known]), return_inverse=True)
    if not pool.any():
        check_for_missed_marker(classes, unlabeled)
    if is_auto(unlabeled):
        check_for_second_marker(classes, () if pool.any() else WORDS_FOR_NONE)
    if not has_set.any():
        return classes, codes, None

    table = np.zeros((len(distinct), len(classes)), dtype=bool)
    sizes = np.fromiter(map(len, distinct), int)
    table[np.repeat(np.arange(len(distinct)), sizes), codes[n_plain:]] = True
    row_codes, set_codes = np.full((2, len(has_set)), -1, dtype=np.intp)
    row_codes[~has_set] = codes[:n_plain]
    set_codes[has_set & ~ignored] = [distinct[group] for group in row_sets]
    return classes, row_codes, LabelSets.of(table, set_codes) if distinct else None


def answer_table(
    places: Indices, n_classes: int, codes: Indices, sets: LabelSets | None
) -> tuple[Floats, Indices]:
    """Turn the results of `read_classes` into the `values` of annotations, and the rows' codes.

    `places` are those of the classes that it found, among all `n_classes`.
    """
    table, codes = np.eye(n_classes), np.append(places, -1)[codes]
    if sets:
        codes[sets.rows] = n_classes + sets.codes[sets.rows]
        table = np.vstack([table, sets.table[:-1] @ table[places]])
    return table, codes


def _take_sets(values: NDArray[Any]) -> tuple[Mask, list[frozenset[Any]]]:
    """Return a mask of the rows that have a set of several classes, and those sets.

    In `values`, of shape (n_rows,), a set of one class is replaced by that class.
    """
    has_set, row_sets = np.zeros(len(values), dtype=bool), []
    if has_sets(values):
        for row, value in enumerate(values):
            if isinstance(value, set | frozenset):
                if not value:
                    raise ValueError(f"y has an empty set in row {row}. For no label, use None.")
                if len(value) == 1:
                    (values[row],) = value
                else:
                    has_set[row] = True
                    row_sets.append(frozenset(value))
    return has_set, row_sets


def _check_that_sets_part(classes: NDArray[Any], is_bare: Mask, sets: LabelSets | None) -> None:
    """Raise unless the sets tell each class without a label from every other such class."""
    columns = sets.table[:-1].T[is_bare] if sets else np.zeros((is_bare.sum(), 1), dtype=bool)
    _, groups, sizes = np.unique(columns, axis=0, return_inverse=True, return_counts=True)
    if (is_lost := (sizes[groups.ravel()] > 1) | ~columns.any(axis=1)).any():
        raise ValueError(
            f"Neither a label nor a set tells the classes {classes[is_bare][is_lost].tolist()} "
            "from the others. Label a row of each."
        )


def as_labels(values: NDArray[Any]) -> NDArray[Any]:
    """Return the values if they name classes, with numbers held as objects in their own dtype."""
    if values.dtype.kind == "O":
        kinds = set(map(type, values))
        if all(issubclass(kind, Number | np.bool_) for kind in kinds):
            values = np.array(values.tolist())
        elif kinds & {np.str_} and kinds <= {str, np.str_}:
            values = np.array(list(map(str, values)), dtype=object)
        elif not all(issubclass(kind, str) for kind in kinds):
            names = ", ".join(sorted(kind.__name__ for kind in kinds))
            hint = f" {ONE_CLASS_A_ROW}" if kinds & {list, tuple, np.ndarray} else ""
            raise TypeError(
                f"Labels must be all strings or all numbers, but y holds: {names}.{hint}"
            )
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError("y contains infinity. Mark unlabeled rows with NaN or -1.")
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        raise ValueError(
            "Unknown label type: continuous. y must name classes, by whole numbers or strings."
        )
    return values
