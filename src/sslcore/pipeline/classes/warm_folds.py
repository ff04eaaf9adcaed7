"""The folds of a warm round, which need no new fits.

The last round's folds never saw the labels that have come since. So those join the test rows, and
the same fits are judged on them too. Only the winners' last fits learn from them.
"""

from dataclasses import dataclass, replace

import numpy as np

from sslcore.base.types import Floats, Indices
from sslcore.pipeline.classes.trial import ClassTrial
from sslcore.pipeline.evaluation.cross_validation import Folds
from sslcore.pipeline.prepared import PreparedFeatures
from sslcore.pipeline.trial import FoldFits

COSTLY_SCORES = 100_000  # With fewer rows times classes, and few rows, new folds cost little.
MOST_GROWTH = 1.2  # With more times their labels, old folds would understate the model.


@dataclass(frozen=True)
class KeptRound:
    """The ascending `positions` of a round's labels, with their `answers` and their `folds`.

    `answers`, (n_labels, 2), holds the class and the weight. A label in no fold has -1. The `fits`
    began with `n_fitted` labels. `task` lists the classes, and their shares if those were given.
    """

    task: list[object]
    positions: Indices
    answers: Floats
    folds: Indices
    fits: FoldFits
    n_fitted: int

    def leads_to(self, later: "KeptRound") -> bool:
        """Whether the later round has only added a few labels, of the same classes."""
        is_old = np.isin(later.positions, self.positions)
        return (
            later.task == self.task
            and len(later.positions) <= MOST_GROWTH * self.n_fitted
            and np.array_equal(later.answers[is_old], self.answers)
            and set(later.answers[:, 0]) == set(self.answers[:, 0])
        )

    def extended(self, later: "KeptRound") -> "KeptRound":
        """The later round, with these folds and fits. Its new labels are dealt out by class."""
        is_old = np.isin(later.positions, self.positions)
        new, folds = np.flatnonzero(~is_old), np.empty_like(later.folds)
        turns = len(self.positions) + np.arange(len(new))
        folds[is_old] = self.folds
        folds[new[later.answers[new, 0].argsort(kind="stable")]] = turns % (self.folds.max() + 1)
        return replace(later, folds=folds, fits=self.fits, n_fitted=self.n_fitted)


def with_warm_folds(trial: ClassTrial, features: PreparedFeatures, sample: Indices) -> ClassTrial:
    """The trial of the rows `sample`, on the last round's folds if these features had one."""
    labels, labeled = trial.labels, np.flatnonzero(~trial.labels.pool)
    is_costly = features.exceeds_sample or len(features) * labels.n_outputs >= COSTLY_SCORES
    if not (is_costly and len(trial.folds)):
        return trial
    folds = np.full(len(sample), -1)
    for fold, (_, test) in enumerate(trial.folds.splits):
        folds[test] = fold
    answers = np.column_stack([labels.codes[labeled], labels.label_weights])
    positions = features.positions[sample[labeled]]
    task = labels.classes.tolist() + labels.prior.tolist() * labels.is_prior_given
    now = KeptRound(task, positions, answers, folds[labeled], {}, len(labeled))

    rounds = features.shared(_last_round)
    if rounds and rounds[0].leads_to(now):
        now = rounds[0].extended(now)
    rounds[:] = [now]
    tests = [labeled[now.folds == fold] for fold in range(now.folds.max() + 1)]
    return replace(trial, folds=Folds.of(len(sample), tests), fits=now.fits)


def _last_round(_: PreparedFeatures) -> list[KeptRound]:
    """The place where features that a warm start keeps hold their last round."""
    return []
