"""A kernel whose rows are its own values at the training rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sslcore._base.types import Indices, Matrix
from sslcore.kernels.functions import Custom, Gram, Kernel, KernelBlock
from sslcore.neighbors._scan import fingerprints
from sslcore.neighbors.points import Metric


@dataclass(frozen=True)
class Precomputed(Kernel):
    """k(a, b) is a's value in the column of b, which must be a training row: its hash tells."""

    metric: Metric
    hashes: NDArray[np.uint64]
    columns: Indices

    @classmethod
    def of(cls, K: Matrix) -> Self:
        metric = Metric.of(K, is_cosine=False)
        return cls(metric, *np.unique(fingerprints(metric.points(K), True), return_index=True))

    def knows(self, X: Matrix) -> bool:
        return bool((self._columns_of(X) >= 0).all())

    def gram(self, X: Matrix) -> Gram:
        return self._by_number(X, X).gram(np.arange(X.shape[0]))

    def blocks(self, basis: Matrix, X: Matrix) -> Iterator[KernelBlock]:
        return self._by_number(basis, X).blocks(np.arange(basis.shape[0]), np.arange(X.shape[0]))

    def _by_number(self, basis: Matrix, X: Matrix) -> Custom:
        columns = self._columns_of(basis)
        if columns.min() < 0:
            raise ValueError(
                "A precomputed kernel has no value between two new rows. One side must be rows of "
                "the very matrix that it was fitted on, with all their columns."
            )
        return Custom(lambda i, j: X[np.ix_(i, columns[j])])

    def _columns_of(self, X: Matrix) -> Indices:
        hashes = fingerprints(self.metric.points(X), True)
        places = np.minimum(np.searchsorted(self.hashes, hashes), len(self.hashes) - 1)
        return np.where(self.hashes[places] == hashes, self.columns[places], -1)
