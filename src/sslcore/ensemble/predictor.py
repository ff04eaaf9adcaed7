"""What a fit of the default model ends in: a weighted sum of calibrated predictors."""

from dataclasses import dataclass

import numpy as np

from sslcore._base.blocks import row_blocks, stored_per_row
from sslcore._base.types import Floats, Matrix
from sslcore.decomposition.pca import PCA
from sslcore.evaluation.calibration import Calibration
from sslcore.predictors import Predictor


@dataclass(frozen=True)
class CalibratedPredictor:
    """A predictor whose scores are put on the task's common scale: for classes, logits."""

    predictor: Predictor
    reads_projection: bool
    calibration: Calibration

    def __call__(self, X: Matrix, Z: Matrix) -> Floats:
        """The outputs for rows X whose principal components are Z."""
        return self.calibration(self.predictor(Z if self.reads_projection else X))


@dataclass(frozen=True)
class BlendedPredictor:
    """The sum of the members' outputs, times `weights` of shape (n_members,)."""

    pca: PCA | None
    members: list[CalibratedPredictor]
    weights: Floats

    def __call__(self, X: Matrix) -> Floats:
        """The outputs, of shape (n_rows, n_outputs), for encoded rows X."""
        blocks = row_blocks(X.shape[0], stored_per_row(X))
        return np.vstack([self._of_block(X[block]) for block in blocks])

    def _of_block(self, X: Matrix) -> Floats:
        Z = self.pca(X) if self.pca and any(one.reads_projection for one in self.members) else None
        return np.tensordot(self.weights, [member(X, Z) for member in self.members], 1)
