"""The teacher, and the ordinary plan beside it once there are labels enough to test by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sslcore.base.supervision.annotations import Annotations
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Indices
from sslcore.methods.predictors.outputs import Mixed
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.classes.plan import ClassPlan
from sslcore.pipeline.classes.task import Classes
from sslcore.pipeline.hints.teacher import Teacher

MANY_SETS = 0.25  # Sets are many from this share of the labels on.
HEAD_START = 3.0  # The teacher's lead in the blend's log-odds, if it has votes, or names that fit.


@dataclass(frozen=True)
class HintedPlan:
    """The `teacher`, and the ordinary `task` and plan for the classes `present` in the labels."""

    teacher: Teacher
    present: Indices
    task: Classes
    of_labels: ClassPlan | None


class Taught(Candidate[Labels]):
    """The teacher's view of the classes that are `present` in the labels."""

    name = "hints"
    is_users = True

    def __init__(self, teacher: Teacher, present: Indices) -> None:
        self.teacher, self.columns = teacher, np.eye(teacher.labels.n_outputs)[:, present]

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        teacher = self.teacher
        rows = teacher.features.positions.searchsorted(request.data.positions)
        fit = teacher.fit(hidden=rows[request.labels.pool & ~teacher.labels.pool[rows]])
        is_likely = teacher.hints.votes.nnz or (teacher.named and teacher.named.fit_the_pool)
        return CandidateFit(
            Mixed(fit.predictor, self.columns),
            scores=teacher.scores_of(fit, rows) @ self.columns,
            head_start=HEAD_START * bool(is_likely),
        )


def plan_hints(
    teacher: Teacher, task: Classes, annotations: Annotations, candidates: Sequence[Candidate[Any]]
) -> HintedPlan:
    labels = teacher.labels
    counts = np.bincount(labels.codes[~labels.pool], minlength=labels.n_outputs)
    present = np.flatnonzero(counts)
    if teacher.knows_anything:
        if np.sum(counts > 1) < 2:
            return HintedPlan(teacher, present, task, None)
        candidates = [*candidates, Taught(teacher, present)]
    if task.prior is None and teacher.hints.sets.nnz > MANY_SETS * labels.n_labels:
        # The classes that get exact answers are then not in their shares.
        task = replace(task, prior=teacher.fit().trust.prior)
    task = _among(task, present)
    answers = replace(annotations.labels, values=annotations.values[:, present])
    return HintedPlan(teacher, present, task, task.plan(teacher.features, answers, candidates))


def _among(task: Classes, present: Indices) -> Classes:
    """The task for these classes alone."""
    costs = None if task.costs is None else task.costs[np.ix_(present, present)]
    shares = None if task.prior is None else task.prior[present] + 1e-12
    prior = None if shares is None else shares / shares.sum()
    return replace(task, classes=task.classes[present], prior=prior, costs=costs)
