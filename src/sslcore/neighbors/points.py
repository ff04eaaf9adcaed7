"""Rows as points of a Euclidean space, without a copy of dense ones.

Under the cosine metric the points are the rows at unit length. Under the Euclidean one they are the
rows times a power of two, which loses no digit and keeps every square in range.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray

from sslcore._base.blocks import row_blocks, stored_per_row
from sslcore._base.types import Floats, Indices, Matrix
from sslcore.kernels.moments import MEDIAN_OF, Moments, moments_of, rough_median
from sslcore.kernels.packing import SparsePacking
from sslcore.neighbors.lists import NO_HORIZON

RIGHT_ANGLE = 2 - 1e-5  # ‖u - v‖² of unit vectors with nothing in common, less its rounding


@dataclass(frozen=True)
class Points:
    """Point i is factors[i] X[rows[i]]. X is `values`, or with `features`, a CSR matrix."""

    values: NDArray[Any]
    features: NDArray[np.int32] | None
    starts: NDArray[np.int64] | None
    width: int
    rows: Indices
    factors: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: Any) -> Self:
        return replace(self, rows=self.rows[some].copy(), factors=self.factors[some].copy())

    @property
    def source(self) -> Matrix:
        """X, whole and unscaled."""
        if self.starts is None:
            return self.values
        arrays = self.values, self.features, self.starts
        return sp.csr_array(arrays, shape=(len(self.starts) - 1, self.width))

    @property
    def stored_per_point(self) -> float:
        return self.width if self.starts is None else len(self.values) / (len(self.starts) - 1)

    @classmethod
    def of(cls, table: NDArray[np.floating]) -> Self:
        """The rows of a C-ordered array, as they are."""
        return cls(table, None, None, table.shape[1], np.arange(len(table)), np.ones(len(table)))

    def sample(self, size: int, rng: np.random.Generator) -> Self:
        """All the points, if there are no more."""
        return self if len(self) <= size else self[np.sort(rng.choice(len(self), size, False))]

    def median(self) -> Floats:
        """Of each feature, over a few dense points: a middle that no outlier can drag away."""
        return rough_median(self[:: -(-len(self) // MEDIAN_OF)].matrix())

    def matrix(self) -> Matrix:
        """The points themselves, in a new matrix."""
        X, factors = self.source[self.rows], self.factors.astype(self.values.dtype)
        if sp.issparse(X):
            X.data *= np.repeat(factors, np.diff(X.indptr))
        else:
            X *= factors[:, None]
        return X


@dataclass(frozen=True)
class Metric:
    """How rows of any form become points in the form of the training rows.

    Squared distances are multiplied by `gain`, which puts Euclidean ones in units of the training
    rows' variance. Under `resolution` they are mere rounding, and points beyond the `horizon` are
    not neighbours.
    """

    is_cosine: bool
    scale: float
    gain: float
    resolution: float
    dtype: DTypeLike
    is_sparse: bool
    used: Indices | None

    @classmethod
    def of(cls, X: Matrix, *, is_cosine: bool, moments: Moments | None = None) -> Self:
        moments = moments or moments_of(X)
        spread = moments.spread or moments.mean_square or 1.0
        most = np.finfo(X.dtype).maxexp - 2
        scale = 2.0 ** np.clip(round(-np.log2(spread) / 2), -most, most)
        gain = 1.0 if is_cosine else 1 / (spread * scale**2)
        # Keys are float32; and sparse distances come from norms and products, in float64.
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

    @property
    def horizon(self) -> float:
        return RIGHT_ANGLE if self.is_cosine else NO_HORIZON

    def distances(self, square_distances: NDArray[np.float32]) -> Floats:
        """In X's own units, or as 1 - cos."""
        squares = square_distances.astype(np.float64)
        return squares / 2 if self.is_cosine else np.sqrt(squares / self.gain) / self.scale

    def points(self, X: Matrix) -> Points:
        """Under the cosine metric, a row of zeros has no direction, and gets the factor 0."""
        n = X.shape[0]
        with np.errstate(over="ignore"):  # a query beyond float32 is beyond every horizon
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
