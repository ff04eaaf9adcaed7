"""The bounded sample on which a fit finds its landmarks and its start."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sslcore._base.types import Floats, Indices
from sslcore.decomposition.pca import Projected
from sslcore.landmark.features import Landmarks

FAINT = 1e-6  # a kernel value that ties nothing


@dataclass(frozen=True)
class LandmarkSample:
    """Sorted rows, their sketches, and the class that the graph hints at for each, or -1."""

    rows: Indices
    Z: Projected
    hints: Indices

    @classmethod
    def of(cls, rows: Indices, Z: Projected, votes: Floats) -> Self:
        """A row without a vote gets no hint."""
        return cls(rows, Z, np.where(votes.any(axis=1), votes.argmax(axis=1), -1))

    def n_unreached(self, landmarks: Landmarks) -> int:
        """The rows with no hint, which the kernel does not tie to one that has a hint either."""
        hinted, others = self.Z[self.hints >= 0], self.Z[self.hints < 0]
        if len(hinted) == 0 or len(others) == 0:
            return 0
        points = hinted[:: -(-len(hinted) // 3000)].astype(np.float64)
        ties = Landmarks(points, landmarks.gamma).expansion(np.ones((1, len(points))), np.zeros(1))(
            others
        )
        return int(np.count_nonzero(ties < FAINT))
