"""From a row to its sketch, and from that to its kernel values at the landmarks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore._base.blocks import row_blocks
from sslcore._base.shards import scratch
from sslcore._base.threads import in_threads
from sslcore._base.types import Floats, Matrix, Progress, no_progress
from sslcore.embedding.sketches import RowSketch, lies_on_sphere
from sslcore.kernels.functions import FLOAT32_EPS
from sslcore.landmark._blocks import to_rbf
from sslcore.neighbors.index import Index
from sslcore.neighbors.kmeans import COVER_STEPS, cover
from sslcore.neighbors.sketch import STEP, Sketch

FIRST_TRY, MAX_WIDTH, VARIANCE_KEPT = 96, 256, 0.85
WIDEST = 0.5  # gamma times the sketches' variance, at least
DECAY, NEIGHBOUR = 0.2, 10  # gamma d², at least, from a row to this nearest landmark
MANY, FEW_STEPS = 2000, 3  # so many landmarks gain nothing from more steps of k-means
LARGEST_EXPONENT = 3000  # gamma ‖z‖² of all but outliers, so that float32 keeps three digits


def sketch_for(
    X: Matrix, width: int | None, most_values: int, rng: np.random.Generator
) -> RowSketch:
    """The principal components of these rows. None is as many as hold most of their variance."""
    (n, d), is_cosine = X.shape, lies_on_sphere(X)
    if sp.issparse(X):
        d = most_values // (width or MAX_WIDTH)
        X = _commonest_columns(X, d)
    most = width or int(np.clip(min(n // 2, most_values // d), STEP, MAX_WIDTH))
    for tried in [most] if width or most <= FIRST_TRY else [FIRST_TRY, most]:
        sketch = RowSketch.of(X, rng, is_cosine=is_cosine, width=tried)
        if (needed := width or _width_needed(sketch, X)) <= tried:
            break
    return sketch.leading(min(needed, tried, *X.shape))


def _width_needed(sketch: RowSketch, X: Matrix) -> int:
    """The rows' own variance is 1 in the sketch's units; at unit length, their mean square is."""
    Z = sketch.projection.sketch(sketch.metric.points(X))
    held = np.cumsum(np.square(Z if sketch.metric.is_cosine else Z - Z.mean(axis=0)).mean(axis=0))
    return STEP * (1 + int(np.searchsorted(held, VARIANCE_KEPT)) // STEP)


def _commonest_columns(X: Matrix, count: int) -> Matrix:
    _, columns, uses = np.unique(X.indices, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(-uses, kind="stable"))
    X = sp.csr_array((X.data * (ranks < count)[columns], X.indices, X.indptr), X.shape, copy=True)
    X.eliminate_zeros()
    return X


@dataclass(frozen=True)
class Landmarks:
    """k(z, l) = exp(-gamma ‖z - l‖²), for sketches z and the rows l of `points`."""

    points: Floats
    gamma: float

    @classmethod
    def of(
        cls, Z: Sketch, count: int, gamma: float | None, seed: int, progress: Progress = no_progress
    ) -> Self:
        """k-means centres. The kernel is wide, but narrows where they lie along a thin shape."""
        points, steps = Z, FEW_STEPS if count >= MANY else COVER_STEPS
        if len(Z) > count:
            points, _ = cover(
                Z, count, is_cosine=False, seed=seed, max_steps=steps, progress=progress
            )
        if gamma is None:
            some = Z[:: -(-len(Z) // 2000)].astype(np.float64)
            squares = np.square(some - np.median(some, axis=0)).sum(axis=1)
            spread = np.minimum(squares, 100 * np.median(squares) or np.inf).mean() or 1.0
            index = Index.of(points.astype(np.float64))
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

    def in_scratch(self, Z: Sketch) -> NDArray[np.float32]:
        """The same, as a step of a pass."""
        return self(Z, out=scratch(len(Z), len(self.points)))

    def matrix(self) -> Floats:
        K = np.empty((len(self.points), len(self.points)))

        def fill(rows: slice) -> None:
            K[rows] = self(self.points[rows], np.float64)

        list(in_threads(fill, list(row_blocks(len(K), 16 * len(K)))))
        return K

    def expand(self, coef: Floats, Z: Sketch) -> Floats:
        """k(Z, landmarks) @ coefᵀ, in float64, so that a row's result is that of any batch."""
        blocks = row_blocks(len(Z), 16 * len(self.points))
        return np.vstack([self(Z[block], np.float64) @ coef.T for block in blocks])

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
class Expansion:
    """f = coef @ k(landmarks, z) + intercept, with a row for each sketch z."""

    landmarks: Landmarks
    coef: Floats
    intercept: Floats

    def __call__(self, Z: Sketch) -> Floats:
        return self.landmarks.expand(self.coef, Z) + self.intercept

    def sure_classes(self, features: NDArray[np.float32]) -> NDArray[np.int32]:
        """Each row's best class from float32 features, at a third of the cost; or -1, where their
        rounding might have turned it."""
        f = features @ self.coef.T.astype(np.float32) + self.intercept
        f = np.hstack([-f, f]) if f.shape[1] == 1 else f
        second, first = np.partition(f, -2, axis=1)[:, -2:].T
        return np.where(first - second > self._doubt, f.argmax(axis=1), -1).astype(np.int32)

    @cached_property
    def _doubt(self) -> float:
        """A feature's exponent is off by about ε ‖l‖², and no feature exceeds 1."""
        halves = self.landmarks._packed[np.float64][1]
        return 2 * FLOAT32_EPS * float((np.abs(self.coef) @ (1 + 4 * halves)).max())
