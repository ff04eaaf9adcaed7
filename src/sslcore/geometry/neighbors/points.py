"""Rows as points of a Euclidean space, without copying dense rows.

Under the cosine metric the points are the rows scaled to unit length. Under the Euclidean metric
they are the rows times a power of two, which is exact and keeps squares from overflowing.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore.algebra.kernels.moments import MEDIAN_OF, Moments, moments_of, rough_median
from sslcore.algebra.kernels.packing import SparsePacking
from sslcore.base.blocks import row_blocks, stored_per_row
from sslcore.base.schema import (
    ANY_FLOAT,
    FINITE,
    POSITIVE,
    Sizes,
    array,
    floats,
    indices,
    require,
    size,
    stored,
)
from sslcore.base.types import Floats, Indices, Matrix
from sslcore.geometry.neighbors.lists import NO_HORIZON

RIGHT_ANGLE = 2 - 1e-5  # ‖u - v‖² of orthogonal unit vectors, less a margin for rounding


def _check_points(points: "Points", sizes: Sizes) -> None:
    """Check the matrix of n rows and w columns, whose `form` is its dtype and its sparsity."""
    starts = points.starts
    floats("n w" if starts is None else "stored", *ANY_FLOAT)(points.values, sizes)
    sizes.meet("form", (points.values.dtype, starts is not None))
    require(points.values.flags.c_contiguous, "its values are not in C order")
    require((starts is None) == (points.features is None), "it is half sparse")
    if starts is not None:
        sizes.meet("n", len(starts) - 1)
        is_rising = len(starts) > 1 and starts[0] == 0 and (starts[:-1] <= starts[1:]).all()
        require(is_rising and starts[-1] == sizes["stored"], "its rows overlap")
    indices("points", "n", np.intp)(points.rows, sizes)


@stored(rule=_check_points)
@dataclass(frozen=True)
class Points:
    """A scaled selection of the rows of a matrix X: point i is factors[i] X[rows[i]].

    A dense X is `values`, of shape (n_rows, width). For a CSR X, `values`, `features` and `starts`
    are its data, indices and indptr. `rows` and `factors` have the shape (n_points,).
    """

    values: NDArray[Any]
    features: Annotated[NDArray[np.int32] | None, indices("stored", "w", np.int32)]
    starts: Annotated[NDArray[np.int64] | None, array("*", np.int64)]
    width: Annotated[int, size("w")]
    rows: Indices
    factors: Annotated[Floats, floats("points")]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: Any) -> Self:
        rows, factors = self.rows[selection].copy(), self.factors[selection].copy()
        return replace(self, rows=rows, factors=factors)

    @property
    def source(self) -> Matrix:
        """The underlying matrix X, with all its rows and unscaled."""
        if self.starts is None:
            return self.values
        arrays = self.values, self.features, self.starts
        return sp.csr_array(arrays, shape=(len(self.starts) - 1, self.width))

    @property
    def stored_per_point(self) -> float:
        return self.width if self.starts is None else len(self.values) / (len(self.starts) - 1)

    @classmethod
    def of(cls, table: NDArray[np.floating]) -> Self:
        """The unscaled rows of a C-ordered array of shape (n_points, width)."""
        return cls(table, None, None, table.shape[1], np.arange(len(table)), np.ones(len(table)))

    def sample(self, size: int, rng: np.random.Generator) -> Self:
        """A random sample of `size` points, or all the points if there are no more than that."""
        return self if len(self) <= size else self[np.sort(rng.choice(len(self), size, False))]

    def median(self) -> Floats:
        """Each feature's median over a few dense points, of shape (width,): a robust centre."""
        return rough_median(self[:: -(-len(self) // MEDIAN_OF)].matrix())

    def matrix(self) -> Matrix:
        """The scaled points as a new matrix of shape (n_points, width)."""
        X, factors = self.source[self.rows], self.factors.astype(self.values.dtype)
        if sp.issparse(X):
            X.data *= np.repeat(factors, np.diff(X.indptr))
        else:
            X *= factors[:, None]
        return X


def _check_metric(metric: "Metric", sizes: Sizes) -> None:
    """Set the width w and the `form` of the points that the metric makes of d columns."""
    require(metric.dtype in ANY_FLOAT, "its dtype is no float")
    used = metric.used if metric.is_sparse else None
    sizes.meet("w", sizes["d"] if used is None else len(used) + 1)
    sizes.meet("form", (metric.dtype, bool(metric.is_sparse)))


@stored(rule=_check_metric)
@dataclass(frozen=True)
class Metric:
    """A Euclidean or cosine metric, which converts rows to points of the training rows' format.

    Squared distances are multiplied by `gain`, which puts Euclidean ones in units of the training
    rows' total variance. Those below `resolution` are only rounding error. `used` lists the columns
    of a very wide sparse X that hold a value.
    """

    is_cosine: bool
    scale: Annotated[float, POSITIVE]
    gain: Annotated[float, POSITIVE]
    resolution: Annotated[float, FINITE]
    dtype: np.dtype[Any]
    is_sparse: bool
    used: Annotated[Indices | None, indices("*", "d")]

    @classmethod
    def of(cls, X: Matrix, *, is_cosine: bool, moments: Moments | None = None) -> Self:
        """The metric for the training rows X, of shape (n_rows, n_features)."""
        moments = moments or moments_of(X)
        spread = moments.spread or moments.mean_square or 1.0
        most = np.finfo(X.dtype).maxexp - 2
        scale = 2.0 ** np.clip(round(-np.log2(spread) / 2), -most, most)
        gain = 1.0 if is_cosine else 1 / (spread * scale**2)
        # Dense distances are limited by the range of float32, in which lists store them. Sparse
        # ones are limited by cancellation, as they come from norms and products in float64.
        resolution = 1e-13 * moments.mean_square / spread if sp.issparse(X) else 1e-34
        return cls(
            is_cosine,
            scale,
            gain,
            0.0 if is_cosine else resolution,
            X.dtype,
            sp.issparse(X),
            moments.used,
        )

    def stored_per_row(self, X: Matrix) -> float:
        """The mean number of values in the points that X's rows become."""
        return stored_per_row(X) if self.is_sparse else X.shape[1]

    @property
    def horizon(self) -> float:
        """The squared distance beyond which points are not neighbours."""
        return RIGHT_ANGLE if self.is_cosine else NO_HORIZON

    def distances(self, square_distances: NDArray[np.float32]) -> Floats:
        """Convert the search's squared distances, elementwise, to X's units or to 1 - cos."""
        squares = square_distances.astype(np.float64)
        return squares / 2 if self.is_cosine else np.sqrt(squares / self.gain) / self.scale

    def points(self, X: Matrix) -> Points:
        """The rows of X, of shape (n_rows, n_features), as points.

        Under the cosine metric a row of zeros has no direction, and gets the factor 0.
        """
        n = X.shape[0]
        with np.errstate(over="ignore"):  # a query that overflows float32 gets no neighbours
            X = X.astype(self.dtype, copy=False)
        factors = self._inverse_norms(X) if self.is_cosine else np.full(n, self.scale)
        if self.is_sparse:
            csr = SparsePacking(1.0, self.dtype, self.used).pack(X)
            return Points(
                csr.values, csr.features, csr.starts, csr.n_features, np.arange(n), factors
            )
        X = np.ascontiguousarray(X.toarray() if sp.issparse(X) else X)
        return Points(X, None, None, X.shape[1], np.arange(n), factors)

    def _inverse_norms(self, X: Matrix) -> Floats:
        """1 / ‖x‖ for each row, of shape (n_rows,), or 0 where that overflows."""

        def square_norms(block: Matrix) -> Floats:
            block = block * np.float64(self.scale)
            return (
                (block * block).sum(axis=1)
                if sp.issparse(X)
                else np.einsum("ij,ij->i", block, block)
            )

        blocks = row_blocks(X.shape[0], 16 * stored_per_row(X))
        with np.errstate(over="ignore", divide="ignore"):
            factors = self.scale / np.sqrt(np.concatenate([square_norms(X[b]) for b in blocks]))
        return np.where(factors < np.finfo(self.dtype).max, factors, 0)
