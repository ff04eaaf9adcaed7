"""The candidate that assumes smooth boundaries, and that neighbours share a class."""

from typing import TypeAlias

import numpy as np

from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Indices
from sslcore.methods.landmark.ridge import LandmarkRidge
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.candidates.graph import head_start, mbo_votes
from sslcore.pipeline.prepared import PreparedFeatures

PlacedRidge: TypeAlias = tuple[LandmarkRidge, Indices]  # with the user's positions of its rows


class GraphRidge(Candidate[Labels]):
    """Kernel ridge regression on the graph's labels, which smooths away their stray mistakes."""

    name = "graph and kernel"
    uses_unlabeled = needs_prior = True
    follows = ("graph",)

    def is_promising(self, data: PreparedFeatures, merit: float) -> bool:
        # An embedding is made to be smooth, so there it often wins where the graph alone does not.
        return data.is_embedding or super().is_promising(data, merit)

    def prepare(self, data: PreparedFeatures, labels: Labels) -> PlacedRidge:
        return data.shared(_landmark_ridge)

    def prepare_more(
        self, prepared: PlacedRidge, data: PreparedFeatures, labels: Labels
    ) -> PlacedRidge:
        """More rows improve the graph's labels, but the sample is enough to smooth those."""
        return prepared

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        (ridge, positions), spread = request.prepared, mbo_votes(request)
        votes = spread.votes[request.data.positions.searchsorted(positions)]
        targets = np.eye(votes.shape[1], dtype=np.float32)[votes.argmax(axis=1)]
        targets[~votes.any(axis=1)] = request.labels.prior  # No label reaches these rows.
        predictor = ridge.fit(targets)
        return CandidateFit(
            predictor, True, None, spread.n_iter, spread.status, head_start(request)
        )


def _landmark_ridge(data: PreparedFeatures) -> PlacedRidge:
    ridge = LandmarkRidge.of(data.Z, data.seed)
    return ridge, data.positions[ridge.rows]
