"""Kernel ridge regression on the classes' indicators, or on numbers."""

from sslcore._base.types import Matrix
from sslcore.candidates.trees import can_rank_columns, learned_scaling
from sslcore.ensemble.candidate import Candidate, CandidateFit, FitRequest
from sslcore.ensemble.prepared import PreparedFeatures
from sslcore.kernels.functions import Rbf
from sslcore.kernels.ridge import kernel_ridge
from sslcore.predictors.composed import Composed
from sslcore.predictors.kernel import KernelExpansion
from sslcore.supervision.labels import Labels

MAX_LABELS = 1500  # The time grows with their cube.
WIDTH = 0.5  # This is gamma times the rows' total variance.


class KernelRidge(Candidate):
    """The rbf kernel on the features as they are."""

    name = "kernel ridge"

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        return len(labels.label_weights) <= MAX_LABELS

    def fit(self, request: FitRequest) -> CandidateFit:
        gamma = WIDTH / (request.data.moments.spread or 1.0)
        return CandidateFit(_expansion(Rbf(gamma), *request.labeled_rows()))


class WeightedKernelRidge(Candidate):
    """The rbf kernel on columns that are weighted by their importance to the trees."""

    name = "kernel ridge, weighted columns"

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        return (
            data.is_table and can_rank_columns(labels) and len(labels.label_weights) <= MAX_LABELS
        )

    def fit(self, request: FitRequest) -> CandidateFit:
        (X, labels), scaling = request.labeled_rows(), learned_scaling(request, power=1.3)
        return CandidateFit(Composed(scaling, _expansion(Rbf(WIDTH), scaling(X), labels)))


def _expansion(kernel: Rbf, X: Matrix, labels: Labels) -> KernelExpansion:
    coef, intercept = kernel_ridge(kernel.values(X, X), labels.matrix, labels.label_weights)
    return KernelExpansion(kernel, X, coef, intercept)
