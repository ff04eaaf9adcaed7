"""The candidates that assume that each class is one cloud about its mean."""

import numpy as np
import scipy.sparse as sp

from sslcore.base.blocks import row_blocks
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats
from sslcore.methods.mixture.class_means import (
    PrototypeSettings,
    fit_prototypes,
    fit_tied_gaussians,
)
from sslcore.methods.predictors.composed import Composed, Sum
from sslcore.methods.predictors.linear import Linear
from sslcore.methods.predictors.neighbors import NeighborVote
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.prepared import PreparedFeatures

# A mixture reads the most components, or of a table so many for each class, within these bounds.
PER_CLASS, LEAST_COMPONENTS, MOST_COMPONENTS = 5, 16, 48
MAX_WHITENED = 1536  # With more columns, their covariance costs too much.
WHITENING_ROWS = 4000
SHRINKAGE = 8.0  # This many times the mean variance is added before whitening.


class GaussianMixture(Candidate[Labels]):
    """A Gaussian for each class in the leading principal components, with one covariance."""

    name = "Gaussian mixture"
    uses_unlabeled = needs_prior = True

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        Z, width = request.data.Z, MOST_COMPONENTS
        if request.data.is_table:
            width = min(max(PER_CLASS * request.labels.n_outputs, LEAST_COMPONENTS), width)
        linear = fit_tied_gaussians(Z[:, :width], request.labels)
        coef = np.pad(linear.coef, [(0, 0), (0, Z.shape[1] - linear.coef.shape[1])])
        return CandidateFit(Linear(coef, linear.intercept), reads_projection=True)


class Prototypes(Candidate[Labels]):
    """Soft k-means of the rows' directions, in which the pool has the larger say."""

    name = "prototypes"
    uses_unlabeled = needs_prior = True
    text_head_start = 3.0

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        return data.is_wide and not data.is_embedding

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        data, settings = request.data, PrototypeSettings(8, label_mass=0.3, leaves_out=True)
        linear, _, scores = fit_prototypes(data.X, data.moments.full_mean, request.labels, settings)
        return CandidateFit(linear, scores=scores, n_iter=settings.n_steps)


class SmoothedPrototypes(Prototypes):
    """Soft k-means of partly whitened rows, whose scores are averaged with their neighbours'."""

    name = "prototypes and neighbours"

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        return data.is_wide

    def prepare(self, data: PreparedFeatures, labels: Labels) -> Floats | None:
        return data.shared(shrunk_precision)

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        data, graph, settings = request.data, request.data.graph, PrototypeSettings(5, 0.5)
        linear, linked, scores = fit_prototypes(
            data.X,
            data.moments.full_mean,
            request.labels,
            settings,
            request.prepared,
            data.averaging,
        )
        vote = NeighborVote(graph.index, graph.radii, graph.n_neighbors, linked)
        return CandidateFit(
            Sum([linear, Composed(data.pca, vote)]), False, scores, settings.n_steps
        )


def shrunk_precision(data: PreparedFeatures) -> Floats | None:
    """The inverse of the shrunk covariance, up to a factor, or None if X has too many columns."""
    X, mean = data.X[:: 1 + len(data) // WHITENING_ROWS], data.moments.full_mean
    if (d := X.shape[1]) > MAX_WHITENED:
        return None
    scatter = np.zeros((d, d))
    for rows in row_blocks(X.shape[0], 8 * d):
        centred = (X[rows].toarray() if sp.issparse(X) else X[rows]) - mean
        scatter += centred.T @ centred
    return np.linalg.inv(scatter / (scatter.trace() / d or 1.0) + SHRINKAGE * np.eye(d))
