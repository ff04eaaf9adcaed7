"""The candidate that assumes a wide margin, and that neighbours share a class."""

from dataclasses import replace

import numpy as np

from sslcore._base.blocks import stored_per_row
from sslcore._base.shards import Blocks
from sslcore._base.types import Floats, Matrix
from sslcore.candidates.graph import head_start, mbo_votes
from sslcore.ensemble.candidate import Candidate, CandidateFit, FitRequest
from sslcore.ensemble.prepared import PreparedFeatures
from sslcore.landmark.budget import BLOCK_ROWS, block_rows
from sslcore.landmark.curvature import Curvature
from sslcore.landmark.descent import fit_landmarks
from sslcore.landmark.features import Landmarks
from sslcore.landmark.pipeline import LandmarkSettings, fit_landmark_tsvm
from sslcore.landmark.sample import LandmarkSample
from sslcore.optim.problem import Problem, SolverSettings
from sslcore.predictors.composed import Composed
from sslcore.supervision.labels import Labels

GRAPH_WEIGHT = 0.5  # This is half the usual, as the graph also has a vote of its own in the blend.
CACHED_ROWS = 20_000  # Up to so many rows, the kernel values are computed once for all folds.


class GraphMargin(Candidate):
    """The S3VM on landmarks, started from the graph's labels and tilted toward them.

    Of a few hundred rows all are landmarks, and the kernel is exact.
    """

    name = "graph and margin"
    uses_unlabeled = needs_prior = True
    follows = ("graph",)

    def prepare(
        self, data: PreparedFeatures, labels: Labels
    ) -> tuple[Landmarks, Curvature, Blocks] | None:
        if len(Z := data.Z) > CACHED_ROWS:
            return None
        count = max(500, int(12 * len(Z) ** 0.5))
        landmarks = data.shared("landmarks", lambda: Landmarks.of(Z, count, None, data.seed))
        rows = LandmarkSample(np.arange(len(Z)), Z, np.full(len(Z), -1))
        curvature = Curvature.of(
            landmarks, _problem(labels), rows, np.random.default_rng(data.seed)
        )
        return landmarks, curvature, Blocks.of(Z, BLOCK_ROWS).then(landmarks).kept(1)

    def fit(self, request: FitRequest) -> CandidateFit:
        Z, labels, votes = request.data.Z, request.labels, mbo_votes(request).votes
        if request.prepared is None:
            settings = LandmarkSettings(n_components=Z.shape[1], graph_weight=GRAPH_WEIGHT)
            fit = fit_on_landmarks(Z, labels, settings, request, votes)
            return replace(fit, reads_projection=True)
        landmarks, curvature, features = request.prepared
        sample = LandmarkSample.of(np.arange(len(Z)), Z, votes)
        found = fit_landmarks(
            features, curvature, _problem(labels), sample, GRAPH_WEIGHT, SolverSettings()
        )
        predictor = landmarks.expansion(found.coef, found.intercept)
        return CandidateFit(
            predictor, True, None, found.n_passes, found.status, head_start(request)
        )


def fit_on_landmarks(
    X: Matrix,
    labels: Labels,
    settings: LandmarkSettings,
    request: FitRequest,
    votes: Floats | None = None,
) -> CandidateFit:
    """The landmark S3VM of these rows, within its own memory budget."""
    rows, rng = (
        Blocks.of(X, block_rows(stored_per_row(X))),
        np.random.default_rng(request.data.seed),
    )
    found = fit_landmark_tsvm(rows, labels, settings, rng, request.progress, votes)
    predictor = Composed(found.predictor.pca, found.predictor.expansion)
    return CandidateFit(predictor, n_iter=found.n_passes, status=found.status)


def _problem(labels: Labels) -> Problem:
    return Problem(labels.codes, labels.prior, *LandmarkSettings().costs, weights=labels.weights)
