"""The stage that cross-validates the candidates. A fold's labels are hidden in the pool by turns.

The candidates take the folds side by side, and one that can no longer earn a weight in the blend
takes no more of them (racing, after Maron and Moore 1993).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sslcore.base.blocks import row_blocks, stored_per_row
from sslcore.base.types import Floats, Indices, Mask, Progress, in_stages
from sslcore.pipeline.blend import LEAST_WEIGHT, Blend
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.evaluation.calibration import Calibration, span_of
from sslcore.pipeline.prepared import PreparedFeatures
from sslcore.pipeline.trial import FoldFits, Trial

PROBE_VALUES, MOST_PROBES = 40_000, 1000  # Probe rows times classes, and probe rows, at most.
LEAST_EVIDENCE = 40  # Fewer held-out labels rule no candidate out.


@dataclass(frozen=True)
class CandidateResult:
    """A candidate's calibrated outputs on the folds, with its fits' head start and its handicap.

    `held_out` has the shape (n_held_out, k). `probes`, of shape (n_folds · n_probes, k), score the
    same few rows of the pool once for each fold. `fit` is the last fold's. The fits were given
    `prepared` and the `labels` less a fold, and so must any fit be that `calibration` is to suit.
    """

    candidate: Candidate[Any]
    prepared: Any
    labels: Any
    fit: CandidateFit
    calibration: Calibration
    head_start: float
    handicap: float
    held_out: Floats
    probes: Floats

    def moved(self, shares: Floats, prior: Floats) -> Self:
        """The result for rows in the `prior`'s shares, if this one is for `shares`."""
        calibration = self.calibration.moved(shares, prior)
        shift = calibration.offsets - self.calibration.offsets
        held_out, probes = self.held_out + shift, self.probes + shift
        return replace(self, calibration=calibration, held_out=held_out, probes=probes)


def cross_validate(
    candidates: Sequence[Candidate[Any]],
    rivals: Sequence[CandidateResult],
    data: PreparedFeatures,
    trial: Trial[Any],
    progress: Progress,
) -> tuple[list[CandidateResult], list[CandidateResult]]:
    """The results of the candidates that took all the folds, and of those that were ruled out.

    `rivals` are earlier results on the same folds, with which the candidates must compete.
    """
    running = [_FoldScores(method, method.prepare(data, trial.labels)) for method in candidates]
    tests = [test for _, test in trial.folds.splits] or [np.empty(0, np.intp)]
    probe_rows, dropped = probe_rows_of(data, trial), []
    for fold, (test, stage) in enumerate(zip(tests, in_stages(progress, len(tests)), strict=True)):
        labels = trial.labels.hiding(test)
        for runner, step in zip(running, in_stages(stage, len(running)), strict=True):
            request = FitRequest(data, labels, runner.prepared, step, trial.memo, is_fold=True)
            runner.add(request, trial, test, probe_rows)
        so_far = trial.first_folds(fold + 1)
        n_left = len(trial.folds.rows) - len(so_far.folds.rows)
        if running and 2 * (fold + 1) <= len(tests) and len(so_far.folds.rows) >= LEAST_EVIDENCE:
            results = [runner.calibrated(so_far, data) for runner in running]
            is_out = _are_ruled_out([*results, *rivals], so_far, n_left)[: len(results)]
            dropped += [results[place] for place in np.flatnonzero(is_out)]
            running = [running[place] for place in np.flatnonzero(~is_out)]
    return [runner.calibrated(trial, data) for runner in running], dropped


def blend_of(results: Sequence[CandidateResult], trial: Trial[Any]) -> Blend:
    """The blend of these results on the trial's folds, which may be the first few of theirs."""
    n_held_out = len(trial.folds.rows)
    held_out = trial.link(np.array([result.held_out[:n_held_out] for result in results]))
    least = min(result.handicap for result in results)
    starts = [r.head_start - (least if r.candidate.is_users else r.handicap) for r in results]
    return Blend(held_out, trial.residuals(held_out), np.array(starts))


