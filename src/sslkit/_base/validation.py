"""Checks of X, parameters and memory, whose errors name a cause and a cure."""

import copy
import inspect
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from sslcore.base.limits import available_memory
from sslcore.base.types import Matrix
from sslcore.geometry.graph.distances import holds_distances

MEGABYTE = 1 << 20
FLOATS = [np.float64, np.float32]


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the nearest caller outside sslkit."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("sslkit."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def all_or_nothing(estimator: BaseEstimator) -> Iterator[None]:
    """Clear the fitted attributes, and restore them if the block fails or is interrupted."""
    before = dict(vars(estimator))
    for name in before:
        if name.endswith("_") and not name.startswith("_"):
            delattr(estimator, name)
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def in_memory(X: Any) -> Any:
    """Return a Dask collection computed, and any other X `collected`."""
    return X.compute() if is_dask(X) else collected(X)


def collected(X: Any) -> Any:
    """Return a lazy frame, Arrow batches or an array with fields as a frame. Dask stays lazy."""
    if isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
        fields = {name: unmasked(X[name]) for name in X.dtype.names}
        return pd.DataFrame({name: list(x) if x.ndim > 1 else x for name, x in fields.items()})
    if isinstance(X, np.ndarray | pd.DataFrame | list | None) or is_dask(X):
        return X
    if isinstance(X, pa.RecordBatch | pa.RecordBatchReader):
        return pa.table(X)
    wrapped = nw.from_native(X, allow_series=True, pass_through=True)
    return wrapped.collect().to_native() if isinstance(wrapped, nw.LazyFrame) else X


def check_sparse(X: Any, name: str) -> None:
    """Raise if a sparse matrix's indices are corrupt, before a conversion can follow them."""
    if sp.issparse(X) and hasattr(X, "check_format"):
        try:  # on a copy, since the check may tidy up
            copy.copy(X).check_format(full_check=True)
            if (np.diff(X.indptr) < 0).any():  # SciPy skips this where the last pointer is 0
                raise ValueError("indptr must be a non-decreasing sequence")
        except ValueError as error:
            message = f"The sparse matrix {name} is corrupt: {error}. Rebuild it."
            raise ValueError(message) from error


def check_rows(estimator: BaseEstimator, X: Any, *, reset: bool) -> Matrix:
    """Return X as a finite ndarray or canonical CSR array, of float32 or float64.

    Where only the user's own kernel function reads the rows, they may be a vector of strings.
    """
    if not reset:
        check_is_fitted(estimator)
    X = unmasked(in_memory(X))
    if getattr(estimator, "_takes_texts", False):
        is_texts = _is_texts(X)
        if not reset and is_texts == hasattr(estimator, "n_features_in_"):
            raise TypeError(
                f"X must hold {'numbers' if is_texts else 'strings'}, as it did in fit."
            )
        if is_texts:
            return np.array(list(X), dtype=object)
    check_sparse(X, "X")
    try:
        X = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=FLOATS)
    except ValueError as error:
        if not (cause := re.match("could not convert string.*|Input X contains NaN", str(error))):
            raise
        raise ValueError(
            f"{cause[0][:80]}. X must hold a number in every cell: encode texts and categories, "
            "and fill the gaps, by a TableEncoder in a pipeline. SemiSupervisedClassifier has one."
        ) from None
    return _canonical(X)


def paired(
    X: Any, y: Any, weights: Any = None, name: str = "y", *, in_one_pass: bool = False
) -> tuple[Any, Any]:
    """Return y and the weights with their rows in the order of X's.

    In memory that is the order that they have. Dask reorders a frame, so there the index decides.
    Unless the caller reads y and X `in_one_pass`, that order must also be the same in every pass.
    """
    if is_dask(X):
        from sslkit._base.dask_rows import aligned

        return aligned(X, y, weights, name, in_one_pass)
    y, weights = in_memory(y), in_memory(weights)
    _check_order(X, y, "X", name)
    first, indexed = ("X", X) if hasattr(X, "iloc") else ("y", y)
    _check_order(indexed, weights, first, "sample_weight")
    return y, weights


def _check_order(X: Any, y: Any, first: str, name: str) -> None:
    """Warn if two pandas objects, called `first` and `name`, have one index in two orders."""
    if not (hasattr(X, "iloc") and hasattr(y, "iloc")) or X.index.equals(y.index):
        return
    if len(X) == len(y) and X.index.is_unique and y.index.is_unique and y.index.isin(X.index).all():
        warn(
            f"{first} and {name} have one index in two orders, but rows are paired by position. "
            f"If the index tells which belong together, pass {name}.loc[{first}.index]."
        )


