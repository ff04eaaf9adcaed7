"""The stage that needs no labels: what the candidates share of the encoded rows."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse as sp

from sslcore._base.blocks import stored_per_row
from sslcore._base.types import Matrix
from sslcore.decomposition.pca import PCA, Projected, fit_pca
from sslcore.graph.knn import KnnGraph
from sslcore.landmark.budget import MemoryBudget

T = TypeVar("T")

SPARSE_WIDTH = 128  # In text, no few components hold most of the variance.
AXIS_VALUES = 1 << 20  # The PCA's basis holds at most this many numbers.


@dataclass(frozen=True)
class PreparedFeatures:
    """The encoded rows X, of shape (n_rows, n_features), with their PCA projection and graph.

    Each part is computed when a candidate first asks for it.
    """

    X: Matrix
    pca: PCA
    seed: int
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, X: Matrix, rng: np.random.Generator) -> Self:
        seed = int(rng.integers(2**31))
        step = -(-X.shape[0] // MemoryBudget(math.inf).rows_for_axes(stored_per_row(X)))
        width = SPARSE_WIDTH if sp.issparse(X) else None
        return cls(X, fit_pca(X[::step], width, AXIS_VALUES, rng), seed)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @cached_property
    def Z(self) -> Projected:
        """The rows' principal components, of shape (n_rows, n_components)."""
        return self.pca(self.X)

    @cached_property
    def graph(self) -> KnnGraph:
        """The graph of nearest neighbours in Z."""
        return KnnGraph.of(self.Z, seed=self.seed)

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, which is called only the first time that this key is seen."""
        if key not in self._memo:
            self._memo[key] = compute()
        result: T = self._memo[key]
        return result