def probe_rows_of(data: PreparedFeatures, trial: Trial[Any]) -> Indices:
    """The sorted random rows of the pool that every fold's fit scores."""
    pool, k = np.flatnonzero(trial.labels.pool), trial.labels.n_outputs
    size = min(MOST_PROBES, max(PROBE_VALUES // k, 500))
    return np.sort(np.random.default_rng(data.seed).permutation(pool)[:size])


def scores_of(fit: CandidateFit, data: PreparedFeatures, rows: Indices | None = None) -> Floats:
    """The fit's scores of these training rows, or of all."""
    if fit.scores is not None:
        return fit.scores if rows is None else fit.scores[rows]
    table = data.Z if fit.reads_projection else data.X
    table = table if rows is None else table[rows]
    blocks = row_blocks(table.shape[0], stored_per_row(table))
    return np.vstack([fit.predictor(table[block]) for block in blocks])


@dataclass
class _FoldScores:
    """A candidate's scores of the held-out rows and of the probes, on the folds so far."""

    candidate: Candidate[Any]
    prepared: Any
    fit: CandidateFit = field(init=False)
    head_starts: list[float] = field(default_factory=list)
    held_out: list[Floats] = field(default_factory=list)
    probes: list[Floats] = field(default_factory=list)
    spans: list[float] = field(default_factory=list)

    def add(
        self, request: FitRequest[Any], trial: Trial[Any], test: Indices, probe_rows: Indices
    ) -> None:
        """Fit the fold that hides the rows `test`, and score those and the probes."""
        self.fit = self._fitted(request, trial.fits)
        rows = np.append(test, probe_rows)
        scores = trial.outputs(scores_of(self.fit, request.data, rows if len(rows) else None))
        self.head_starts.append(self.fit.head_start)
        self.held_out.append(scores[: len(test)])
        self.probes.append(scores[len(test) : len(rows)])
        self.spans.append(span_of(scores))

    def _fitted(self, request: FitRequest[Any], kept: FoldFits | None) -> CandidateFit:
        key = self.candidate.name, len(self.held_out)
        if kept and key in kept and kept[key][0] is self.candidate:
            return kept[key][1]
        fit = self.candidate.fit(request)
        if kept is not None:
            kept[key] = self.candidate, fit.on_new_rows()
        return fit

    def calibrated(self, trial: Trial[Any], data: PreparedFeatures) -> CandidateResult:
        """The result on the trial's folds, which must be the ones that were added."""
        candidate, held_out = self.candidate, np.vstack(self.held_out)
        span = float(np.mean(self.spans))
        calibration = trial.calibrate(held_out, span, candidate.uses_unlabeled)
        return CandidateResult(
            candidate=candidate,
            prepared=self.prepared,
            labels=trial.labels,
            fit=self.fit,
            calibration=calibration,
            head_start=float(np.mean(self.head_starts)),
            handicap=candidate.handicap(data, trial.labels),
            held_out=calibration(held_out),
            probes=calibration(np.vstack(self.probes)),
        )


def _are_ruled_out(results: list[CandidateResult], trial: Trial[Any], n_left: int) -> Mask:
    """Which results would get no weight even if they were lucky on `n_left` more held-out rows.

    The report compares the best method that uses the pool with the best that does not. So the
    supervised candidates compete only among themselves, and the best of the others always stays.
    """
    uses_unlabeled = np.array([result.candidate.uses_unlabeled for result in results])
    prospects = blend_of(results, trial).prospects(n_left)
    if uses_unlabeled.any():
        prospects[np.where(uses_unlabeled, prospects, -np.inf).argmax()] = 0
    if len(supervised := np.flatnonzero(~uses_unlabeled)):
        prospects[supervised] = blend_of([results[at] for at in supervised], trial).prospects(
            n_left
        )
    return prospects < np.log(LEAST_WEIGHT)
