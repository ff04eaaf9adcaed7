"""Multinomial naive Bayes (Nigam, McCallum, Thrun and Mitchell 2000).

Every row is scaled to `length` words, so log p(x, c) = log prior_c + length Σ_j x_j log θ_cj / Σ x.
The prior on θ is a Dirichlet, worth `smoothing` rows per class of the overall word frequencies.
Those rows are divided by the class shares, so a rare class is not shrunk more than a common one.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import scipy.sparse as sp

from sslcore.algebra.kernels.moments import moments_of
from sslcore.algebra.linear.features import FeatureSpace, compact
from sslcore.base.blocks import row_blocks, stored_per_row
from sslcore.base.columns import UsedColumns
from sslcore.base.schema import POSITIVE, floats, indices, stored
from sslcore.base.threads import serial_blas
from sslcore.base.types import Floats, Indices, Matrix, Progress
from sslcore.methods.mixture.em import RAREST, EMResult, Maximise, RowConstraints, expect_maximise

MIN_LENGTH, MAX_LENGTH = 10.0, 1000.0
TARGET_MARGIN = 6.0  # in log-likelihood, of a labeled row's own class over the mean of the classes


@stored()
@dataclass(frozen=True)
class Multinomial:
    """A fitted naive Bayes model. It ignores words that no training row has.

    `columns`, (n_words,), are the other words, `feature_log_prob`, (n_classes, n_words), is log θ,
    and `class_log_prior`, (n_classes,), is the log of the class prior.
    """

    columns: Annotated[Indices, indices("v", "d")]
    feature_log_prob: Annotated[Floats, floats("k v")]
    class_log_prior: Annotated[Floats, floats("k")]
    length: Annotated[float, POSITIVE]

    def log_joint(self, X: Matrix) -> Floats:
        """Return log p(x, class), (n_classes, n_rows), for X, (n_rows, n_columns)."""

        def mean_log_prob(block: Matrix) -> Floats:
            block = UsedColumns(self.columns, X.shape[1])(block).astype(np.float64)
            return (block @ self.feature_log_prob.T).T * _inverses(block.sum(axis=1))

        blocks = row_blocks(X.shape[0], 4 * stored_per_row(X))
        means = np.hstack([mean_log_prob(X[rows]) for rows in blocks])
        return self.length * means + self.class_log_prior[:, None]


def default_smoothing(n_rows: int, n_classes: int) -> float:
    """Return a fifth of the mean class's rows, but at most 50."""
    return min(n_rows / (5 * n_classes), 50)


def fit_naive_bayes(
    X: Matrix,
    codes: Indices,
    constraints: RowConstraints,
    prior: Floats,
    *,
    smoothing: float,
    length: float | None,
    tol: float,
    max_iter: int,
    progress: Progress,
) -> EMResult[Multinomial]:
    """Fit naive Bayes to the counts X, (n_rows, n_columns), by EM.

    `codes`, (n_rows,), are the classes or -1, and `prior` has the shape (n_classes,). A `length`
    of None is chosen from the labeled rows.
    """
    start = constraints.initial_memberships(codes)
    with serial_blas():
        length = float(length or default_length(X, prior, smoothing, start))
        maximise = multinomial_fitter(X, prior, length, smoothing)
        return expect_maximise(maximise, start, constraints, tol, max_iter, progress)


def multinomial_fitter(
    X: Matrix, prior: Floats, length: float, smoothing: float
) -> Maximise[Multinomial]:
    """Return the M step for X, (n_rows, n_columns), and the class prior, (n_classes,).

    X is non-negative and not all zero. It is not copied, and its scaled rows are never formed.
    """
    moments, shares = moments_of(X), np.maximum(prior, RAREST)
    X, kept = compact(X, moments) if sp.issparse(X) else (X, slice(None))
    columns = np.arange(X.shape[1]) if isinstance(kept, slice) else kept
    space = FeatureSpace(X, columns, 1.0, moments.mean_square**-0.5, np.zeros(len(columns)))
    to_unit = _inverses(space.outputs(np.ones((1, len(columns)))))
    (overall,) = space.combine(to_unit)
    used = np.flatnonzero(overall > 0)
    pseudo_counts = np.outer(smoothing * len(shares) * shares, overall[used] / overall.sum())
    feature_log_prob = np.zeros((len(shares), len(columns)))

    def maximise(memberships: Floats) -> tuple[Multinomial, Floats, float]:
        counts = space.combine(memberships * to_unit)[:, used] + pseudo_counts
        logs = np.log(counts / counts.sum(axis=1, keepdims=True))
        feature_log_prob[:, used] = logs
        log_joint = space.outputs(feature_log_prob) * (length * to_unit) + np.log(shares)[:, None]
        model = Multinomial(columns[used], logs, np.log(shares), length)
        return model, log_joint, length * float(np.vdot(pseudo_counts, logs))

    return maximise


def default_length(X: Matrix, prior: Floats, smoothing: float, start: Floats) -> float:
    """Return MIN_LENGTH, or more if words say so little that the prior would outweigh a row.

    `start`, (n_classes, n_rows), holds the memberships of the labeled rows.
    """
    log_joint = multinomial_fitter(X, prior, 1.0, smoothing)(start)[1]
    logs = log_joint - np.log(np.maximum(prior, RAREST))[:, None]
    margin = np.vdot(start, logs - logs.mean(axis=0)) / start.sum()
    return float(f"{max(TARGET_MARGIN / max(margin, TARGET_MARGIN / MAX_LENGTH), MIN_LENGTH):.2g}")


def _inverses(totals: Floats) -> Floats:
    """Return 1 / totals, or 0 for the total of an empty row."""
    return np.divide(1, totals, out=np.zeros_like(totals), where=totals > 1e-300)
