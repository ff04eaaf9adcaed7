"""The model for classes: probabilities, tempered by novelty, and the decisions that they imply."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sslcore.base.schema import array, floats, shares, stored
from sslcore.base.threads import serial_blas
from sslcore.base.types import Floats, Indices, Mask, Matrix
from sslcore.methods.predictors.shared import SharedWork
from sslcore.methods.s3vm.decision import finite
from sslcore.pipeline.active.groups import NOVEL
from sslcore.pipeline.active.query import margin_uncertainty
from sslcore.pipeline.classes.novelty import Novelty, with_empty_rows
from sslcore.pipeline.model import Claim, Model
from sslcore.pipeline.predictor import BlendedPredictor, blocks_of


@stored()
@dataclass(frozen=True)
class BlendModel(Model):
    """A blend's probabilities of the `classes`, whose shares of the pool are the `prior`.

    costs[a, b] is the cost of predicting b for an a. Without them, every mistake costs the same.
    """

    predictor: Annotated[BlendedPredictor, shares("d k z")]
    classes: Annotated[NDArray[Any], array("k+")]
    prior: Annotated[Floats, floats("k")]
    costs: Annotated[Floats | None, floats("k k")]

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def __call__(self, X: Matrix, empty: Indices | None = None) -> tuple[Floats, Floats]:
        return self.if_known(X), np.zeros(X.shape[0])

    def if_known(self, X: Matrix) -> Floats:
        with serial_blas():
            return finite(self.predictor(X))

    def novelty_of(self, X: Matrix, empty: Indices | None) -> Floats:
        """Compute the novelty alone."""
        return np.zeros(X.shape[0])

    def best_classes(self, probabilities: Floats, is_labeled: Mask | None = None) -> Indices:
        """Find each row's class of least expected cost, or if it `is_labeled` its own."""
        codes = probabilities.argmax(axis=1)
        if self.costs is None:
            return codes
        cheapest = (probabilities @ self.costs).argmin(axis=1)
        return cheapest if is_labeled is None else np.where(is_labeled, codes, cheapest)

    def decide(self, outputs: Floats, is_labeled: Mask | None = None) -> NDArray[Any]:
        return self.classes[self.best_classes(outputs, is_labeled)]

    def uncertainty(self, outputs: Floats, novelty: Floats) -> Floats:
        return margin_uncertainty(outputs, novelty)

    def confidence(self, outputs: Floats, novelty: Floats) -> Floats:
        """The chance that each row's predicted class is right, or -inf if the row is novel."""
        codes = self.best_classes(outputs)
        # A novel row is wrong, whatever share of the prior its predicted class has.
        chances = outputs[np.arange(len(codes)), codes] - novelty * self.prior[codes]
        return np.where(novelty < NOVEL, chances, -np.inf)

    def claim(self, outputs: Floats) -> Claim:
        # The other classes' sum keeps its precision where the best one's probability rounds to 1.
        (code,) = self.best_classes(outputs[None])
        others = 1.0 * (np.arange(len(outputs)) != code)
        return Claim(self.classes.tolist()[code], float(outputs[code]), others)


@stored()
@dataclass(frozen=True)
class ClassModel(BlendModel):
    """The same, moved toward the prior for a row that is likely of no labeled class."""

    novelty: Annotated[Novelty, shares("d z")]

    def __call__(self, X: Matrix, empty: Indices | None = None) -> tuple[Floats, Floats]:
        with serial_blas():
            known, novelty = map(
                np.concatenate, zip(*map(self._of_block, blocks_of(X)), strict=True)
            )
        novelty = with_empty_rows(novelty, empty)
        return shrink_to_prior(finite(known), novelty, self.prior), novelty

    def novelty_of(self, X: Matrix, empty: Indices | None) -> Floats:
        return with_empty_rows(self.novelty.of_rows(X, self.predictor.pca, SharedWork()), empty)

    def _of_block(self, X: Matrix) -> tuple[Floats, Floats]:
        work = SharedWork()
        return self.predictor.of_block(X, work), self.novelty.of_rows(X, self.predictor.pca, work)


def shrink_to_prior(probabilities: Floats, novelty: Floats, prior: Floats) -> Floats:
    """Move each row's probabilities toward the prior, as far as the row is novel."""
    return probabilities + novelty[:, None] * (prior - probabilities)
