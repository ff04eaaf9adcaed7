"""What cross-validation and the blend know of a task: its targets, folds, calibration and loss."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeAlias

from sslcore.base.types import Floats, Mask
from sslcore.pipeline.candidate import Candidate, CandidateFit, TargetsT
from sslcore.pipeline.evaluation.calibration import Calibration
from sslcore.pipeline.evaluation.cross_validation import Folds

# A candidate and its fit, by its name and the fold's number.
FoldFits: TypeAlias = dict[tuple[str, int], tuple[Candidate[Any], CandidateFit]]


@dataclass(frozen=True)
class Trial(ABC, Generic[TargetsT]):
    """The labels on which candidates are tried. `memo` holds what their fits share.

    Only the labels among the `judges` (n_rows,) may vouch for the result, and None is all.
    `fits`, if it is not None, keeps the folds' fits for a later round, or has them from an earlier.
    """

    labels: TargetsT
    folds: Folds
    memo: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    judges: Mask | None = None
    fits: FoldFits | None = field(default=None, repr=False)

    def first_folds(self, count: int) -> Self:
        """The same trial with only so many of its folds."""
        return replace(self, folds=Folds(self.folds.splits[:count]))

    @abstractmethod
    def outputs(self, scores: Floats) -> Floats:
        """A predictor's scores with a column for each class or output."""

    @abstractmethod
    def calibrate(self, held_out: Floats, span: float, uses_unlabeled: bool) -> Calibration:
        """Put a candidate on the common scale, from its held-out scores and their usual span."""

    @abstractmethod
    def link(self, calibrated: Floats) -> Floats:
        """The outputs that a blend averages, from calibrated scores of shape (..., k)."""

    @abstractmethod
    def residuals(self, held_out: Floats) -> Floats:
        """The weighted errors of outputs (..., n_held_out, k), whose squares sum to the loss."""

    @abstractmethod
    def error_beside(self, held_out: Floats, blend: Floats) -> float | None:
        """The error on all held-out rows, for outputs that may stop after the first few.

        It is taken to exceed the blend's by as much as it did on those.
        """
