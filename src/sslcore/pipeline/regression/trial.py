"""The trial for numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sslcore.base.caching import cached_property
from sslcore.base.supervision.numbers import NumericTargets
from sslcore.base.types import Floats
from sslcore.pipeline.evaluation.calibration import Calibration
from sslcore.pipeline.evaluation.cross_validation import Folds
from sslcore.pipeline.trial import Trial

N_FOLDS, FEW_FOLDS, MANY_LABELS = 5, 3, 500
SLOPE_PRIOR = 0.15  # The prior's deviation of a candidate's slope from 1.
ROW_LOSS = 0.3  # The blend is tuned to Brier's loss, which is about this much a row.


@dataclass(frozen=True)
class Rescaling(Calibration):
    """The map from outputs to factor · outputs + offsets."""

    def __call__(self, scores: Floats) -> Floats:
        return self.factor * scores + self.offsets


@dataclass(frozen=True)
class RegressionTrial(Trial[NumericTargets]):
    """Least squares. The common scale is the targets' own, and the loss is squared error."""

    @classmethod
    def of(cls, labels: NumericTargets, rng: np.random.Generator) -> Self:
        """Deal the labels into folds in the order of their size, so that the folds are alike."""
        rows, order = np.flatnonzero(~labels.pool), rng.permutation(len(labels.matrix))
        sorted_rows = rows[order[np.argsort(labels.matrix.sum(axis=1)[order], kind="stable")]]
        count = min(N_FOLDS if len(sorted_rows) < MANY_LABELS else FEW_FOLDS, len(sorted_rows))
        fold_ids = np.concatenate([rng.permutation(count) for _ in rows[::count]])[: len(rows)]
        tests = [np.sort(sorted_rows[fold_ids == fold]) for fold in range(count)]
        return cls(labels, Folds.of(len(labels.values), tests))

    @cached_property
    def answers(self) -> Floats:
        """The held-out rows' values, of shape (n_held_out, n_outputs), with 0 where unknown."""
        return np.nan_to_num(self.labels.values[self.folds.rows])

    @cached_property
    def importance(self) -> Floats:
        """The weight of each of those cells, which is 0 if it is unknown and about 1 otherwise."""
        rows, given = self.folds.rows, self.labels.weights
        weights = np.ones(len(rows)) if given is None else given[rows] / given[rows].mean()
        return weights[:, None] * ~np.isnan(self.labels.values[rows])

    @cached_property
    def judging(self) -> Floats:
        """The same, with 0 in the rows that do not judge."""
        if self.judges is None:
            return self.importance
        return (self.judges[self.folds.rows, None] & (self.importance > 0)).astype(np.float64)

    @property
    def n_judges(self) -> int:
        return int(self.judging.any(axis=1).sum())

    def outputs(self, scores: Floats) -> Floats:
        return np.asarray(scores, np.float64)

    def calibrate(self, held_out: Floats, span: float, uses_unlabeled: bool) -> Calibration:
        """Stretch the outputs about the mean by their slope, under a normal prior about 1."""
        means, weights = self.labels.means, self.importance
        x, y = held_out - means, self.answers - means
        pull = np.average(np.square(y - x), weights=weights) / SLOPE_PRIOR**2 + 1e-300
        slope = max((np.sum(weights * x * y) + pull) / (np.sum(weights * x * x) + pull), 0)
        return Rescaling(float(slope), (1 - slope) * means)

    def link(self, calibrated: Floats) -> Floats:
        return calibrated

    def residuals(self, held_out: Floats) -> Floats:
        """The errors, in units of the best candidate's, so that the targets' unit cancels."""
        errors = np.sqrt(self.importance) * (held_out - self.answers)
        least = np.square(errors).sum(axis=(-2, -1)).min() / len(self.answers)
        return errors * np.sqrt(ROW_LOSS / max(least, 1e-6))

    def losses(self, held_out: Floats) -> Floats:
        """Each row's weighted squared error, for outputs of the first n held-out rows, (n, k)."""
        n = len(held_out)
        return np.sum(self.importance[:n] * np.square(held_out - self.answers[:n]), axis=1)

    def error(self, held_out: Floats) -> float:
        """The root mean square error of such outputs."""
        return float(np.sqrt(self.losses(held_out).sum() / self.importance[: len(held_out)].sum()))

    def error_beside(self, held_out: Floats, blend: Floats) -> float:
        partial, shared, whole = map(self.error, (held_out, blend[: len(held_out)], blend))
        return float(np.sqrt(max(partial**2 + (whole**2 - shared**2), 0)))
