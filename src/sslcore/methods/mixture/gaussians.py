"""A Gaussian mixture with one or several Gaussians for each class.

In units where the columns' mean variance is 1, the prior on each covariance is worth `shrinkage`
rows of identity covariance: log p(Σ) = -shrinkage (log |Σ| + tr Σ⁻¹) / 2. So no Gaussian can
collapse onto a point. The class shares are fixed at the class prior, and the Gaussians' shares
within a class are learned.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp

from sslcore.algebra.kernels.moments import moments_of
from sslcore.base.blocks import row_blocks
from sslcore.base.schema import FINITE, Sizes, floats, indices, require, shares, stored
from sslcore.base.threads import in_threads, serial_blas
from sslcore.base.types import Floats, Indices, Matrix, Progress
from sslcore.geometry.clustering.kmeans import kmeans_labels
from sslcore.methods.mixture.em import RAREST, EMResult, Maximise, RowConstraints, expect_maximise

SHAPES = ("tied", "full", "diag", "spherical")
MIN_VARIANCE = 1e-10  # a column with a smaller share of the total variance counts as constant


@stored()
@dataclass(frozen=True)
class Standardizer:
    """The map z = scale (x[columns] - centre), which keeps the columns that vary.

    `columns` and `centre` have the shape (n_varying,).
    """

    columns: Annotated[Indices, indices("v", "d")]
    centre: Annotated[Floats, floats("v")]
    scale: Annotated[float, FINITE]

    @classmethod
    def fit(cls, X: Matrix) -> Self:
        """Fit to X, (n_rows, n_columns), so that the columns of z have a mean variance of 1."""
        moments = moments_of(X)
        varies = np.flatnonzero(moments.variance > MIN_VARIANCE * moments.spread)
        columns = varies if moments.used is None else moments.used[varies]
        return cls(columns, moments.mean[varies], (len(varies) / (moments.spread or 1)) ** 0.5)

    def map_blocks(self, X: Matrix, work: Callable[[Floats, slice], Floats]) -> Iterator[Floats]:
        """Yield work(Z, rows) for each block Z, (n_block, n_varying), of the standardised X.

        The blocks are small enough to stay in the CPU's cache.
        """

        def on(rows: slice) -> Floats:
            block = X[rows][:, self.columns]
            Z = (block.toarray() if sp.issparse(block) else block) - self.centre
            return work(np.multiply(Z, self.scale, out=Z), rows)

        return in_threads(on, list(row_blocks(X.shape[0], 128 * max(len(self.columns), 8))))


def _check_counts(gaussians: "Gaussians", sizes: Sizes) -> None:
    require(len(gaussians.whiteners) in (1, sizes["g"]), "a Gaussian lacks a covariance")
    require(sizes["g"] % sizes["k"] == 0, "its Gaussians do not suit its classes")


@stored(rule=_check_counts)
@dataclass(frozen=True)
class Gaussians:
    """Fitted Gaussians, in which ‖(z - mean) @ whitener‖ is a row's Mahalanobis distance.

    `means` has the shape (n_gaussians, n_varying), and `whiteners` (n_gaussians, n_varying,
    n_varying), or a first axis of 1 if the covariance is tied. `log_peaks`, (n_gaussians,), is
    log p(z, Gaussian) at each mean.
    """

    units: Annotated[Standardizer, shares("d v")]
    means: Annotated[Floats, floats("g+ v")]
    whiteners: Annotated[Floats, floats("* v v")]
    log_peaks: Annotated[Floats, floats("g")]

    def log_joint(self, X: Matrix) -> Floats:
        """Return log p(z, Gaussian), (n_gaussians, n_rows), for X, (n_rows, n_columns)."""

        def distances(Z: Floats, _: slice) -> Floats:
            if len(self.whiteners) == 1:
                Z, means = Z @ self.whiteners[0], self.means @ self.whiteners[0]
                return _square_norms(Z) - 2 * means @ Z.T + _square_norms(means)[:, None]
            pairs = zip(self.means, self.whiteners, strict=True)
            return np.array([_square_norms((Z - mean) @ whitener) for mean, whitener in pairs])

        return self.log_peaks[:, None] - np.hstack(list(self.units.map_blocks(X, distances))) / 2


def fit_gaussians(
    X: Matrix,
    codes: Indices,
    constraints: RowConstraints,
    prior: Floats,
    *,
    n_gaussians: int,
    shape: str,
    shrinkage: float,
    tol: float,
    max_iter: int,
    seed: int,
    progress: Progress,
) -> EMResult[Gaussians]:
    """Fit n_gaussians for each class to X, (n_rows, n_columns), by EM.

    `codes`, (n_rows,), are the classes or -1, and `prior` has the shape (n_classes,). If a class
    has too few labels to split, one Gaussian for each class is fitted first.
    """
    start = constraints.initial_memberships(codes)
    with serial_blas():
        maximise = gaussian_fitter(X, prior, shape, shrinkage)
        if np.count_nonzero(start, axis=1).min() < n_gaussians:
            start = expect_maximise(maximise, start, constraints, tol, max_iter).memberships
        if n_gaussians > 1:
            start = split_classes(X, start, n_gaussians, seed)
            allowed = constraints.allowed.repeat(n_gaussians, axis=0)
            constraints = replace(constraints, allowed=allowed)
        return expect_maximise(maximise, start, constraints, tol, max_iter, progress)


def class_logits(log_joint: Floats, n_classes: int) -> Floats:
    """Return log p(x, class), (n_rows, n_classes), from `log_joint`, (n_gaussians, n_rows)."""
    return logsumexp(log_joint.reshape(n_classes, -1, log_joint.shape[1]), axis=1).T


def gaussian_fitter(X: Matrix, prior: Floats, shape: str, shrinkage: float) -> Maximise[Gaussians]:
    """Return the M step for X, (n_rows, n_columns), and the class prior, (n_classes,).

    `shape` is the covariance type. Every class has the same number of Gaussians, and they are
    consecutive rows of the memberships.
    """
    units = Standardizer.fit(X)
    identity = np.eye(len(units.columns))

    def maximise(memberships: Floats) -> tuple[Gaussians, Floats, float]:
        sizes = memberships.sum(axis=1) + RAREST
        means = sum(units.map_blocks(X, lambda Z, rows: memberships[:, rows] @ Z)) / sizes[:, None]
        of_means = sizes[:, None, None] * means[:, :, None] * means[:, None, :]
        weights = memberships
        if shape == "tied":
            of_means = of_means.sum(axis=0, keepdims=True)
            weights = memberships.sum(axis=0, keepdims=True)
        moments = units.map_blocks(X, lambda Z, rows: _second_moments(Z, weights[:, rows]))
        scatters = sum(moments) - of_means
        if shape == "diag":
            scatters *= identity
        elif shape == "spherical":
            traces = np.einsum("cii->c", scatters)[:, None, None]
            scatters = identity * traces / (len(identity) or 1)
        counts = weights.sum(axis=1)[:, None, None] + shrinkage
        roots = np.linalg.cholesky((scatters + shrinkage * identity) / counts)
        whiteners = np.linalg.inv(roots).transpose(0, 2, 1)
        half_log_dets = np.log(np.einsum("cii->ci", roots)).sum(axis=1)
        by_class = sizes.reshape(len(prior), -1)
        shares = by_class * (np.maximum(prior, RAREST) / by_class.sum(axis=1))[:, None]
        log_peaks = np.log(shares.ravel()) - half_log_dets - len(identity) * np.log(2 * np.pi) / 2
        model = Gaussians(units, means, whiteners, log_peaks)
        log_prior = -shrinkage * (half_log_dets.sum() + np.square(whiteners).sum() / 2)
        return model, model.log_joint(X), float(log_prior)

    return maximise


def split_classes(X: Matrix, memberships: Floats, count: int, seed: int) -> Floats:
    """Split each class among `count` Gaussians, by k-means on the rows where it is likeliest.

    X has the shape (n_rows, n_columns), `memberships` (n_classes, n_rows), and the result
    (n_classes * count, n_rows).
    """
    parts, winners = np.zeros((len(memberships), count, X.shape[0])), memberships.argmax(axis=0)
    for c in np.unique(winners):
        rows = np.flatnonzero((winners == c) & (memberships[c] > 0))
        labels = kmeans_labels(X[rows], min(count, len(rows)), max_iter=20, seed=seed)
        parts[c, labels, rows] = memberships[c, rows]
    return parts.reshape(-1, X.shape[0])


def _second_moments(Z: Floats, weights: Floats) -> Floats:
    """Return Σ weight z zᵀ, (m, d, d), for Z, (n_rows, d), and `weights`, (m, n_rows)."""
    scaled = (Z * roots[:, None] for roots in np.sqrt(weights))
    return np.array([A.T @ A for A in scaled])


def _square_norms(Z: Floats) -> Floats:
    return np.einsum("ij,ij->i", Z, Z)
