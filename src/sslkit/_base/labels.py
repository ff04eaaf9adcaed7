"""Reading y: which rows are labeled, with what, and in which shares the pool is expected."""

import warnings
from collections.abc import Mapping
from numbers import Number, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from sslcore._base.types import Floats, Indices, Mask
from sslcore.supervision.labels import Labels
from sslcore.supervision.sets import LabelSets

CALLER = 5  # the stack level of whoever called fit
NEARLY_ALL = 0.8
MARKERS = "-1", "-1.0", "", "nan", "None", "<NA>"
WORDS_FOR_NONE = "?", "n/a", "na", "unknown", "unlabeled", "unlabelled"
NO_SETS = (
    "y holds sets of classes, which only LandmarkTSVM, EMNaiveBayes and EMGaussianMixture take. "
    "Use one of those, or mark these rows as unlabeled."
)


def read_labels(y: Any, unlabeled: Any, class_prior: Any) -> Labels:
    classes, codes, sets = _read_classes(y, unlabeled)
    if len(classes) == 0:
        raise ValueError("y has no labeled row. Label at least one row of each class.")
    if len(classes) == 1:
        raise ValueError(
            f"The labeled rows hold only one class, {classes.tolist()[0]!r}. "
            "Label at least one row of each class, and of two classes at least."
        )
    counts = np.bincount(codes[codes >= 0], minlength=len(classes)).astype(np.float64)
    if not counts.all():
        _check_that_sets_part(classes, counts == 0, sets)
        counts[counts == 0] = counts[counts > 0].mean() if counts.any() else 1
    prior = _read_prior(class_prior, classes, counts)
    return Labels(classes, codes, prior, class_prior is not None, sets)


def read_seeds(y: Any, unlabeled: Any) -> tuple[NDArray[Any], Indices]:
    """For clustering, where y may name any number of classes: those, and the rows' codes."""
    classes, codes, sets = _read_classes(y, unlabeled, may_be_one=True)
    if sets:
        raise TypeError(NO_SETS)
    return classes, codes


def read_answers(y: Any, unlabeled: Any, classes: NDArray[Any]) -> tuple[NDArray[Any], Mask]:
    """The labels to score against, and their rows. A marker that was fitted as a class counts."""
    values, skipped = _as_vector(y)
    skipped |= _take_sets(values)[0]
    marker = -1 if _is_auto(unlabeled) else unlabeled
    if not _marked(classes, marker).any():
        skipped[~skipped] = _marked(values[~skipped], marker)
    if skipped.all():
        raise ValueError("y has no labeled row to score against.")
    return _as_labels(values[~skipped]), ~skipped


def _read_classes(
    y: Any, unlabeled: Any, *, may_be_one: bool = False
) -> tuple[NDArray[Any], Indices, LabelSets | None]:
    values, pool = _as_vector(y)
    has_set, found = _take_sets(values)
    distinct = {members: code for code, members in enumerate(dict.fromkeys(found))}
    if distinct:  # their members are read as further rows
        members, is_missing = _as_vector([member for each in distinct for member in each])
        values, pool = np.append(values[~has_set], members), np.append(pool[~has_set], is_missing)
    if _is_auto(unlabeled):
        if not pool.any():
            pool = _marked(values, -1) if may_be_one else _minus_ones(values)
    elif np.ndim(unlabeled) > 0:
        raise TypeError(f"unlabeled must be 'auto' or a single marker, got {unlabeled!r}.")
    else:
        pool[~pool] = _marked(values[~pool], unlabeled)
    n_plain, codes = int(np.sum(~has_set)), np.full(len(values), -1, dtype=np.intp)
    if pool[n_plain:].any():
        raise ValueError(
            "A set in y holds the mark of an unlabeled row. Sets may hold only classes."
        )
    classes, codes[~pool] = np.unique(_as_labels(values[~pool]), return_inverse=True)
    if not pool.any():
        _check_for_missed_marker(classes, unlabeled)
    if _is_auto(unlabeled):
        _check_for_second_marker(classes, () if pool.any() else WORDS_FOR_NONE)
    if not distinct:
        return classes, codes, None

    table = np.zeros((len(distinct), len(classes)), dtype=bool)
    table[np.repeat(range(len(distinct)), list(map(len, distinct))), codes[n_plain:]] = True
    row_codes, set_codes = np.full((2, len(has_set)), -1, dtype=np.intp)
    row_codes[~has_set], set_codes[has_set] = codes[:n_plain], [distinct[each] for each in found]
    return classes, row_codes, LabelSets.of(table, set_codes)


