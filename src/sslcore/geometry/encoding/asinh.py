"""Robust scaling of numeric columns, which is linear near the median and logarithmic far away."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import scipy.sparse as sp

from sslcore.base.blocks import row_blocks
from sslcore.base.schema import Sizes, floats, indices, require, stored
from sslcore.base.types import Floats, Indices, Matrix


def _are_positive(units: Floats, _: Sizes) -> None:
    require((units > 0).all(), "a unit is not positive")


@stored()
@dataclass(frozen=True)
class AsinhScaling:
    """The map from x to asinh((x - median) / unit), where a unit is twice the spread.

    The spread is the median of the absolute deviations that are not 0. So outliers do not set it,
    and a rare flag is not blown up as it would be by its standard deviation.
    """

    columns: Annotated[Indices, indices("k+", "c")]  # The columns that are kept.
    medians: Annotated[Floats, floats("k")]
    units: Annotated[Floats, floats("k"), _are_positive]
    keeps_zero: bool  # If so, the image of 0 is subtracted, so that sparse rows stay sparse.

    @classmethod
    def of(cls, X: Matrix, columns: Indices, *, keeps_zero: bool) -> Self:
        """Fit the scaling of these `columns` (k,) of X (n, d), each of which has some value."""
        medians, spreads = medians_and_spreads(X, columns)
        return cls(columns, medians, 2 * spreads, keeps_zero)

    def __call__(self, X: Matrix) -> Matrix:
        """Return the kept columns of X (n, d), scaled, in its own format and dtype."""
        if sp.issparse(X):
            X = X[:, self.columns]
            X.data[:] = self._scale(X.data, X.indices)
            return X
        scaled = np.empty((len(X), len(self.columns)), X.dtype)
        for rows in row_blocks(len(X), 64 * len(self.columns)):
            scaled[rows] = self._scale(X[rows][:, self.columns], slice(None))
        return scaled

    def _scale(self, values: Floats, places: Indices | slice) -> Floats:
        medians, units = self.medians[places], self.units[places]
        scaled = asinh_scaled(values, medians, units)
        return scaled + np.arcsinh(medians / units) if self.keeps_zero else scaled


def asinh_scaled(values: Floats, medians: Floats | float, units: Floats | float) -> Floats:
    """Return asinh((values - medians) / units), broadcast, and finite even on overflow."""
    with np.errstate(over="ignore"):
        return np.arcsinh(np.clip((values - medians) / units, -1e30, 1e30))


def medians_and_spreads(X: Matrix, columns: Indices) -> tuple[Floats, Floats]:
    """Return the lower median and the spread of these `columns` (k,) of X (n, d), ignoring NaN.

    Every row counts, since no sample is independent of both the rows' order and their scale.
    A constant column has the spread 1.
    """
    if sp.issparse(X):
        by_column = X[:, columns].tocsc()
        stored = np.split(by_column.data.astype(np.float64), by_column.indptr[1:-1])
        moments = np.array([_of_sparse_column(values, X.shape[0]) for values in stored]).T
    else:
        blocks = row_blocks(len(columns), 2 * len(X))
        moments = np.hstack([_of_dense_columns(X[:, columns[block]]) for block in blocks])
    return moments[0], np.where(moments[1] > 0, moments[1], 1)


def _of_dense_columns(X: Matrix) -> Floats:
    values, columns = np.array(X.T, np.float64, order="C"), np.arange(X.shape[1])
    values.sort()  # NaN goes last.
    n_known = len(X) - np.count_nonzero(np.isnan(values), axis=1)
    medians = values[columns, (n_known - 1) // 2]
    np.abs(values - medians[:, None], out=values).sort()
    middle = np.count_nonzero(values == 0, axis=1) + n_known - 1
    below, above = middle // 2, np.minimum((middle + 1) // 2, n_known - 1)
    return np.array([medians, (values[columns, below] + values[columns, above]) / 2])


def _of_sparse_column(stored: Floats, n_rows: int) -> tuple[float, float]:
    values = np.append(stored[~np.isnan(stored)], 0)
    counts = np.append(np.ones(len(values) - 1), n_rows - len(stored))
    median = _middle_pair(values, counts)[0]
    return median, _middle_pair(np.abs(values - median), counts * (values != median)).mean()


def _middle_pair(values: Floats, counts: Floats) -> Floats:
    """Return the lower and upper median of `values` (m,), each repeated `counts` (m,) times."""
    order, total = np.argsort(values), counts.sum()
    ranks = [(total - 1) // 2, total // 2]
    return values[order].take(np.searchsorted(counts[order].cumsum(), ranks, "right"), mode="clip")
