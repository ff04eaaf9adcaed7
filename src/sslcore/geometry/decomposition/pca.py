"""Randomised principal component analysis, which makes distances cheap to compute."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray

from sslcore.algebra.kernels.moments import moments_of
from sslcore.base.blocks import aligned_zeros, row_blocks, unit_rows
from sslcore.base.schema import ANY_FLOAT, Sizes, floats, indices, require, shares, stored
from sslcore.base.threads import serial_blas
from sslcore.base.types import Floats, Indices, Matrix
from sslcore.geometry.neighbors.points import Metric, Points

Projected: TypeAlias = NDArray[np.float32]  # of shape (n_rows, n_components)

STEP = 32  # The compiled loops expect a multiple of this many components.
# Numbers of components: for neighbour search, for clustering, and the most that fit_pca chooses.
SEARCH_WIDTH, CLUSTER_WIDTH, MAX_WIDTH = 96, 64, 256
VARIANCE_KEPT = 0.85
# Sample sizes in rows, and a budget of stored values that shrinks the sample of a wide X.
SEARCH_SAMPLE, FULL_SAMPLE, MIN_SAMPLE, SAMPLE_VALUES = 2048, 32_768, 256, 1 << 23
POWER_STEPS = 2
NARROW = 4  # With at most so many columns for each component, the exact axes are the cheaper.
LARGEST = 1e12  # Coordinates are clipped to this, so that their products fit in float32.


def _check_columns(columns: Indices | slice, sizes: Sizes) -> None:
    if isinstance(columns, slice):
        require(columns == slice(None), "it is a partial slice")
        sizes.meet("picked", sizes["w"])
    else:
        indices("picked", "w")(columns, sizes)


@stored()
@dataclass(frozen=True)
class PrincipalAxes:
    """The map z = (x[columns] - centre) @ basis, for a point x.

    `basis` has the shape (len(columns), n_components). Sparse points are not centred, and only the
    columns that the sample uses are read.
    """

    columns: Annotated[Indices | slice, _check_columns]
    centre: Annotated[NDArray[np.floating] | None, floats("picked", *ANY_FLOAT)]
    basis: Annotated[NDArray[np.floating], floats("picked+ z+", *ANY_FLOAT)]

    @classmethod
    def fit(
        cls,
        points: Points,
        gain: float,
        rng: np.random.Generator,
        width: int = SEARCH_WIDTH,
        n_rows: int = SEARCH_SAMPLE,
        dtype: DTypeLike = np.float32,
        keeps_angles: bool = False,
    ) -> Self:
        """Find the axes from a sample of at most n_rows points, in the arithmetic of dtype.

        Squared distances come out multiplied by `gain`. With `keeps_angles` nothing is centred, so
        the first axis points at about the mean.
        """
        size = int(np.clip(SAMPLE_VALUES / (1 + points.stored_per_point), MIN_SAMPLE, n_rows))
        A = points[np.sort(rng.permutation(len(points))[:size])].matrix()
        columns: Indices | slice
        if sp.issparse(A):
            columns, centre = np.union1d(A.indices, [0]), None
            A = A[:, columns]
        else:  # An outlier would shift the mean, and cost the other points precision.
            columns, centre = slice(None), points.median().astype(A.dtype)
            centre *= not keeps_angles
            A -= centre
        # The start is always drawn, so that later draws do not depend on the form of X.
        start = rng.standard_normal((A.shape[0], min(width, *A.shape)), dtype=np.float32)
        if not sp.issparse(A) and A.shape[1] <= min(NARROW * width, len(A)):
            axes = _scatter_eigenvectors(A.astype(np.float64), width, not keeps_angles)
        else:
            axes = _subspace_iteration(A.astype(dtype, copy=False), start, not keeps_angles)
        basis = np.zeros((len(axes), STEP * -(-axes.shape[1] // STEP)), dtype=dtype)
        np.multiply(axes, np.sqrt(gain), out=basis[:, : axes.shape[1]])
        return cls(columns, centre, basis)

    def project(self, points: Points) -> Projected:
        """The points' coordinates, of shape (n_points, n_components)."""
        out = aligned_zeros(len(points), self.basis.shape[1])
        # Dense blocks are small enough to stay in the CPU's cache between the passes.
        cost = (points.stored_per_point + SEARCH_WIDTH) * (1 if self.centre is None else 32)
        with np.errstate(over="ignore", invalid="ignore"):
            for block in row_blocks(len(points), cost):
                A = points[block].matrix()[:, self.columns]
                if self.centre is not None:
                    A -= self.centre
                z = A.astype(self.basis.dtype, copy=False) @ self.basis
                # Unlike clip, fmax and fmin also remove NaN.
                np.fmin(np.fmax(z, -LARGEST, out=z), LARGEST, out=out[block])
        return out