def _take_sets(values: NDArray[Any]) -> tuple[Mask, list[frozenset[Any]]]:
    """The rows with a set of several classes, and those sets. A set of one is made its label."""
    has_set, found = np.zeros(len(values), dtype=bool), []
    if values.dtype.kind == "O" and not {set, frozenset}.isdisjoint(map(type, values)):
        for row, value in enumerate(values):
            if isinstance(value, set | frozenset):
                if not value:
                    raise ValueError(f"y has an empty set in row {row}. For no label, use None.")
                if len(value) == 1:
                    (values[row],) = value
                else:
                    has_set[row] = True
                    found.append(frozenset(value))
    return has_set, found


def _check_that_sets_part(classes: NDArray[Any], is_bare: Mask, sets: LabelSets | None) -> None:
    """A class without a label must differ from every other such class in some set."""
    columns = sets.table[:-1].T[is_bare] if sets else np.zeros((is_bare.sum(), 1), dtype=bool)
    _, groups, sizes = np.unique(columns, axis=0, return_inverse=True, return_counts=True)
    if (is_lost := (sizes[groups.ravel()] > 1) | ~columns.any(axis=1)).any():
        raise ValueError(
            f"Neither a label nor a set tells the classes {classes[is_bare][is_lost].tolist()} "
            "from the others. Label a row of each."
        )


def _is_auto(unlabeled: Any) -> bool:
    return isinstance(unlabeled, str) and unlabeled == "auto"


def _as_vector(y: Any) -> tuple[NDArray[Any], Mask]:
    """y as an array that keeps each value's type, and where its values are missing."""
    if np.ma.isMaskedArray(y):
        y = np.where(np.ma.getmaskarray(y), np.array(None), y.data.astype(object))
    elif isinstance(y, list | tuple):  # NumPy would turn ["a", nan] into ["a", "nan"]
        y = np.array(y, dtype=object)
    elif hasattr(getattr(y, "dtype", None), "na_value"):  # and pandas' Int64 into floats
        y = y.astype(object)
    values = np.asarray(y)
    values = column_or_1d(values.astype(object) if values.dtype.kind == "T" else values, warn=True)
    if values.dtype.kind == "O":
        return values.copy(), np.fromiter(map(_is_missing, values), dtype=bool, count=len(values))
    if values.dtype.kind in "US":
        return values, values == values.dtype.type()
    return values, values != values


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value
    # NaN and NaT differ from themselves; pd.NA compares to pd.NA.
    return value is None or ((value == value) is not True and (value == value) is not np.True_)


def _marked(values: NDArray[Any], marker: Any) -> Mask:
    """Where the marker stands in values, none of them missing. A number matches its spellings."""
    if _is_missing(marker):
        return np.zeros(len(values), dtype=bool)
    forms = [marker]
    if isinstance(marker, Real) and values.dtype.kind in "OUS":
        spellings = [f"{float(marker):.17g}", str(float(marker))]
        forms += np.array(spellings, dtype="S" if values.dtype.kind == "S" else "U").tolist()
    return np.logical_or.reduce([values == form for form in forms])


def _minus_ones(values: NDArray[Any]) -> Mask:
    """The rows that -1 marks as unlabeled, in a y with no missing value."""
    marked = _marked(values, -1)
    others = values[~marked]
    if not marked.any() or len(others) == 0:
        return marked
    if (others == others[0]).all():
        warnings.warn(
            "-1 is taken as a class, since y holds only one other. Pass unlabeled=None to say so; "
            "if -1 marks unlabeled rows, label a row of a second class.",
            stacklevel=CALLER,
        )
        return np.zeros_like(marked)
    zeros = _marked(values, 0)
    if zeros.mean() >= NEARLY_ALL and (marked | zeros | _marked(values, 1)).all():
        warnings.warn(
            "y holds -1, 0 and 1 and is nearly all 0, yet -1 is taken to mark the unlabeled rows. "
            "If 0 does, as in SVMlight, pass unlabeled=0; if not, unlabeled=-1.",
            stacklevel=CALLER,
        )
    return marked


