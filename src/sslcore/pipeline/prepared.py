"""The stage that needs no labels: what the candidates share of the encoded rows."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse as sp

from sslcore.algebra.kernels.moments import Moments, moments_of
from sslcore.base.blocks import stored_per_row
from sslcore.base.caching import cached_property
from sslcore.base.types import Floats, Indices, Mask, Matrix
from sslcore.geometry.decomposition.pca import PCA, Projected, fit_pca
from sslcore.geometry.graph.knn import KnnGraph
from sslcore.geometry.neighbors.index import NeighborIndex
from sslcore.methods.landmark.budget import MemoryBudget
from sslcore.methods.predictors.scaling import ColumnScaling

T = TypeVar("T")

SAMPLE_ROWS = 10_000  # The candidates are cross-validated on at most this many rows.
SPARSE_WIDTH = 128  # In text, no few components hold most of the variance.
AXIS_VALUES = 1 << 20  # The PCA's basis holds at most this many numbers.
OUTLYING = 30  # A row this many times farther from the middle than most rows sets no scale.
WIDE = 48  # From so many columns in use, distances to class means say more than single columns.
EVENLY_WIDE = 32  # A table is wide only if its variance is spread over about so many columns.
EMBEDDING_DENSITY, TEXT_DENSITY = 0.5, 0.04
NOISE_FLOOR = 0.02  # Whitening adds this share of the mean variance to every component's.
MAX_INDEXED = 2000  # Distances are taken to at most so many labeled rows.


@dataclass(frozen=True)
class PreparedFeatures:
    """The encoded rows X, of shape (n_rows, n_features), with their PCA projection and graph.

    Each part is computed when it is first asked for, and is then kept. `positions` (n_rows,) are
    the rows' ascending places in the user's X. The rows `empty` held nothing but gaps there.
    """

    X: Matrix
    pca: PCA
    seed: int
    positions: Indices
    empty: Indices
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @property
    def sample_size(self) -> int:
        """On how many of the rows the candidates are cross-validated."""
        return min(len(self), SAMPLE_ROWS)

    @property
    def exceeds_sample(self) -> bool:
        return len(self) > SAMPLE_ROWS

    def of_rows(self, rows: Indices) -> Self:
        """These sorted and distinct rows alone, under the same PCA."""
        if len(rows) == len(self):
            return self
        empty = np.flatnonzero(np.isin(rows, self.empty))
        return type(self)(self.X[rows], self.pca, self.seed, self.positions[rows], empty)

    def index_of(self, rows: Indices) -> tuple[NeighborIndex, Indices]:
        """Index these rows, or if they are many an even share, and give the places of those."""
        places = np.arange(0, len(rows), -(-len(rows) // MAX_INDEXED))
        if (last := self._memo.get(NeighborIndex)) is None or not np.array_equal(last[0], rows):
            index = NeighborIndex.of(self.X[rows[places]], is_cosine=self.pca.metric.is_cosine)
            last = self._memo[NeighborIndex] = rows, index
        return last[1], places

    @cached_property
    def Z(self) -> Projected:
        """The rows' principal components, of shape (n_rows, n_components)."""
        return self.pca(self.X)

    @cached_property
    def original(self) -> Indices:
        """The first row that equals each row in Z."""
        return NeighborIndex.of(self.Z).original

    @cached_property
    def graph(self) -> KnnGraph:
        """The graph of nearest neighbours in Z."""
        return KnnGraph.of(self.Z, seed=self.seed)

    @cached_property
    def averaging(self) -> Matrix:
        """The matrix, of shape (n_rows, n_rows), that takes the mean over each row's neighbours.

        A row's neighbours are those that it lists and those that list it. Equal rows have the same.
        """
        listed, original = self.graph.neighbors.indices, self.graph.index.original
        rows, places = np.nonzero((listed >= 0) & (original == np.arange(len(self)))[:, None])
        links = sp.csr_array((np.ones(len(rows)), (rows, listed[rows, places])), (len(self),) * 2)
        links = (links + links.T)[original]
        return (sp.diags_array(1 / np.maximum(links.sum(axis=1), 1)) @ links).astype(np.float32)

    @cached_property
    def is_typical(self) -> Mask:
        """Which rows are no gross outliers, such as a row of -9999 would be."""
        distances = np.abs(self.Z - np.median(self.Z[:: 1 + len(self) // 500], axis=0)).max(axis=1)
        return distances <= (OUTLYING * np.quantile(distances, 0.9) or np.inf)

    @cached_property
    def moments(self) -> Moments:
        """The means and variances of the features, over the typical rows."""
        return moments_of(self.X if self.is_typical.all() else self.X[self.is_typical])

    @cached_property
    def whitening(self) -> Floats:
        """Scales, (n_components,), that give Z's columns about equal variances that sum to 1."""
        variances = self.Z[self.is_typical].var(axis=0, dtype=np.float64)
        floored = variances + (NOISE_FLOOR * variances.mean() or 1.0)
        return (floored * (np.sum(variances / floored) or 1.0)) ** -0.5

    def variances(self, columns: Indices) -> Floats:
        """The variances of these features."""
        if (used := self.moments.used) is None:
            return self.moments.variance[columns]
        places = np.where(np.isin(columns, used), np.searchsorted(used, columns), -1)
        return np.append(self.moments.variance, 0)[places]

    def standardising(self, most_columns: int) -> ColumnScaling | None:
        """The scales that give a table's columns a variance of 1, if it has at most so many."""
        varying, used = np.flatnonzero(self.moments.variance), self.moments.used
        if not (self.is_table and 0 < len(varying) <= most_columns):
            return None
        columns = varying if used is None else used[varying]
        return ColumnScaling(columns, self.moments.variance[varying] ** -0.5)

    @property
    def is_sparse(self) -> bool:
        """Whether nearly all values are 0, as in a bag of words, however they are stored."""
        return self._density < TEXT_DENSITY

    @property
    def is_wide(self) -> bool:
        """Whether many columns share the variance. A category's many rare flags do not."""
        if self._n_varying < WIDE:
            return False
        shares = self.moments.variance / self.moments.variance.sum()
        return self._are_directions or self.is_sparse or bool(1 / (shares @ shares) >= EVENLY_WIDE)

    @property
    def is_embedding(self) -> bool:
        """Whether the rows are dense directions, whose single columns mean nothing."""
        return self._are_directions and self._density > EMBEDDING_DENSITY

    @property
    def is_text(self) -> bool:
        """Whether the rows are bags of words."""
        return self._are_directions and self.is_sparse

    @property
    def is_table(self) -> bool:
        return not (self.is_text or self.is_embedding)

    @property
    def _are_directions(self) -> bool:
        return self.pca.metric.is_cosine and self._n_varying >= WIDE

    @property
    def _density(self) -> float:
        """The share of values that are not 0, in the columns that vary."""
        return self.moments.density * self.moments.n_features / max(self._n_varying, 1)

    @property
    def _n_varying(self) -> int:
        return int(np.count_nonzero(self.moments.variance))

    def shared(self, compute: Callable[[Self], T]) -> T:
        """compute(self), which runs only once for these rows."""
        if compute not in self._memo:
            self._memo[compute] = compute(self)
        result: T = self._memo[compute]
        return result


def prepare(X: Matrix, positions: Indices, empty: Indices, seed: int) -> PreparedFeatures:
    """Fit the projection of the encoded rows X."""
    rng = np.random.default_rng(seed)
    seed = int(rng.integers(2**31))
    step = -(-X.shape[0] // MemoryBudget(math.inf).rows_for_axes(stored_per_row(X)))
    pca = fit_pca(X[::step], SPARSE_WIDTH if sp.issparse(X) else None, AXIS_VALUES, rng)
    return PreparedFeatures(X, pca, seed, positions, empty)