@stored()
@dataclass(frozen=True)
class PCA:
    """The map from rows to their principal components, in units of the rows' total variance.

    Under the cosine metric it projects the rows' directions, and scales the results to length 1.
    """

    metric: Annotated[Metric, shares("d w form")]
    axes: Annotated[PrincipalAxes, shares("w z")]

    @classmethod
    def fit(
        cls, X: Matrix, rng: np.random.Generator, *, is_cosine: bool, width: int = CLUSTER_WIDTH
    ) -> Self:
        """Fit `width` components to X, of shape (n_rows, n_columns)."""
        metric = Metric.of(X, is_cosine=is_cosine)
        with serial_blas():
            axes = PrincipalAxes.fit(
                metric.points(X), metric.gain, rng, width, FULL_SAMPLE, X.dtype, is_cosine
            )
        return cls(metric, axes)

    @property
    def n_components(self) -> int:
        return self.axes.basis.shape[1]

    def leading(self, count: int) -> Self:
        """The PCA of the first `count` components alone."""
        basis = self.axes.basis[:, :count].astype(np.float64)
        return replace(self, axes=replace(self.axes, basis=basis))

    def __call__(self, X: Matrix) -> Projected:
        """Project X in float64 and then round, so that no row depends on its batch."""
        blocks = row_blocks(X.shape[0], self.metric.stored_per_row(X) + CLUSTER_WIDTH)
        exact = replace(self.axes, basis=self.axes.basis.astype(np.float64, copy=False))
        Z = np.vstack([exact.project(self.metric.points(X[block])) for block in blocks])
        return unit_rows(Z) if self.metric.is_cosine else Z


def fit_pca(X: Matrix, width: int | None, most_values: int, rng: np.random.Generator) -> PCA:
    """Fit a PCA to X, of shape (n_rows, n_columns), and choose its metric from the rows' norms.

    A `width` of None takes as many components as hold most of the variance. The basis holds at
    most `most_values` numbers.
    """
    (n, d), is_cosine = X.shape, have_equal_norms(X)
    if sp.issparse(X):
        d = most_values // (width or MAX_WIDTH)
        X = _commonest_columns(X, d)
    most = width or int(np.clip(min(n // 2, most_values // d), STEP, MAX_WIDTH))
    for tried in [most] if width or most <= SEARCH_WIDTH else [SEARCH_WIDTH, most]:
        pca = PCA.fit(X, rng, is_cosine=is_cosine, width=tried)
        if (needed := width or _width_needed(pca, X)) <= tried:
            break
    return pca.leading(min(needed, tried, *X.shape))


def have_equal_norms(X: Matrix) -> bool:
    """Whether all rows but those of zeros have one length, as in tf-idf.

    Lengths are judged against the rows' spread, or any cloud far from the origin would pass.
    """
    moments = moments_of(X)
    factors = Metric.of(X, is_cosine=True, moments=moments).points(X).factors
    slack = 1e-3 * np.sqrt(moments.spread / (moments.mean_square or 1))
    return bool(factors.any() and factors.max() < (1 + slack) * factors[factors > 0].min())


def reordered(Z: Projected, order: NDArray[np.integer]) -> Projected:
    """Z[order], in memory that starts on a cache line."""
    return np.take(Z, order, axis=0, out=aligned_zeros(len(order), Z.shape[1]), mode="clip")


def _width_needed(pca: PCA, X: Matrix) -> int:
    """The number of components, rounded up to STEP, that hold VARIANCE_KEPT of the variance.

    The total variance is 1 in the projection's units.
    """
    Z = pca.axes.project(pca.metric.points(X))
    totals = np.cumsum(np.square(Z if pca.metric.is_cosine else Z - Z.mean(axis=0)).mean(axis=0))
    return STEP * (1 + int(np.searchsorted(totals, VARIANCE_KEPT)) // STEP)


def _commonest_columns(X: Matrix, count: int) -> Matrix:
    """A sparse X with all but the `count` columns that most rows use set to zero."""
    _, columns, uses = np.unique(X.indices, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(-uses, kind="stable"))
    X = sp.csr_array((X.data * (ranks < count)[columns], X.indices, X.indptr), X.shape, copy=True)
    X.eliminate_zeros()
    return X


def _scatter_eigenvectors(A: Floats, width: int, is_centred: bool) -> Floats:
    """A's leading right singular vectors, (n_columns, width), exactly. A is overwritten."""
    A -= is_centred * A.mean(axis=0)
    return np.linalg.eigh(A.T @ A).eigenvectors[:, : -width - 1 : -1]


def _subspace_iteration(A: Matrix, scores: NDArray[Any], is_centred: bool) -> NDArray[Any]:
    """A's leading right singular vectors, (n_columns, width), from random scores (n, width)."""
    for _ in range(1 + POWER_STEPS):
        scores = scores - is_centred * scores.mean(axis=0, dtype=A.dtype)
        axes = scipy.linalg.qr((scores.T @ A).T, overwrite_a=True, mode="economic")[0]
        scores = A @ axes
    rotation = _scatter_eigenvectors(scores.astype(np.float64), scores.shape[1], is_centred)
    return axes @ rotation.astype(axes.dtype)
