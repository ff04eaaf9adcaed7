"""From a row to its sketch, and from that to its kernel values at the landmarks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sslcore._base.blocks import row_blocks
from sslcore._base.shards import scratch
from sslcore._base.threads import in_threads
from sslcore._base.types import Floats, Progress, no_progress
from sslcore.clustering.kmeans import COVER_STEPS, kmeans_landmarks
from sslcore.decomposition.pca import Projected
from sslcore.kernels.functions import FLOAT32_EPS, Rbf
from sslcore.landmark._blocks import to_rbf
from sslcore.neighbors.index import NeighborIndex
from sslcore.predictors.kernel import KernelExpansion

WIDEST = 0.5  # gamma times the sketches' variance, at least
DECAY, NEIGHBOUR = 0.2, 10  # gamma d², at least, from a row to this nearest landmark
MANY, FEW_STEPS = 2000, 3  # so many landmarks gain nothing from more steps of k-means
LARGEST_EXPONENT = 3000  # gamma ‖z‖² of all but outliers, so that float32 keeps three digits


@dataclass(frozen=True)
class Landmarks:
    """k(z, l) = exp(-gamma ‖z - l‖²), for sketches z and the rows l of `points`."""

    points: Floats
    gamma: float

    @classmethod
    def of(
        cls,
        Z: Projected,
        count: int,
        gamma: float | None,
        seed: int,
        progress: Progress = no_progress,
    ) -> Self:
        """k-means centres. The kernel is wide, but narrows where they lie along a thin shape."""
        points, steps = Z, FEW_STEPS if count >= MANY else COVER_STEPS
        if len(Z) > count:
            points, _ = kmeans_landmarks(
                Z, count, is_cosine=False, seed=seed, max_steps=steps, progress=progress
            )
        if gamma is None:
            some = Z[:: -(-len(Z) // 2000)].astype(np.float64)
            squares = np.square(some - np.median(some, axis=0)).sum(axis=1)
            spread = np.minimum(squares, 100 * np.median(squares) or np.inf).mean() or 1.0
            index = NeighborIndex.of(points.astype(np.float64))
            gaps = index.metric.distances(index.query(some, NEIGHBOUR).square_distances[:, -1])
            narrow = DECAY / max(np.median(gaps) ** 2, DECAY * spread / LARGEST_EXPONENT)
            gamma = max(WIDEST / spread, narrow if len(index.points) > NEIGHBOUR else 0)
        return cls(points.astype(np.float64), float(gamma))

    def __call__(
        self, Z: NDArray[Any], dtype: type = np.float32, out: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        """The kernel's values, with a column for each landmark."""
        columns, halves = self._packed[dtype]
        rows, row_halves = self._scaled(Z, dtype)
        features = np.matmul(rows, columns, out=out)
        to_rbf(features, row_halves, halves)
        return features

    def in_scratch(self, Z: Projected) -> NDArray[np.float32]:
        """The same, as a step of a pass."""
        return self(Z, out=scratch(len(Z), len(self.points)))

    def matrix(self) -> Floats:
        K = np.empty((len(self.points), len(self.points)))

        def fill(rows: slice) -> None:
            K[rows] = self(self.points[rows], np.float64)

        list(in_threads(fill, list(row_blocks(len(K), 16 * len(K)))))
        return K

    def expansion(self, coef: Floats, intercept: Floats) -> KernelExpansion:
        """The predictor coef @ k(landmarks, z) + intercept, which computes in float64."""
        return KernelExpansion(Rbf(self.gamma), self.points, coef, intercept)

    @cached_property
    def _centre(self) -> Floats:
        """Products lose digits with the distance from it, so no outlier may drag it away."""
        return np.median(self.points, axis=0)

    @cached_property
    def _packed(self) -> dict[type, tuple[NDArray[Any], NDArray[Any]]]:
        scaled = {dtype: self._scaled(self.points, dtype) for dtype in (np.float32, np.float64)}
        return {dtype: (rows.T, halves) for dtype, (rows, halves) in scaled.items()}

    def _scaled(self, Z: NDArray[Any], dtype: type) -> tuple[NDArray[Any], NDArray[Any]]:
        rows: NDArray[Any] = np.sqrt(2 * self.gamma) * (Z - self._centre)
        rows = np.clip(rows, -1e15, 1e15).astype(dtype)
        return rows, np.einsum("ij,ij->i", rows, rows) / 2


@dataclass(frozen=True)
class Float32Screen:
    """Classifies rows from float32 kernel values, where rounding cannot change the class."""

    expansion: KernelExpansion

    @cached_property
    def landmarks(self) -> Landmarks:
        assert isinstance(self.expansion.kernel, Rbf)
        return Landmarks(self.expansion.basis, self.expansion.kernel.gamma)

    def sure_classes(self, features: NDArray[np.float32]) -> NDArray[np.int32]:
        """Each row's best class from float32 features, at a third of the cost; or -1, where their
        rounding might have turned it."""
        f = features @ self.expansion.coef.T.astype(np.float32) + self.expansion.intercept
        f = np.hstack([-f, f]) if f.shape[1] == 1 else f
        second, first = np.partition(f, -2, axis=1)[:, -2:].T
        return np.where(first - second > self._doubt, f.argmax(axis=1), -1).astype(np.int32)

    @cached_property
    def _doubt(self) -> float:
        """A feature's exponent is off by about ε ‖l‖², and no feature exceeds 1."""
        halves = self.landmarks._packed[np.float64][1]
        return 2 * FLOAT32_EPS * float((np.abs(self.expansion.coef) @ (1 + 4 * halves)).max())
