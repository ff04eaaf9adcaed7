"""The few coordinates that all the runs of a bag share.

They are computed in float64 and then rounded, so that a row's do not depend on its batch.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sslcore._base.blocks import row_blocks, stored_per_row
from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Matrix
from sslcore.embedding.scaling import principal_axes
from sslcore.embedding.spectrum import unit_rows
from sslcore.kernels.functions import Kernel
from sslcore.kernels.moments import moments_of
from sslcore.neighbors.points import Metric
from sslcore.neighbors.sketch import Projection, Sketch

WIDTH = 64
N_SAMPLED = 32_768
N_LANDMARKS = 1000


def lies_on_sphere(X: Matrix) -> bool:
    """Whether the rows have one length, as tf-idf's do, but for rows of zeros.

    That is judged against their spread, or any cloud that lies far from the origin would pass.
    """
    moments = moments_of(X)
    factors = Metric.of(X, is_cosine=True, moments=moments).points(X).factors
    slack = 1e-3 * np.sqrt(moments.spread / (moments.mean_square or 1))
    return bool(factors.any() and factors.max() < (1 + slack) * factors[factors > 0].min())


@dataclass(frozen=True)
class RowSketch:
    """The principal components of the rows. Under the cosine, of their directions, at length 1."""

    metric: Metric
    projection: Projection

    @classmethod
    def of(
        cls, X: Matrix, rng: np.random.Generator, *, is_cosine: bool, width: int = WIDTH
    ) -> Self:
        metric = Metric.of(X, is_cosine=is_cosine)
        with serial_blas():
            found = Projection.of(
                metric.points(X), metric.gain, rng, width, N_SAMPLED, X.dtype, is_cosine
            )
        return cls(metric, found)

    def leading(self, count: int) -> Self:
        basis = self.projection.basis[:, :count].astype(np.float64)
        return replace(self, projection=replace(self.projection, basis=basis))

    def __call__(self, X: Matrix) -> Sketch:
        per_row = stored_per_row(X) if self.metric.is_sparse else X.shape[1]
        blocks = row_blocks(X.shape[0], per_row + WIDTH)
        exact = replace(self.projection, basis=self.projection.basis.astype(np.float64, copy=False))
        sketch = np.vstack([exact.sketch(self.metric.points(X[b])) for b in blocks])
        return unit_rows(sketch) if self.metric.is_cosine else sketch


@dataclass(frozen=True)
class KernelSketch:
    """The principal components in a kernel's feature space, for rows that only it can read."""

    kernel: Kernel
    landmarks: Matrix
    axes: Floats
    centre: Floats

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix, rng: np.random.Generator) -> Self:
        landmarks = X[np.sort(rng.permutation(X.shape[0])[:N_LANDMARKS])]
        K = kernel.matrix(landmarks)
        axes = principal_axes(K, WIDTH) / np.sqrt(K.diagonal().mean())
        return cls(kernel, landmarks, axes, axes @ K.mean(axis=1))

    def __call__(self, X: Matrix) -> Sketch:
        sketch = self.kernel.expand(self.axes, self.landmarks, X).T - self.centre
        return np.ascontiguousarray(sketch, dtype=np.float32)
