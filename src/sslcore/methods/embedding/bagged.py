"""The bagged k-means kernel (Weston et al. 2004).

It is k(x, x') times the share of k-means runs that put x and x' in one cluster. That share is a
mean of inner products of indicators, so the product is a kernel.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sslcore.algebra.kernels.functions import Gram, Kernel, KernelBlock
from sslcore.base.schema import array, floats, length, matrix, stored
from sslcore.base.threads import serial_blas
from sslcore.base.types import Floats, Indices, Matrix, Progress, no_progress
from sslcore.geometry.clustering.lloyd import nearest_centres, run_lloyd
from sslcore.geometry.neighbors.points import Points
from sslcore.methods.embedding._bagged import BaggedMatrix

Ids: TypeAlias = NDArray[np.uint16]  # cluster ids, of shape (n_rows, n_runs)

MAX_COUNT = 2**16 - 1  # the most runs, and the most clusters, that a uint16 can count
ROWS_PER_CENTRE, MIN_ROWS = 64, 4096  # the size of the sample that each run clusters
MAX_STEPS = 20


def cluster_counts(n_rows: int, n_runs: int, n_classes: int) -> Indices:
    """Return each run's number of clusters, (n_runs,), log-spaced from n_classes to √n_rows.

    The coarse runs let a label reach far, and the fine runs separate classes that lie close
    together.
    """
    finest = np.clip(np.sqrt(n_rows), 2 * n_classes, max(256, 2 * n_classes))
    steps = (np.arange(n_runs) + 0.5) / n_runs
    return np.rint(n_classes * (finest / n_classes) ** steps).astype(np.intp)


@stored()
@dataclass(frozen=True)
class BaggedKMeans:
    """Several k-means clusterings. `runs` holds the centres of each, (n_clusters, n_components)."""

    runs: Annotated[list[Annotated[Floats, floats("*+ z+")]], length("runs+")]

    @classmethod
    def fit(
        cls,
        projected: NDArray[np.floating],
        sizes: Indices,
        rng: np.random.Generator,
        progress: Progress = no_progress,
    ) -> Self:
        """Run k-means on `projected`, (n_rows, n_components), with each k in `sizes`, (n_runs,)."""
        points, runs = _as_points(projected), list[Floats]()
        with serial_blas():
            for k in np.minimum(sizes, len(points)).tolist():
                progress(sizes[: len(runs)].sum() / sizes.sum())
                sample = points.sample(max(ROWS_PER_CENTRE * k, MIN_ROWS), rng)
                runs.append(run_lloyd(sample, k, MAX_STEPS, rng).centres.copy())
        return cls(runs)

    def ids(self, projected: NDArray[np.floating]) -> Ids:
        """Return the clusters, (n_rows, n_runs), of `projected`, (n_rows, n_components)."""
        with serial_blas():
            runs = nearest_centres(_as_points(projected), self.runs)
            return np.stack([labels.astype(np.uint16) for labels in runs], axis=1)


def _as_points(projected: NDArray[np.floating]) -> Points:
    return Points.of(np.ascontiguousarray(projected, dtype=np.float32))


@stored()
@dataclass(frozen=True)
class ClusteredRows:
    """Rows, (n_rows, n_columns), together with their cluster ids, (n_rows, n_runs)."""

    rows: Annotated[Matrix, matrix("s d")]
    ids: Annotated[Ids, array("s runs", np.uint16)]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.rows.shape)

    @property
    def size(self) -> int:
        return int(self.rows.size)

    def __getitem__(self, selection: Any) -> Self:
        return type(self)(self.rows[selection], self.ids[selection])


@dataclass(frozen=True)
class BaggedKernel(Kernel):
    """The bagged kernel over a base kernel. It takes `ClusteredRows` in place of a matrix."""

    base: Kernel

    def gram(self, X: ClusteredRows) -> Gram:
        gram = self.base.gram(X.rows)
        return replace(gram, matrix=BaggedMatrix(gram.matrix, X.ids, X.ids), is_local=True)

    def blocks(self, basis: ClusteredRows, X: ClusteredRows) -> Iterator[KernelBlock]:
        for piece in self.base.blocks(basis.rows, X.rows):
            yield replace(piece, matrix=BaggedMatrix(piece.matrix, basis.ids, X.ids[piece.block]))
