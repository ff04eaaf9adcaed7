"""Rescalings that need no labels, for rows whose distances mislead as they are given.

Each is fitted on a sample, reads only the values and not their format, and leaves a 0 a 0.
"""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from sslcore._base.blocks import row_blocks
from sslcore._base.types import Floats, Indices, Matrix
from sslcore.decomposition.pca import have_equal_norms

MAX_COLUMNS = 2048  # in use, of a table
SAMPLE_VALUES = 1 << 22
UNLIKE = 10  # the widest column's range over the median one's, from which units seem to differ
MIN_WORDS, MAX_DENSITY = 200, 0.1


@dataclass(frozen=True)
class AsGiven:
    name = "as given"

    def __call__(self, X: Matrix) -> Matrix:
        return X


@dataclass(frozen=True)
class Table:
    """x becomes asinh((x - median) / 2s), less that of 0: linear at first, and then logarithmic.

    s is the median of the deviations that are not 0. So outliers do not set it, and a rare flag is
    not blown up as it would be by its standard deviation. Constant columns are dropped.
    """

    name = "each column by its own spread, with long tails drawn in"

    columns: Indices
    medians: Floats
    units: Floats
    is_likely: bool

    @classmethod
    def of(cls, X: Matrix, used: Indices) -> Self | None:
        if not 1 < len(used) <= MAX_COLUMNS:
            return None
        A = X[:: -(-X.shape[0] * len(used) // SAMPLE_VALUES)][:, used]
        A = (A.toarray() if sp.issparse(A) else A).astype(np.float64)
        ranges = np.ptp(A, axis=0)
        if np.count_nonzero(varies := ranges > 0) < 2:
            return None
        A, ranges = A[:, varies], ranges[varies]
        medians = np.quantile(A, 0.5, axis=0, method="lower")
        spreads = np.nanmedian(np.where(medians == A, np.nan, np.abs(A - medians)), axis=0)
        usual = np.quantile(ranges, 0.5, method="lower")
        return cls(used[varies], medians, 2 * spreads, bool(ranges.max() > UNLIKE * usual))

    def __call__(self, X: Matrix) -> Matrix:
        X = X[:, self.columns]
        if sp.issparse(X):
            X.data[:] = self._bend(X.data, X.indices)
            return X
        X = np.ascontiguousarray(X)
        for rows in row_blocks(len(X), 8 * X.shape[1]):
            X[rows] = self._bend(X[rows], slice(None))
        return X

    def _bend(self, values: Floats, columns: Indices | slice) -> Floats:
        medians, units = self.medians[columns], self.units[columns]
        with np.errstate(over="ignore"):
            ratios = np.clip((values - medians) / units, -1e30, 1e30)
        return np.arcsinh(ratios) + np.arcsinh(medians / units)


@dataclass(frozen=True)
class Words:
    """Sublinear tf-idf, at unit length."""

    name = "as word counts, by tf-idf"
    is_likely = True

    used: Indices
    idf: Floats  # and last, that of a word which the sample lacks
    one: float

    @classmethod
    def of(cls, X: Matrix, used: Indices, uses: Indices) -> Self | None:
        n = X.shape[0]
        is_sparse = len(used) >= MIN_WORDS and uses.sum() < MAX_DENSITY * n * len(used)
        if not is_sparse or X.min() < 0 or have_equal_norms(X):
            return None
        values = sp.csr_array(X).data
        one = float(values[values > 0].min())
        if np.abs(values / one - np.rint(values / one)).max() > 1e-3:
            return None
        return cls(used, 1 + np.log((1 + n) / (1 + np.append(uses, 0))), one)

    def __call__(self, X: Matrix) -> Matrix:
        X = sp.csr_array(X, copy=True)
        places = np.searchsorted(self.used, X.indices)
        places[self.used.take(places, mode="clip") != X.indices] = -1
        counts = X.data.astype(np.float64) / self.one
        values = (np.minimum(counts, 1) + np.log(np.maximum(counts, 1))) * self.idf[places]
        rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        X.data[:] = values / np.sqrt(np.bincount(rows, values**2) + 1e-300)[rows]
        return X


Scaling: TypeAlias = AsGiven | Table | Words


def scalings_for(X: Matrix) -> list[Scaling]:
    """Those that could suit these rows, the likeliest first."""
    if sp.issparse(X):
        used, uses = np.unique(X.indices[X.data != 0], return_counts=True)
    else:
        uses = np.count_nonzero(X, axis=0)
        used, uses = np.flatnonzero(uses), uses[uses > 0]
    others = [found for found in (Words.of(X, used, uses), Table.of(X, used)) if found]
    likely = [scaling for scaling in others if scaling.is_likely]
    return [*likely, AsGiven(), *(scaling for scaling in others if not scaling.is_likely)]
