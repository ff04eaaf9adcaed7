"""The stage that cross-validates a candidate. A fold's labels are hidden in the pool by turns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sslcore._base.blocks import row_blocks, stored_per_row
from sslcore._base.types import Floats, Indices, Progress, in_stages
from sslcore.ensemble.candidate import Candidate, CandidateFit, FitRequest
from sslcore.ensemble.predictor import CalibratedPredictor
from sslcore.ensemble.prepared import PreparedFeatures
from sslcore.ensemble.task import Task, typical_span
from sslcore.evaluation.calibration import Calibration, by_class

# Most narrow tables have no clusters, so there the semi-supervised candidates start behind.
# The handicap fades below ENOUGH_LABELS held-out labels, where the pool is most of the evidence.
TABLE_HANDICAP, ENOUGH_LABELS = 1.5, 60
PROBE_VALUES, MOST_PROBES = 40_000, 2000  # Probe rows times classes, and probe rows, at most.


@dataclass(frozen=True)
class CandidateResult:
    """A candidate's fit on all the labels, with its calibrated outputs and starting log-odds.

    `outputs`, of shape (n_rows, k), are from that fit. `held_out`, of shape (n_held_out, k), are
    from the folds' fits. So are `probes`, of shape (n_folds · n_probes, k), which score the same
    few rows of the pool once for each fold.
    """

    candidate: Candidate
    fit: CandidateFit
    calibration: Calibration
    start: float
    outputs: Floats
    held_out: Floats
    probes: Floats

    @property
    def predictor(self) -> CalibratedPredictor:
        return CalibratedPredictor(self.fit.predictor, self.fit.reads_projection, self.calibration)

    def moved(self, shares: Floats, prior: Floats) -> Self:
        """The result for rows in the `prior`'s shares, if this one is for `shares`."""
        calibration = self.calibration.moved(shares, prior)
        shift = calibration.offsets - self.calibration.offsets
        tables = {name: getattr(self, name) + shift for name in ("outputs", "held_out", "probes")}
        return replace(self, calibration=calibration, **tables)


def cross_validate(
    candidate: Candidate, data: PreparedFeatures, task: Task, progress: Progress
) -> CandidateResult:
    """Fit the candidate on all the labels and on each fold, and calibrate it on the folds."""
    labels, stages = task.labels, iter(in_stages(progress, 1 + len(task.folds)))
    prepared = candidate.prepare(data, labels)
    fit = candidate.fit(FitRequest(data, labels, prepared, None, next(stages), task.memo))
    scores, pool = scores_of(fit, data), np.flatnonzero(labels.pool)
    n_probes = min(MOST_PROBES, max(PROBE_VALUES // scores.shape[1], 500))
    probe_rows, probes = random_subset(pool, n_probes, data.seed), [scores[:0]]

    def fit_and_score(_: Indices, test: Indices) -> Floats:
        request = FitRequest(data, labels.hiding(test), prepared, fit, next(stages), task.memo)
        found = scores_of(candidate.fit(request), data, np.append(test, probe_rows))
        probes.append(found[len(test) :])
        return found[: len(test)]

    held_out = task.folds.held_out(fit_and_score, scores.shape[1])
    probes = probes if len(task.folds) else [scores[probe_rows]]
    calibration = task.calibrate(held_out, typical_span(scores, labels), candidate.uses_unlabeled)
    tables = map(calibration, (scores, held_out, np.vstack(probes)))
    start = fit.head_start
    if candidate.uses_unlabeled and not data.is_wide:
        start -= TABLE_HANDICAP * min(len(held_out) / ENOUGH_LABELS, 1)
    return CandidateResult(candidate, fit, calibration, start, *tables)


def random_subset(rows: Indices, size: int, seed: int) -> Indices:
    """At most `size` of these rows, drawn at random and sorted."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[:size])


def scores_of(fit: CandidateFit, data: PreparedFeatures, rows: Indices | None = None) -> Floats:
    """The fit's scores of these training rows, or of all, with a column for each class."""
    if fit.scores is not None:
        return by_class(fit.scores if rows is None else fit.scores[rows])
    table = data.Z if fit.reads_projection else data.X
    table = table if rows is None else table[rows]
    blocks = row_blocks(table.shape[0], stored_per_row(table))
    return by_class(np.vstack([fit.predictor(table[block]) for block in blocks]))
