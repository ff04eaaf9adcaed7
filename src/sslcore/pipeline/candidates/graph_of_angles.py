"""The candidate that assumes that rows which point the same way share a class."""

from dataclasses import replace

import numpy as np

from sslcore.base.caching import cached_property
from sslcore.base.supervision.labels import Labels
from sslcore.geometry.graph.knn import KnnGraph
from sslcore.methods.predictors.composed import Composed
from sslcore.methods.predictors.scaling import ColumnScaling
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.candidates.graph import GraphMbo
from sslcore.pipeline.candidates.larger_pool import ViewedRows
from sslcore.pipeline.prepared import PreparedFeatures

MOST_ROWS = 5000  # On more, a second graph costs too much for what it adds.
N_NEIGHBORS = 8
NOISE_FLOOR = 0.06  # This share of the largest variance is added to every component's.


class GraphOfAngles(Candidate[Labels]):
    """MBO on a graph of the angles between half-whitened components.

    A row's overall strength, such as a picture's brightness, then decides less than its pattern.
    """

    name = "graph of angles"
    uses_unlabeled = needs_prior = True
    follows = ("graph",)

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        return data.is_table and data.is_wide and not data.is_sparse and len(data) <= MOST_ROWS

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        scaling, rows = request.data.shared(_half_whitened)
        fit = GraphMbo().fit(FitRequest(rows, request.labels, progress=request.progress))
        return replace(fit, predictor=Composed(scaling, fit.predictor))


class Directions(ViewedRows):
    """Rows that are neighbours by the cosine."""

    @cached_property
    def graph(self) -> KnnGraph:
        return KnnGraph.of(self.X, N_NEIGHBORS, is_cosine=True, seed=self.seed)


def _half_whitened(data: PreparedFeatures) -> tuple[ColumnScaling, Directions]:
    variances = data.Z[data.is_typical].var(axis=0, dtype=np.float64)
    floored = variances + (NOISE_FLOOR * variances.max() or 1.0)
    scaling = ColumnScaling(np.arange(len(variances)), floored**-0.25)
    return scaling, Directions(scaling(data.Z), data.pca, data.seed, data.positions, data.empty)
