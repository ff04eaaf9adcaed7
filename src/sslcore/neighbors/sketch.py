"""The points' leading principal components, in which a distance costs little."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore._base.blocks import row_blocks
from sslcore._base.types import Indices, Matrix
from sslcore.neighbors.points import Points

Sketch: TypeAlias = NDArray[np.float32]

WIDTH = 96
STEP = 32  # a sketch's width is a multiple of this, as the compiled loops expect
SAMPLE, MIN_SAMPLE, SAMPLE_VALUES = 2048, 256, 1 << 23
POWER_STEPS = 2
LARGEST = 1e12  # a coordinate whose products stay far inside float32


@dataclass(frozen=True)
class Projection:
    """z = (x[columns] - centre) @ basis. Sparse points use only the sample's columns, uncentred."""

    columns: Indices | slice
    centre: NDArray[np.floating] | None
    basis: NDArray[np.float32]

    @classmethod
    def of(cls, points: Points, gain: float, rng: np.random.Generator) -> Self:
        size = int(np.clip(SAMPLE_VALUES / (1 + points.stored_per_point), MIN_SAMPLE, SAMPLE))
        A = points[np.sort(rng.permutation(len(points))[:size])].matrix()
        columns: Indices | slice
        if sp.issparse(A):
            columns, centre = np.union1d(A.indices, [0]), None
            A = A[:, columns]
        else:  # the median, as an outlier would cost all the others their digits about the mean
            columns, centre = slice(None), np.median(A[:MIN_SAMPLE], axis=0)
            A -= centre
        axes = _principal_axes(A.astype(np.float32), rng)
        basis = np.zeros((len(axes), STEP * -(-axes.shape[1] // STEP)), dtype=np.float32)
        basis[:, : axes.shape[1]] = np.sqrt(gain) * axes
        return cls(columns, centre, basis)

    def sketch(self, points: Points) -> Sketch:
        out = _aligned_rows(len(points), self.basis.shape[1])
        # Dense blocks are small enough to stay in the CPU's cache between the passes.
        cost = (points.stored_per_point + WIDTH) * (1 if self.centre is None else 32)
        with np.errstate(over="ignore", invalid="ignore"):
            for block in row_blocks(len(points), cost):
                A = points[block].matrix()[:, self.columns]
                if self.centre is not None:
                    A -= self.centre
                z = A.astype(np.float32, copy=False) @ self.basis
                np.fmin(np.fmax(z, -LARGEST, out=z), LARGEST, out=out[block])  # NaN goes too
        return out


def reordered(sketch: Sketch, order: NDArray[np.integer]) -> Sketch:
    return np.take(
        sketch, order, axis=0, out=_aligned_rows(len(order), sketch.shape[1]), mode="clip"
    )


def _aligned_rows(n: int, width: int) -> Sketch:
    """Room for a sketch whose rows start on cache lines."""
    room = np.empty(n * width + 16, dtype=np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + n * width].reshape(n, width)


def _principal_axes(A: Matrix, rng: np.random.Generator) -> NDArray[np.float32]:
    """Orthonormal columns by falling variance, from a few steps of subspace iteration."""
    mean = A.mean(axis=0)
    scores = rng.standard_normal((A.shape[0], min(WIDTH, *A.shape)), dtype=np.float32)
    for _ in range(1 + POWER_STEPS):
        axes = scipy.linalg.qr(A.T @ (scores - scores.mean(axis=0)), mode="economic")[0]
        scores = A @ axes - mean @ axes
    return axes @ np.linalg.svd(scores, full_matrices=False).Vh.T
