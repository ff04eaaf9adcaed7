"""What a fit of the default model ends in: a weighted mean of calibrated predictors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sslcore._base.blocks import row_blocks, stored_per_row
from sslcore._base.types import Floats, Matrix
from sslcore.decomposition.pca import PCA
from sslcore.evaluation.calibration import Calibration, log_of
from sslcore.predictors import Predictor
from sslcore.predictors.linear import Linear


@dataclass(frozen=True)
class CalibratedPredictor:
    """A predictor whose scores are made logits."""

    predictor: Predictor
    reads_projection: bool
    calibration: Calibration

    def __call__(self, X: Matrix, Z: Matrix) -> Floats:
        """The logits, of shape (n_rows, n_classes), of rows X whose principal components are Z."""
        return self.calibration(self.predictor(Z if self.reads_projection else X))


@dataclass(frozen=True)
class BlendedPredictor:
    """The members' probabilities, averaged under `weights` of shape (n_members,), and calibrated.

    With no `calibration`, the logits are averaged instead. A `correction` is added to the blend's
    logits: it is what a pool from another source has taught.
    """

    pca: PCA | None
    members: list[CalibratedPredictor]
    weights: Floats
    calibration: Calibration | None = None
    correction: Linear | None = None

    def __call__(self, X: Matrix, Z: Matrix = None) -> Floats:
        """The probabilities, of shape (n_rows, n_classes), of encoded rows X.

        Z are the rows' principal components, if they are at hand.
        """
        blocks = row_blocks(X.shape[0], stored_per_row(X) + 256)
        return np.vstack([self._of_block(X[b], None if Z is None else Z[b]) for b in blocks])

    def combine(self, logits: list[Floats], X: Matrix) -> Floats:
        """The probabilities of the rows X, from each member's logits of them."""
        if self.calibration is None:
            return softmax(np.tensordot(self.weights, logits, 1), axis=1)
        pairs = zip(self.weights, logits, strict=True)
        blended = self.calibration(log_of(sum(w * softmax(own, axis=1) for w, own in pairs)))
        return softmax(blended + self.correction(X) if self.correction else blended, axis=1)

    def _of_block(self, X: Matrix, Z: Matrix) -> Floats:
        if Z is None and self.pca and any(one.reads_projection for one in self.members):
            Z = self.pca(X)
        return self.combine([member(X, Z) for member in self.members], X)