def _check_for_missed_marker(classes: NDArray[Any], unlabeled: Any) -> None:
    """No row is unlabeled: see that this was meant."""
    if not _is_auto(unlabeled) and isinstance(unlabeled, str) and classes.dtype.kind in "iuf":
        raise ValueError(
            f"unlabeled is the string {unlabeled!r}, but y holds numbers. "
            "Pass a number, None or 'auto'."
        )
    if _is_auto(unlabeled) and classes.dtype.kind == "u" and ~classes[-1] == 0:
        warnings.warn(
            f"{classes[-1]} is taken as a class, but it is what -1 becomes in {classes.dtype}. "
            f"If it marks unlabeled rows, pass unlabeled={classes[-1]}; if not, unlabeled=None.",
            stacklevel=CALLER,
        )


def _check_for_second_marker(classes: NDArray[Any], words: tuple[str, ...]) -> None:
    """-1 beside missing values, what a missing value becomes among strings, or one of the words."""
    names = classes.tolist()
    texts = {name: str(name).strip() for name in names}
    doubtful = [name for name, text in texts.items() if text in MARKERS or text.lower() in words]
    if len(names) > 2 and doubtful:
        name = doubtful[0]
        warnings.warn(
            f"{name!r} is taken as a class. If it marks unlabeled rows, pass unlabeled={name!r}; "
            "if not, unlabeled=None.",
            stacklevel=CALLER,
        )


def _as_labels(values: NDArray[Any]) -> NDArray[Any]:
    """Check that these values name classes; numbers held as objects get their own dtype back."""
    if values.dtype.kind == "O":
        kinds = set(map(type, values))
        if all(issubclass(kind, Number | np.bool_) for kind in kinds):
            values = np.array(values.tolist())
        elif kinds & {np.str_} and kinds <= {str, np.str_}:
            values = np.array(list(map(str, values)), dtype=object)
        elif not all(issubclass(kind, str) for kind in kinds):
            names = ", ".join(sorted(kind.__name__ for kind in kinds))
            raise TypeError(f"Labels must be all strings or all numbers, but y holds: {names}.")
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError("y contains infinity. Mark unlabeled rows with NaN or -1.")
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        raise ValueError(
            "Unknown label type: continuous. y must name classes, by whole numbers or strings."
        )
    return values


def _read_prior(class_prior: Any, classes: NDArray[Any], counts: Floats) -> Floats:
    names = classes.tolist()
    if class_prior is None:
        return counts / counts.sum()
    if isinstance(class_prior, str) and class_prior == "uniform":
        return np.full(len(names), 1 / len(names))
    if isinstance(class_prior, str) and class_prior == "estimate":
        raise ValueError(
            "Only SemiSupervisedClassifier takes class_prior='estimate'. Fit that, and pass its "
            "class_prior_ here."
        )
    if isinstance(class_prior, Mapping) or hasattr(class_prior, "iloc"):  # as from value_counts
        given = dict(class_prior)
        if set(given) != set(names):
            raise ValueError(f"class_prior must name the classes {names}, but names {list(given)}.")
        class_prior = [given[name] for name in names]
    shares = np.asarray(class_prior)
    if shares.dtype.kind not in "fiu" or shares.shape != classes.shape:
        raise ValueError(
            "class_prior must be None, 'uniform', a mapping from class to share, or one share for "
            f"each of the classes {names}; got {class_prior!r}."
        )
    if not ((shares >= 0).all() and abs(shares.sum() - 1) < 0.011):  # 0.33 three times will do
        raise ValueError(f"class_prior must be non-negative and sum to 1, got {shares.tolist()}.")
    return shares / shares.sum(dtype=np.float64)
