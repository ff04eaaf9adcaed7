"""The points' leading principal components, in which a distance costs little."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray

from sslcore._base.blocks import aligned_zeros, row_blocks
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
    basis: NDArray[np.floating]

    @classmethod
    def of(
        cls,
        points: Points,
        gain: float,
        rng: np.random.Generator,
        width: int = WIDTH,
        n_rows: int = SAMPLE,
        dtype: DTypeLike = np.float32,
        keeps_angles: bool = False,
    ) -> Self:
        """From a sample of at most n_rows points, in the arithmetic of dtype.

        If it `keeps_angles`, nothing is centred, and the first axis is about the points' mean.
        """
        size = int(np.clip(SAMPLE_VALUES / (1 + points.stored_per_point), MIN_SAMPLE, n_rows))
        A = points[np.sort(rng.permutation(len(points))[:size])].matrix()
        columns: Indices | slice
        if sp.issparse(A):
            columns, centre = np.union1d(A.indices, [0]), None
            A = A[:, columns]
        else:  # the median, as an outlier would cost all the others their digits about the mean
            columns, centre = slice(None), points.median().astype(A.dtype)
            centre *= not keeps_angles
            A -= centre
        axes = _principal_axes(A.astype(dtype, copy=False), width, not keeps_angles, rng)
        basis = np.zeros((len(axes), STEP * -(-axes.shape[1] // STEP)), dtype=dtype)
        np.multiply(axes, np.sqrt(gain), out=basis[:, : axes.shape[1]])
        return cls(columns, centre, basis)

    def sketch(self, points: Points) -> Sketch:
        out = aligned_zeros(len(points), self.basis.shape[1])
        # Dense blocks are small enough to stay in the CPU's cache between the passes.
        cost = (points.stored_per_point + WIDTH) * (1 if self.centre is None else 32)
        with np.errstate(over="ignore", invalid="ignore"):
            for block in row_blocks(len(points), cost):
                A = points[block].matrix()[:, self.columns]
                if self.centre is not None:
                    A -= self.centre
                z = A.astype(self.basis.dtype, copy=False) @ self.basis
                np.fmin(np.fmax(z, -LARGEST, out=z), LARGEST, out=out[block])  # NaN goes too
        return out


def reordered(sketch: Sketch, order: NDArray[np.integer]) -> Sketch:
    return np.take(
        sketch, order, axis=0, out=aligned_zeros(len(order), sketch.shape[1]), mode="clip"
    )


def _principal_axes(
    A: Matrix, width: int, is_centred: bool, rng: np.random.Generator
) -> NDArray[np.floating]:
    """Orthonormal columns by falling variance, from a few steps of subspace iteration."""
    scores = rng.standard_normal((A.shape[0], min(width, *A.shape)), dtype=np.float32)
    for _ in range(1 + POWER_STEPS):
        scores = scores - is_centred * scores.mean(axis=0, dtype=A.dtype)
        axes = scipy.linalg.qr((scores.T @ A).T, overwrite_a=True, mode="economic")[0]
        scores = A @ axes
    scores -= is_centred * scores.mean(axis=0)
    return axes @ np.linalg.svd(scores, full_matrices=False).Vh.T