def check_fit_arguments(
    estimator: Any, X: Any, y: Any, weights: Any, *, in_one_pass: bool = False
) -> tuple[Any, Any]:
    """Require a y, and return it and the weights `paired` with X."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    return paired(X, y, weights, in_one_pass=in_one_pass)


def check_label_count(X: Any, codes: Any) -> None:
    try:
        check_consistent_length(X, codes)
    except ValueError as error:
        raise ValueError(
            f"{error}. y needs an entry for every row of X: None or -1 for an unlabeled one."
        ) from None


def check_values(X: Any) -> Matrix:
    """Return a block of rows as `check_rows` would, without checking its columns."""
    check_sparse(X, "X")
    return _canonical(check_array(unmasked(X), "csr", dtype=FLOATS, input_name="X"))


def unmasked(X: Any) -> Any:
    """Return X with a gap for each masked entry. NumPy would take the value underneath."""
    if not isinstance(X, np.ma.MaskedArray):
        return X
    if X.dtype.kind in "biuf":
        return np.ma.filled(X.astype(np.float32 if X.dtype == np.float32 else np.float64), np.nan)
    if X.dtype.kind in "mM":
        return X.filled(np.array(["NaT"], X.dtype)[0])
    return np.where(np.ma.getmaskarray(X), np.array(None), X.data.astype(object))


def _canonical(X: Matrix) -> Matrix:
    if sp.issparse(X):
        X = sp.csr_array((X.data, X.indices, X.indptr), shape=X.shape)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X


def _is_texts(X: Any) -> bool:
    is_column = np.shape(X)[1:] == (1,) if hasattr(X, "iloc") else False
    if isinstance(X, str) or (is_column and X.iloc[:1, 0].map(type).eq(str).any()):
        raise TypeError("Strings must come as a list or a Series, with one for each row.")
    is_vector = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
    if not (is_vector and any(isinstance(row, str) for row in X)):
        return False
    if not all(isinstance(row, str) for row in X):
        raise TypeError("X mixes strings with other values, such as missing ones. Drop those rows.")
    return True


def check_weights(W: Matrix, shape: tuple[int, int], name: str) -> None:
    """Raise unless the graph W has this shape and no negative value. W must be finite."""
    if W.shape != shape:
        raise ValueError(
            f"{name} must be a graph of shape {shape}, with a column for every labeled and "
            f"unlabeled training row; got {W.shape}."
        )
    if W.min() < 0:
        raise ValueError(
            f"Negative values in data: {name} must hold similarities, which are 0 or more. "
            "Clip or shift them."
        )


def check_graph(W: Matrix, n_rows: int, name: str) -> None:
    """Check the weights among the training rows, and warn if they seem to be distances."""
    check_weights(W, (n_rows, n_rows), name)
    if holds_distances(W):
        warn(
            f"{name} seems to hold distances, as rows that are alike have the smaller values. It "
            "is read as similarities, unlike in scikit-learn. Convert it, for example by "
            "exp(-distance**2 / scale), or use NeighborGraph().fit(rows).affinity_."
        )


def seed_from(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_number(name: str, value: Any, interval: str, *, also: Collection[Any] = ()) -> None:
    """Require a real number in an interval written like "(0, 1]", or a value in `also`."""
    if isinstance(value, str | None) and value in also:
        return
    expected = " or ".join([f"a number in {interval}", *map(repr, also)])
    if isinstance(value, bool) or not isinstance(value, Real):
        error = ValueError if isinstance(value, str) and also else TypeError
        raise error(f"{name} must be {expected}, got {value!r}.")
    low, high = map(float, interval[1:-1].split(","))
    on_closed_end = (value == low and interval[0] == "[") or (value == high and interval[-1] == "]")
    if not (low < float(value) < high or on_closed_end):
        raise ValueError(f"{name} must be {expected}, got {value!r}.")


def check_count(
    name: str, value: Any, most: int = 2**31 - 1, least: int = 1, *, or_none: bool = False
) -> None:
    if or_none and value is None:
        return
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number{' or None' * or_none}, got {value!r}.")
    check_number(name, value, f"[{least}, {most}]")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_memory(what: str, n_bytes: float, cure: str) -> None:
    """Raise if so many bytes could never fit in the memory that this process may use."""
    if n_bytes > (available := available_memory()):
        raise ValueError(
            f"{what} would take {n_bytes / 2**30:.1f} GB, and this machine leaves the process "
            f"{available / 2**30:.1f} GB. {cure}"
        )
