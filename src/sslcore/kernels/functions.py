"""The kernels. Each gives the Gram matrix of training rows, and evaluates an expansion."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from sslcore._base.blocks import row_blocks, stored_per_row
from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Indices, Matrix
from sslcore.kernels._dense import DenseMatrix
from sslcore.kernels._matrix import CallbackMatrix, KernelMatrix
from sslcore.kernels._sparse import SparseMatrix
from sslcore.kernels.moments import moments_of
from sslcore.kernels.packing import DenseRows, Rows, pack_basis

FLOAT32_EPS = float(np.finfo(np.float32).eps)
RBF = 0  # the degree that stands for exp(-‖z - z'‖² / 2)


@dataclass(frozen=True)
class Gram:
    """K / unit, whose diagonal is near 1 whatever the scale of X.

    `resolution` is the typical error of an entry; `is_local` says that entries fade with distance.
    """

    matrix: KernelMatrix
    unit: float
    resolution: float = FLOAT32_EPS
    is_local: bool = False


class Kernel(Protocol):
    def gram(self, X: Matrix) -> Gram: ...

    def expand(self, coef: Floats, basis: Matrix, X: Matrix) -> Floats:
        """coef @ k(basis, X)."""


@dataclass(frozen=True)
class Rbf:
    """exp(-gamma ‖x - x'‖²)."""

    gamma: float

    def gram(self, X: Matrix) -> Gram:
        scale = np.sqrt(2 * self.gamma)
        _, rows = pack_basis(X, moments_of(X), scale, may_centre=True, may_narrow=True)
        cancellation = np.finfo(rows.values.dtype).eps * np.median(rows.half_norms)
        return Gram(_matrix(rows, rows, RBF), 1.0, max(FLOAT32_EPS, float(cancellation)), True)

    def expand(self, coef: Floats, basis: Matrix, X: Matrix) -> Floats:
        return _expand(coef, basis, X, np.sqrt(2 * self.gamma), RBF)


@dataclass(frozen=True)
class Polynomial:
    """(gamma x·x' + coef0)^degree."""

    gamma: float
    degree: int
    coef0: float

    def gram(self, X: Matrix) -> Gram:
        moments = moments_of(X)
        typical = (self.gamma * moments.mean_square + self.coef0) or 1.0
        scale = np.sqrt(self.gamma / typical)
        _, rows = pack_basis(X, moments, scale, may_centre=False, may_narrow=True)
        with np.errstate(over="ignore"):
            unit = float(np.float64(typical) ** self.degree)
        if not 0 < unit < np.inf:
            raise ValueError("The polynomial kernel overflows. Lower degree, or change gamma.")
        return Gram(_matrix(rows, rows, self.degree, self.coef0 / typical), unit)

    def expand(self, coef: Floats, basis: Matrix, X: Matrix) -> Floats:
        return _expand(coef, basis, X, np.sqrt(self.gamma), self.degree, self.coef0)


def linear_gram(X: Matrix) -> Gram:
    """The Gram matrix of X, or of X moved to its mean, which changes nothing but a model's bias."""
    moments = moments_of(X)
    unit = moments.spread or 1.0
    _, rows = pack_basis(X, moments, unit**-0.5, may_centre=True, may_narrow=True)
    resolution = FLOAT32_EPS * max(1.0, 2 * float(np.median(rows.half_norms)))
    return Gram(_matrix(rows, rows, 1), unit, resolution)


@dataclass(frozen=True)
class Custom:
    """function(A, B) is the matrix of k(a, b)."""

    function: Callable[[Matrix, Matrix], Any]

    def gram(self, X: Matrix) -> Gram:
        n = X.shape[0]
        blocks = (X[start : start + 64] for start in range(0, n, 64))
        unit = _mean_diagonal(np.concatenate([self._block(A, A).diagonal() for A in blocks]))
        return Gram(CallbackMatrix(lambda i, j: self._block(X[i], X[j]) / unit, n, n), unit)

    def expand(self, coef: Floats, basis: Matrix, X: Matrix) -> Floats:
        matrix = CallbackMatrix(
            lambda i, j: self._block(X[j], basis[i]).T, basis.shape[0], X.shape[0]
        )
        return matrix.combine_rows(coef)

    def _block(self, A: Matrix, B: Matrix) -> Floats:
        block = _as_floats(self.function(A, B))
        if block.shape != (A.shape[0], B.shape[0]):
            raise ValueError(
                f"kernel(A, B) must return a matrix with a row for each row of A and a column for "
                f"each row of B: expected shape {(A.shape[0], B.shape[0])}, got {block.shape}."
            )
        if not np.isfinite(block).all():
            raise ValueError("kernel(A, B) returned NaN or infinity. Make its values finite.")
        return block


def precomputed_gram(K: Matrix) -> Gram:
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            f"A precomputed kernel must be square, with a row and a column for every labeled and "
            f"unlabeled row; got shape {K.shape}."
        )
    n, unit = K.shape[0], _mean_diagonal(K.diagonal())
    for rows in row_blocks(n, 4 * n):
        if abs(K[rows] - K[:, rows].T).max() > 1e-3 * unit:
            raise ValueError("A precomputed kernel must be symmetric. Pass (K + K.T) / 2.")

    def block(rows: Indices, columns: Indices) -> Floats:
        return _as_floats(K[np.ix_(rows, columns)]) / unit

    return Gram(CallbackMatrix(block, n, n), unit)


def _as_floats(block: Any) -> Floats:
    return np.asarray(block.toarray() if sp.issparse(block) else block, dtype=np.float64)


def _mean_diagonal(diagonal: Floats) -> float:
    if diagonal.min() < 0 or diagonal.max() == 0:
        raise ValueError(
            "k(x, x) is negative for some row, or zero for all. "
            "A kernel gives similarities: if these are distances, convert them."
        )
    return float(diagonal.mean(dtype=np.float64))


def _matrix(rows: Rows, columns: Rows, degree: int, offset: float = 0.0) -> KernelMatrix:
    largest = 2 * max(rows.half_norms.max(), columns.half_norms.max()) + offset
    if not largest < 1e36 ** (1 / max(degree, 1)):
        raise ValueError(
            "The kernel overflows on X's largest rows. Rescale X, or lower gamma or degree."
        )
    kind = DenseMatrix if isinstance(rows, DenseRows) else SparseMatrix
    return kind(rows, columns, degree, offset)


def _expand(
    coef: Floats, basis: Matrix, X: Matrix, scale: float, degree: int, offset: float = 0.0
) -> Floats:
    # The layout depends on the basis alone, so no row's result depends on its batch.
    layout, rows = pack_basis(
        basis, moments_of(basis), scale, may_centre=degree == RBF, may_narrow=False
    )
    out = np.empty((len(coef), X.shape[0]))
    packed_per_row = X.shape[1] if isinstance(rows, DenseRows) else stored_per_row(X)
    with serial_blas():
        for block in row_blocks(X.shape[0], packed_per_row + len(coef)):
            out[:, block] = _matrix(rows, layout.pack(X[block]), degree, offset).combine_rows(coef)
    return out
