"""Candidates that assume that neighbours have like values."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.linalg import eigh

from sslcore.algebra.kernels.ridge import ridge
from sslcore.base.supervision.numbers import NumericTargets
from sslcore.base.types import Floats
from sslcore.geometry.graph.laplacian import Laplacian
from sslcore.methods.landmark.features import Landmarks
from sslcore.methods.predictors.neighbors import NeighborVote
from sslcore.methods.predictors.outputs import Affine
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.prepared import PreparedFeatures

N_LANDMARKS, N_EIGENVECTORS = 300, 60
RESOLVED = 1e-6  # Float32 features do not resolve the directions under this share of the largest.
PULL, LEAK = 0.5, 0.002  # A label's pull and every row's pull to the mean, over the row's degree.


@dataclass(frozen=True)
class LandmarkSpace:
    """The functions that kernels on landmarks span, in a basis of unit norm.

    The basis functions have the coefficients `basis`, of shape (n_landmarks, r), and on the rows
    the `values`, (n_rows, r). `roughness`, (r, r), is the graph Laplacian's form among them.
    """

    landmarks: Landmarks
    basis: Floats
    values: NDArray[Any]
    roughness: Floats

    @classmethod
    def of(cls, data: PreparedFeatures) -> Self:
        landmarks = Landmarks.of(data.Z[data.is_typical], N_LANDMARKS, None, data.seed)
        spectrum, U = eigh(landmarks.matrix(), driver="evd")
        is_kept = spectrum > RESOLVED * spectrum[-1]
        basis = U[:, is_kept] / np.sqrt(spectrum[is_kept])
        values, W = landmarks(data.Z, np.float64) @ basis, data.graph.affinity
        roughness = values.T @ ((sp.diags_array(W.sum(axis=1)) - W) @ values)
        return cls(landmarks, basis, values, roughness)


class RidgeOnLandmarks(Candidate[NumericTargets]):
    """Ridge regression on some functions of a `LandmarkSpace`."""

    uses_unlabeled = True

    @abstractmethod
    def functions(self, space: LandmarkSpace) -> Floats:
        """Their coordinates in the space's basis, of shape (r, n_functions)."""

    def prepare(
        self, data: PreparedFeatures, labels: NumericTargets
    ) -> tuple[LandmarkSpace, Floats]:
        space = data.shared(LandmarkSpace.of)
        return space, self.functions(space)

    def fit(self, request: FitRequest[NumericTargets]) -> CandidateFit:
        (space, functions), labels = request.prepared, request.labels
        features = space.values[~labels.pool] @ functions
        coef, intercept = ridge(features, labels.matrix, labels.label_weights)
        coef = coef @ functions.T
        predictor = space.landmarks.expansion(coef @ space.basis.T, intercept)
        return CandidateFit(predictor, True, space.values @ coef.T + intercept)


class LaplacianRidge(RidgeOnLandmarks):
    """Laplacian-regularised least squares, whose penalty is ‖f‖² + c fᵀLf.

    The constant c makes the two terms equal for the kernel's average function.
    """

    name = "Laplacian least squares"

    def functions(self, space: LandmarkSpace) -> Floats:
        roughness, U = eigh(space.roughness, driver="evd")
        return U / np.sqrt(1 + np.maximum(roughness, 0) / max(roughness.mean(), 1e-12))


class Eigenvectors(RidgeOnLandmarks):
    """The graph's smoothest eigenvectors within the space, the smoother with the larger scale."""

    name = "graph eigenvectors"

    def functions(self, space: LandmarkSpace) -> Floats:
        scatter = np.atleast_2d(np.cov(space.values.T))
        identity = np.eye(len(scatter))
        scatter += (RESOLVED * scatter.trace() + 1e-12) * identity
        # The tiny multiple of the norm keeps functions that do not vary from counting as smooth.
        penalty = space.roughness + 1e-4 * space.roughness.trace() / len(scatter) * identity
        roughness, V = (part[..., :N_EIGENVECTORS] for part in eigh(penalty, scatter))
        floor = max(roughness[: 1 + len(V) // 50].mean(), 1e-12)
        return V / np.sqrt(np.maximum(roughness, 0) + floor)


class Harmonic(Candidate[NumericTargets]):
    """Each row's value is the mean of its neighbours', and a labeled row's leans to its label."""

    name = "harmonic interpolation"
    uses_unlabeled = True

    def fit(self, request: FitRequest[NumericTargets]) -> CandidateFit:
        graph, labels = request.data.graph, request.labels
        degrees, weights = graph.affinity.sum(axis=1) + 1e-9, labels.label_weights
        means, pulls = np.average(labels.matrix, 0, weights), np.zeros(len(degrees))
        pulls[~labels.pool] = PULL * degrees[~labels.pool] * weights / weights.mean()
        sources = np.zeros((len(degrees), len(means)))
        sources[~labels.pool] = pulls[~labels.pool, None] * (labels.matrix - means)
        system = Laplacian(graph.affinity, pulls + LEAK * degrees)
        solution, votes = system.solve(sources[system.order], 0.01, 200), np.empty_like(sources)
        votes[system.order] = solution.x
        vote = NeighborVote(graph.index, graph.radii, graph.n_neighbors, votes)
        return CandidateFit(Affine(vote, 1.0, means), True, votes + means, solution.n_iter)
