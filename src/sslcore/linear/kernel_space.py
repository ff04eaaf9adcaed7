"""A kernel's feature space, with no factor of K.

A weight vector w = Σ a_i φ_i is held as a and its outputs, side by side. Then u·v is one's a times
the other's outputs, and only `combine` multiplies by K. An optimiser takes the very steps that it
would on a Cholesky factor, at one product an iteration where a factor takes two.
"""

import numpy as np
from numpy.typing import NDArray

from sslcore._base.types import Floats, Indices
from sslcore.linear._products import DenseRows, symmetric_product
from sslcore.optim._passes import row_dots


class KernelSpace:
    """z = φ(x) - the mean of φ over `members`. `resolution` is the error of an entry of K."""

    def __init__(self, K: NDArray[np.float32], members: Indices, resolution: float) -> None:
        self.n, self.size, self.diagonal = len(K), 2 * len(K), K.diagonal()
        self.K, self.rows = K, DenseRows(K, np.zeros(self.n), 1)
        self.shares = np.zeros(self.n)
        self.shares[members] = 1 / len(members)
        # Rounding moves K's eigenvalues by about this, which would leave some of them negative.
        self.ridge = 2 * self.n**0.5 * resolution
        # Among equal rows the ridge would be all there is to learn from.
        self.varies = np.abs(self._centred_diagonal()).max() > 1e-12

    def outputs(self, w: Floats) -> Floats:
        return w[:, self.n :].copy()

    def combine(self, coef: Floats) -> Floats:
        a = self.varies * (coef - np.outer(coef.sum(axis=1), self.shares))
        outputs = self._products(a) + self.ridge * a
        return np.hstack([a, outputs - (outputs @ self.shares)[:, None]])

    def inner(self, u: Floats, v: Floats) -> Floats:
        products = row_dots(u[:, : self.n], v[:, self.n :])
        if u is v and products.min() < -1e-9:
            raise ValueError(
                "The kernel is not positive semi-definite, which this solver needs. "
                "Add a multiple of the identity to it, or use solver='cccp'."
            )
        return products

    def square_norms(self) -> Floats:
        return np.maximum(self._centred_diagonal(), 0)

    def expansion(self, w: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
        """The a and bias that give w·z + b as K a + bias, and those outputs."""
        a = w[:, : self.n].copy()
        outputs = self._products(a)
        bias = b - outputs @ self.shares
        return a, bias, outputs + bias[:, None]

    def _products(self, a: Floats) -> Floats:
        """a K. One machine waits on memory; several share a pass, and BLAS does the arithmetic."""
        return symmetric_product(self.K, a[0])[None] if len(a) == 1 else self.rows.products(a)

    def _centred_diagonal(self) -> Floats:
        (overlaps,) = self._products(self.shares[None])
        return self.diagonal - 2 * overlaps + overlaps @ self.shares
