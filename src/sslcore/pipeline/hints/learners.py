"""Learners from the features, which predict each hinted row without its own hints."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sslcore.algebra.kernels.functions import Polynomial, Rbf
from sslcore.algebra.optim.inverse import invert
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Indices, Matrix
from sslcore.methods.predictors import Predictor
from sslcore.methods.predictors.composed import Sum
from sslcore.methods.predictors.kernel import KernelExpansion
from sslcore.methods.predictors.linear import Linear
from sslcore.methods.predictors.outputs import Affine, Mixed
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.candidates.kernel_ridge import WIDTH
from sslcore.pipeline.candidates.svm import LinearSvm
from sslcore.pipeline.candidates.trees import ExtraTrees
from sslcore.pipeline.prepared import PreparedFeatures
from sslcore.pipeline.validation import scores_of

PENALTY = 1.0  # It multiplies the kernel's mean eigenvalue.


@dataclass(frozen=True)
class LeaveOneOutRidge:
    """Kernel ridge regression on the rows X, for any targets. `kernel` is None for a linear one.

    With the `inverse` A of K + λI, the coefficients are a = A t, and a fit without row i would
    predict t_i - a_i / A_ii for it. `means` are those of K's columns before it was centred.
    """

    X: Matrix
    kernel: Rbf | None
    inverse: NDArray[np.float32]
    means: Floats

    @classmethod
    def of(cls, data: PreparedFeatures, rows: Indices) -> Self:
        X, kernel = data.X[rows], Rbf(WIDTH / (data.moments.spread or 1.0))
        K = (kernel if data.is_table else Polynomial(1.0, 1, 0.0)).values(X, X)
        K -= (means := K.mean(axis=0))
        K -= K.mean(axis=1, keepdims=True)
        K[np.diag_indices_from(K)] += PENALTY * K.trace() / len(K) + 1e-6
        invert(inverse := K.astype(np.float32))
        return cls(X, kernel if data.is_table else None, inverse, means)

    def scores(self, targets: Floats) -> Floats:
        """Each row's prediction from the others, less the targets' mean: (n, n_outputs)."""
        residuals = self._coef(targets) / self.inverse.diagonal()[:, None]
        return targets - targets.mean(axis=0) - residuals

    def predictor(self, targets: Floats) -> Predictor:
        coef = np.ascontiguousarray(self._coef(targets).T)
        if self.kernel:
            return KernelExpansion(self.kernel, self.X, coef, -coef @ self.means)
        return Linear(np.ascontiguousarray((self.X.T @ coef.T).T), -coef @ self.means)

    def _coef(self, targets: Floats) -> Floats:
        coef = (self.inverse @ (targets - targets.mean(axis=0)).astype(np.float32)).astype(float)
        return coef - coef.mean(axis=0)  # Rounding leaves a little of the constant.


def fit_to_guesses(data: PreparedFeatures, rows: Indices, posterior: Floats) -> CandidateFit | None:
    """Fit trees or an SVM to the likeliest classes of these `rows`, if two have two rows each.

    The scores have a column for each class of the `posterior`, and the mean 0 on those rows.
    """
    guesses, identity = posterior.argmax(axis=1), np.eye(posterior.shape[1])
    if len(common := np.flatnonzero(np.bincount(guesses) > 1)) < 2:
        return None
    codes, weights = np.full(len(data), -1), np.ones(len(data))
    codes[rows] = np.where(np.isin(guesses, common), common.searchsorted(guesses), -1)
    weights[rows] = posterior.max(axis=1)
    guessed = Labels(common, codes, np.ones(len(common)), False, None, weights).without_prior()
    predictor, scores = _cross_fitted(ExtraTrees() if data.is_table else LinearSvm(), data, guessed)
    # Two classes may have one column, for the second.
    spread = identity[common] if scores.shape[1] > 1 else np.diff(identity[common], axis=0)
    centre = -scores[rows].mean(axis=0) @ spread
    predictor = Affine(Mixed(predictor, spread), 1.0, centre)
    return CandidateFit(predictor, scores=scores @ spread + centre)


def _cross_fitted(
    method: Candidate[Labels], data: PreparedFeatures, labels: Labels
) -> tuple[Predictor, Floats]:
    """Fit the method on each half of the labels, and score each half by the other's fit.

    Every class must have two labels. The pool and new rows get the mean of both fits.
    """
    labeled = np.flatnonzero(~labels.pool)
    labeled = labeled[np.argsort(labels.codes[labeled], kind="stable")]
    halves = labeled[::2], labeled[1::2]
    fits = [method.fit(FitRequest(data, labels.hiding(half))) for half in halves]
    tables = [scores_of(fit, data) for fit in fits]
    scores = np.mean(tables, axis=0)
    for half, table in zip(halves, tables, strict=True):
        scores[half] = table[half]
    return Affine(Sum([fit.predictor for fit in fits]), 0.5, np.zeros(scores.shape[1])), scores
