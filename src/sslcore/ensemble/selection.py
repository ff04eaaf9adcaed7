"""Ensemble selection for classes: which candidates are tried, under which class prior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from sslcore._base.types import Floats, Progress, in_stages, within
from sslcore.candidates.graph import GraphAbsorption
from sslcore.ensemble.blend import Blend
from sslcore.ensemble.candidate import Candidate
from sslcore.ensemble.prepared import PreparedFeatures
from sslcore.ensemble.task import Classification
from sslcore.ensemble.validation import CandidateResult, cross_validate
from sslcore.evaluation.overlap import lie_apart
from sslcore.evaluation.paired import Comparison
from sslcore.evaluation.shares import LabelShiftTest, estimate_shares
from sslcore.supervision.labels import Labels

LEAST_WEIGHT = 0.02
POOL_A_CLASS, POOL_A_LABEL = 5, 0.25  # With fewer rows, a fold's pool would be mostly the fold.
TESTABLE = 0.8  # This share of the labels must be held out, to pass for a sample of them all.


@dataclass(frozen=True)
class Selection:
    """The candidates' results, and what was found of the pool.

    `unused_because` says why no candidate read the pool: "small" or "apart". `contradiction` holds
    the pool's estimated shares, if they plainly differ from the labels'.
    """

    task: Classification
    results: list[CandidateResult]
    unused_because: str | None = None
    contradiction: Floats | None = None

    @property
    def supervised(self) -> list[CandidateResult]:
        return [one for one in self.results if not one.candidate.uses_unlabeled]

    @cached_property
    def gain(self) -> Comparison | None:
        """The error with and without the unlabeled rows, if any labels could be held out.

        The pool helped if the blend beats its supervised part. It hurt if the semi-supervised
        candidates alone lose to that part.
        """
        others = [one for one in self.results if one.candidate.uses_unlabeled]
        if not (others and self.task.importance.any()):
            return None
        baseline = self.task.mistakes(self.blend(self.supervised).held_out)
        whole, rest = (
            Comparison.of(self.task.mistakes(blend.held_out), baseline, self.task.importance)
            for blend in (self.blend(self.results), self.blend(others))
        )
        return rest if rest.verdict == "hurt" and whole.verdict != "helped" else whole

    @cached_property
    def weights(self) -> Floats:
        """Each result's share in the blend."""
        is_hurt = self.gain is not None and self.gain.verdict == "hurt"
        is_kept = np.array([not (is_hurt and r.candidate.uses_unlabeled) for r in self.results])
        weights = np.zeros(len(self.results))
        weights[is_kept] = self.blend(self.supervised if is_hurt else self.results).weights
        weights[weights < LEAST_WEIGHT] = 0
        return weights / weights.sum()

    @property
    def winners(self) -> list[CandidateResult]:
        return [one for one, weight in zip(self.results, self.weights, strict=True) if weight]

    def blend(self, results: list[CandidateResult]) -> Blend:
        held_out = np.array([one.held_out for one in results])
        return Blend.of(held_out, self.task.losses(held_out))


def select(
    candidates: Sequence[Candidate],
    data: PreparedFeatures,
    task: Classification,
    estimates_prior: bool,
    progress: Progress,
) -> Selection:
    """Cross-validate the candidates that suit the pool and its class prior.

    Held-out labels cannot show that a prior is wrong for the pool. So the candidates that lean
    least on the prior go first, and their outputs test it.
    """
    labels = task.labels
    supervised = [one for one in candidates if not one.uses_unlabeled]
    loose = [one for one in candidates if not one.needs_prior]
    bound = [one for one in candidates if one.needs_prior]

    def run(some: Sequence[Candidate], task: Classification, at: Progress) -> Selection:
        stages = zip(some, in_stages(at, len(some)), strict=True)
        return Selection(task, [cross_validate(one, data, task, stage) for one, stage in stages])

    def under(shares: Floats) -> Classification:
        return replace(task, labels=replace(labels, prior=shares))

    if not labels.pool.any():
        return run(supervised, task, progress)
    if reason := _reason_to_ignore_pool(data, labels):
        found = run(supervised, task, progress)
        if estimates_prior:
            found = run(supervised, under(_test_shares(found).shares), progress)
        return replace(found, unused_because=reason)
    if labels.is_prior_given:
        return run(candidates, task, progress)

    first = run([*loose, GraphAbsorption()], task, within(progress, 0, 0.3))
    test, rest = _test_shares(first), within(progress, 0.3, 1)
    if estimates_prior:
        return run(candidates, under(test.shares), rest)
    if test.contradicts(labels.prior):
        return Selection(task, [*first.supervised, first.results[-1]], contradiction=test.shares)
    return Selection(task, first.results[:-1] + run(bound, task, rest).results)


def least_pool(labels: Labels) -> int:
    """The fewest unlabeled rows that are worth learning from."""
    return int(
        np.ceil(max(POOL_A_CLASS * len(labels.classes), POOL_A_LABEL * np.sum(~labels.pool)))
    )


def _reason_to_ignore_pool(data: PreparedFeatures, labels: Labels) -> str | None:
    """Why held-out labels could not vouch for learning from this pool, if they could not."""
    if labels.pool.sum() < least_pool(labels):
        return "small"
    graph = data.graph
    return "apart" if lie_apart(graph.affinity, labels.codes, graph.index.original) else None


def _test_shares(found: Selection) -> LabelShiftTest:
    """Estimate the pool's class shares, and test whether the labels are a random sample of it."""
    task, labels, results = found.task, found.task.labels, found.results
    weights = found.blend(results).weights

    def blended(tables: list[Floats]) -> Floats:
        return softmax(np.tensordot(weights, tables, 1), axis=1)

    pool = blended([one.outputs[labels.pool] for one in results])
    if len(task.answers) < TESTABLE * (n_labels := int(np.sum(~labels.pool))):
        return LabelShiftTest(estimate_shares(pool, labels.prior, n_labels), 1.0)
    probes = blended([one.probes for one in results]).reshape(len(task.folds), -1, pool.shape[1])
    return LabelShiftTest.of(pool, labels.prior, blended([one.held_out for one in results]), probes)
