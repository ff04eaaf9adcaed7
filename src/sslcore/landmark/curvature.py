"""A bound on the objective's curvature, from a sample: the preconditioner."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sslcore._base.threads import in_threads
from sslcore._base.types import Floats
from sslcore.decomposition.pca import Projected
from sslcore.landmark.features import Landmarks
from sslcore.landmark.sample import LandmarkSample
from sslcore.optim.cholesky import cholesky
from sslcore.optim.problem import Problem

RIDGE = 1e-4  # ε, which keeps the weights of close landmarks within float32's reach
ROWS_A_LANDMARK = 4
PANEL = 256


@dataclass(frozen=True)
class Curvature:
    """K + εI, and the upper triangle R with RᵀR ≈ K + εI + 2 Σ cost (k(z) - mean)(k(z) - mean)ᵀ."""

    K: Floats
    R: Floats

    @classmethod
    def of(
        cls,
        landmarks: Landmarks,
        problem: Problem,
        sample: LandmarkSample,
        rng: np.random.Generator,
    ) -> Self:
        """The sum is taken in float32, and the diagonal is raised until it covers that rounding.

        This can only slow the descent: it changes no minimum.
        """
        m, is_labeled = len(landmarks.points), problem.codes >= 0
        costs = np.zeros(len(sample.rows))
        for kind, cost in [(is_labeled, problem.C), (~is_labeled, problem.C_unlabeled)]:
            some = rng.permutation(np.flatnonzero(kind[sample.rows]))[: ROWS_A_LANDMARK * m]
            costs[some] = 2 * cost * np.count_nonzero(kind) / max(len(some), 1)
            if cost and len(some):  # the pool's, if there is one
                mean = landmarks(sample.Z[some[: 4 * PANEL]]).mean(axis=0)
        H = _scatter(landmarks, mean, sample.Z[costs > 0], costs[costs > 0])
        rounding, K = 3e-8 * H.trace(), landmarks.matrix()
        K.flat[:: m + 1] += RIDGE
        H += K
        while True:
            H.flat[:: m + 1] += rounding
            try:
                return cls(K, cholesky(H).T)
            except np.linalg.LinAlgError:
                rounding = 10 * rounding + 1e-12


def _scatter(
    landmarks: Landmarks, mean: NDArray[np.float32], Z: Projected, costs: Floats
) -> Floats:
    """The lower triangle of the weighted sum."""
    m, unit = len(mean), costs.max()
    G, roots = np.zeros((m, m)), np.sqrt(costs / unit).astype(np.float32)

    def centred(rows: slice) -> NDArray[np.float32]:
        features = landmarks(Z[rows])
        features -= mean
        features *= roots[rows, None]
        return features

    def add_panel(A: NDArray[np.float32], start: int) -> None:
        end = start + PANEL
        G[start:end, :end] += A[:, start:end].T @ A[:, :end]

    slab = PANEL * -(-m // (2 * PANEL))
    for first in range(0, len(Z), slab):
        starts = range(first, min(first + slab, len(Z)), PANEL)
        A = np.vstack(list(in_threads(centred, [slice(s, s + PANEL) for s in starts])))
        list(in_threads(partial(add_panel, A), range(0, m, PANEL)[::-1]))
    return np.multiply(G, unit, out=G)
