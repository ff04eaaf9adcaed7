"""The model for classes when there are hints."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from sslcore.base.schema import Sizes, floats, indices, require, shares, stored
from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Floats, Indices, Mask, Matrix
from sslcore.methods.s3vm.decision import finite
from sslcore.pipeline.classes.model import BlendModel, shrink_to_prior
from sslcore.pipeline.classes.novelty import with_empty_rows
from sslcore.pipeline.evaluation.calibration import log_of, softmax
from sslcore.pipeline.hints.sources import RowHints

KNOWN = 1e-9  # The novelty of a row that is not empty, while some class has no label.


def _has_whole_sources(model: "HintedModel", sizes: Sizes) -> None:
    require(sizes["kinds"] % sizes["k"] == 0, "its votes are of other classes")


@stored(rule=_has_whole_sources)
@dataclass(frozen=True)
class HintedModel(BlendModel):
    """The `predictor` is the teacher's. It alone speaks for the classes that have no label.

    Among the classes that are `present` in the labels, the ordinary model `of_labels` decides, if
    there were enough labels for one. `log_ratios` are the log-likelihoods of each kind of vote.
    """

    of_labels: Annotated[BlendModel | None, shares("d z k=present")]
    present: Annotated[Indices, indices("present", "k")]
    log_ratios: Annotated[Floats, floats("kinds k")]

    def __call__(self, X: Matrix, empty: Indices | None = None) -> tuple[Floats, Floats]:
        if self.of_labels and self.has_all_labels:
            return self.of_labels(X, empty)
        known = finite(self.predictor(X))
        if self.of_labels:
            known = shared_out(known, self.present, self.of_labels.predictor(X))
        novelty = self.novelty_of(X, empty)
        return shrink_to_prior(known, novelty, self.prior), novelty

    @property
    def has_all_labels(self) -> bool:
        return len(self.present) == len(self.classes)

    def novelty_of(self, X: Matrix, empty: Indices | None) -> Floats:
        """A row that is far from every label may well be of a class that has none."""
        if self.of_labels and self.has_all_labels:
            return self.of_labels.novelty_of(X, empty)
        return with_empty_rows(np.full(X.shape[0], KNOWN), empty)

    def with_hints(
        self, outputs: Floats, novelty: Floats, annotations: Annotations, positions: Indices
    ) -> tuple[Floats, Floats]:
        hints = RowHints.of(annotations, positions, len(self.log_ratios) // len(self.classes))
        return updated(outputs, hints.log_likelihood(self.log_ratios)), novelty * ~hints.has_hint

    def best_classes(self, probabilities: Floats, is_labeled: Mask | None = None) -> Indices:
        if self.costs is None:
            return probabilities.argmax(axis=1)
        # No cost makes a class that is ruled out the best.
        return np.where(probabilities > 0, probabilities @ self.costs, np.inf).argmin(axis=1)

    def uncertainty(self, outputs: Floats, novelty: Floats) -> Floats:
        """A row that may give a class its first label is worth more."""
        unlabeled = np.delete(outputs, self.present, axis=1).sum(axis=1)
        return super().uncertainty(outputs, novelty) + unlabeled


def shared_out(teachers: Floats, present: Indices, among_present: Floats) -> Floats:
    """Share out the present classes' part of `teachers` (n, n_classes) as `among_present` does."""
    probabilities = teachers.copy()
    probabilities[:, present] = teachers[:, present].sum(axis=1, keepdims=True) * among_present
    return probabilities


def updated(probabilities: Floats, log_likelihood: Floats) -> Floats:
    """Apply Bayes' rule to each row. Both tables have the shape (n_rows, n_classes)."""
    return softmax(log_of(probabilities) + log_likelihood)
