"""Logistic regression, under two views of which directions are likely to matter."""

from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats
from sslcore.methods.logistic.multinomial import softmax_regression
from sslcore.methods.predictors.composed import Composed
from sslcore.methods.predictors.linear import Linear
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.candidates.trees import can_rank_columns, learned_scaling
from sslcore.pipeline.prepared import PreparedFeatures

C = 10.0  # The rows have a total variance of 1.
TOL = 0.02


class WeightedLogistic(Candidate[Labels]):
    """Logistic regression that favours the columns that are important to the trees."""

    name = "logistic regression"
    predicts_quickly = True

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        return data.is_table and can_rank_columns(labels)

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        (X, labels), scaling = request.labeled_rows(), learned_scaling(request, power=1.5)
        return CandidateFit(Composed(scaling, _regression(scaling(X), labels)))


class WhitenedLogistic(Candidate[Labels]):
    """Logistic regression on whitened components, to find a signal between correlated columns."""

    name = "logistic regression, whitened"
    predicts_quickly = True

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        return data.is_table and can_rank_columns(labels)

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        data, known = request.data, ~request.labels.pool
        linear = _regression(data.Z[known] * data.whitening, request.labels.of_rows(known))
        return CandidateFit(Linear(linear.coef * data.whitening, linear.intercept), True)


def _regression(X: Floats, labels: Labels) -> Linear:
    return softmax_regression(X, labels.codes, labels.label_weights, len(labels.classes), C, TOL)
