"""Checks of X, of parameters and of memory. Each error names its cause and a cure."""

import copy
import math
import os
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from sslcore._base.types import Matrix

MEGABYTE = 1 << 20


def check_rows(estimator: BaseEstimator, X: Any, *, reset: bool) -> Matrix:
    """X as the core takes it: finite, float32 or float64, an ndarray or a canonical CSR array."""
    if sp.issparse(X) and hasattr(X, "check_format"):
        try:  # before any conversion follows the indices; on a copy, since the check may tidy up
            copy.copy(X).check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"The sparse matrix X is corrupt: {error}. Rebuild it.") from error
    X = validate_data(
        estimator, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32]
    )
    if sp.issparse(X):
        X = sp.csr_array((X.data, X.indices, X.indptr), shape=X.shape)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X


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


def check_count(name: str, value: Any, most: int = 2**31 - 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}.")
    check_number(name, value, f"[1, {most}]")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_memory(what: str, n_bytes: float, cure: str) -> None:
    """Refuse at once what could never fit in this machine."""
    if n_bytes > physical_memory():
        raise ValueError(
            f"{what} would take {n_bytes / 2**30:.1f} GB, and this machine has "
            f"{physical_memory() / 2**30:.1f} GB. {cure}"
        )


def physical_memory() -> float:
    if not hasattr(os, "sysconf"):  # Windows, which refuses the allocation itself
        return math.inf
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
