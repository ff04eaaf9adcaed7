"""Supervised candidates for numbers, beside those that serve classes too."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from sslcore.algebra.kernels.ridge import ridge, sparse_ridge
from sslcore.base.supervision.numbers import NumericTargets
from sslcore.methods.predictors.composed import Composed
from sslcore.methods.predictors.linear import Linear
from sslcore.methods.predictors.outputs import Affine, Exponential
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.candidates.kernel_ridge import MAX_LABELS
from sslcore.pipeline.candidates.trees import (
    BoostedTrees,
    can_rank_columns,
    learned_scaling,
    training_rows,
)
from sslcore.pipeline.prepared import PreparedFeatures

FLOOR_QUANTILE = 0.25


class Ridge(Candidate[NumericTargets]):
    """Ridge regression on the features as they are."""

    name = "ridge"

    def applies(self, data: PreparedFeatures, labels: NumericTargets) -> bool:
        return data.is_table or labels.n_labels > MAX_LABELS

    def fit(self, request: FitRequest[NumericTargets]) -> CandidateFit:
        X, labels = request.labeled_rows()
        if request.data.is_sparse:
            return CandidateFit(Linear(*sparse_ridge(X, labels.matrix, labels.label_weights)))
        if request.data.is_embedding:
            return CandidateFit(Linear(*ridge(X, labels.matrix, labels.label_weights)))
        rows = training_rows(request)
        linear = Linear(*ridge(rows.X, labels.matrix, labels.label_weights))
        return CandidateFit(rows.reading(linear))


class WeightedRidge(Candidate[NumericTargets]):
    """Ridge regression that favours the columns which are important to the trees."""

    name = "ridge, weighted columns"

    def applies(self, data: PreparedFeatures, labels: NumericTargets) -> bool:
        return data.is_table and can_rank_columns(labels)

    def fit(self, request: FitRequest[NumericTargets]) -> CandidateFit:
        (X, labels), scaling = request.labeled_rows(), learned_scaling(request, power=1)
        linear = Linear(*ridge(scaling(X), labels.matrix, labels.label_weights))
        return CandidateFit(Composed(scaling, linear))


class SquaredBoosting(BoostedTrees):
    """Gradient boosting of the squared error."""

    loss = "squared"
    n_rounds, learning_rate, column_share = 150, 0.06, 0.5


class OnLogScale(Candidate[NumericTargets]):
    """Another candidate, fitted to the logarithm of a quantity that has a long tail.

    The quantity's distance from a floor beyond its short side is what gets the logarithm. The
    exponential of a mean is too small, so it is scaled to give the labeled rows their own mean.
    """

    def __init__(self, inner: Candidate[NumericTargets], sign: int) -> None:
        """`sign` is 1 for a tail of large values, and -1 for one of small values."""
        self.inner, self.sign, self.name = inner, sign, f"{inner.name}, log scale"

    def applies(self, data: PreparedFeatures, labels: NumericTargets) -> bool:
        return self.inner.applies(data, labels)

    def fit(self, request: FitRequest[NumericTargets]) -> CandidateFit:
        labels = request.labels
        known, weights = self.sign * labels.matrix[:, 0], labels.label_weights
        above = known[known > known.min()] - known.min()
        floor = known.min() - (np.quantile(above, FLOOR_QUANTILE) if len(above) else 1)
        logs = np.full_like(labels.values, np.nan)
        logs[~labels.pool, 0] = np.log(known - floor)
        memo: dict[Hashable, Any] = request.shared(_new_memo)
        fit = self.inner.fit(replace(request, labels=replace(labels, values=logs), memo=memo))
        grown = Exponential(fit.predictor, float(np.log(1.5 * (known.max() - floor))))
        factor = weights @ (known - floor) / (weights @ grown(request.labeled_rows()[0])[:, 0])
        predictor = Affine(grown, self.sign * float(factor), np.array([self.sign * floor]))
        return replace(fit, predictor=predictor)


def _new_memo(request: FitRequest[NumericTargets]) -> dict[Hashable, Any]:
    """Fits to the logarithm share their work with each other, and not with the plain fits."""
    return {}
