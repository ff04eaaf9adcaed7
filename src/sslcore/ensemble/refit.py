"""From the sample on which the candidates were tried to all the rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from sslcore._base.types import Floats, Indices, Matrix, Progress
from sslcore.ensemble.candidate import FitRequest
from sslcore.ensemble.predictor import CalibratedPredictor
from sslcore.ensemble.prepared import PreparedFeatures
from sslcore.ensemble.task import Classification, typical_span
from sslcore.ensemble.validation import CandidateResult, scores_of
from sslcore.supervision.labels import Labels


@dataclass(frozen=True)
class Refit:
    """A winner's predictor, and its logits of all rows, of shape (n_rows, n_classes)."""

    predictor: CalibratedPredictor
    outputs: Floats
    has_drifted: bool = False

    @classmethod
    def unchanged(cls, result: CandidateResult, data: PreparedFeatures) -> "Refit":
        """The winner's fit on the sample, applied to all rows."""
        scores = scores_of(replace(result.fit, scores=None), data)
        return cls(result.predictor, result.calibration(scores))


def extreme_rows(X: Matrix) -> Indices:
    """The rows that hold X's minimum and maximum, so that a code such as -9999 is in the sample."""
    if not sp.issparse(X):
        return np.array([X.min(axis=1).argmin(), X.max(axis=1).argmax()])
    places = [X.data.argmin(), X.data.argmax()] if X.nnz else []
    return np.searchsorted(X.indptr, places, side="right") - 1


def refit(
    result: CandidateResult,
    task: Classification,
    sample: Indices,
    data: PreparedFeatures,
    labels: Labels,
    progress: Progress,
    memo: dict[Hashable, Any],
) -> Refit:
    """Fit a winner on all rows. `result` and `task` are those of the rows `sample`.

    A method that gets worse on the full data is replaced by its fit on the sample. More rows can
    break an assumption that the sample kept: a graph falls apart along one-hot columns, once each
    combination of their values has enough rows.
    """
    candidate, known = result.candidate, result.calibration
    prepared = candidate.prepare(data, labels)
    fit = candidate.fit(FitRequest(data, labels, prepared, result.fit, progress, memo))
    scores = scores_of(fit, data)
    if candidate.uses_unlabeled:
        # The new scores are scaled so that their logits span as much as the sample's did.
        span = typical_span(result.outputs - known.offsets, task.labels)
        known = replace(known, factor=span / typical_span(scores, labels))
    outputs = known(scores)
    if _has_drifted(result, task, outputs[sample]):
        return replace(Refit.unchanged(result, data), has_drifted=True)
    return Refit(CalibratedPredictor(fit.predictor, fit.reads_projection, known), outputs)


def _has_drifted(result: CandidateResult, task: Classification, outputs: Floats) -> bool:
    """Whether new logits change more of the sample's classes than the old can have had wrong."""
    if (error := task.error(result.held_out)) is None:
        return False
    n, pool = len(task.answers), task.labels.pool
    most_wrong = (n * error + 2 + 2 * (n * error + 1) ** 0.5) / n  # This is Poisson's bound at 2 σ.
    changed = outputs[pool].argmax(axis=1) != result.outputs[pool].argmax(axis=1)
    return bool(changed.sum() > most_wrong * pool.sum())
