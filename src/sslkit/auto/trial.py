"""Cross-validation of candidates, on labels that are hidden in the pool by turns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from sslcore._base.types import Floats, Indices, Progress, in_stages
from sslcore.evaluation.blend import Blend
from sslcore.evaluation.calibration import Calibration, span_of
from sslcore.evaluation.folds import importance, stratified_folds
from sslcore.evaluation.shares import Survey, estimate_shares
from sslcore.supervision.labels import Labels
from sslkit.auto.candidate import Candidate, Model, View

N_FOLDS = 4
N_WITNESSES = 600  # rows of the pool
TESTABLE = 0.8  # the share of the labels that must be held out, to pass for a sample like them


@dataclass(frozen=True)
class Member:
    """A fitted candidate whose scores are made logits."""

    model: Model
    calibration: Calibration

    def __call__(self, view: View) -> Floats:
        return self.calibration(self.model(view))


@dataclass(frozen=True)
class Entry:
    """What a trial finds of a candidate, in logits.

    `rows` are from the fit on all labels. `held_out` are from the folds' fits, and so are
    `witnesses`: some rows of the pool, once for each fold. `span` is that of the pool's scores.
    """

    kind: type[Candidate]
    member: Member
    span: float
    rows: Floats
    held_out: Floats
    witnesses: Floats

    def on(self, view: View, labels: Labels, progress: Progress) -> tuple[Member, Floats]:
        """Fitted on more rows, with logits of the same span; and those of the rows."""
        fit = self.kind(view, labels).fit(labels, progress)
        scores = fit.scores()
        known = self.member.calibration
        factor = known.factor * self.span / span_of(scores[_judged(labels)])
        calibration = replace(known, factor=factor)
        return Member(fit.model, calibration), calibration(scores)


@dataclass(frozen=True)
class Trial:
    labels: Labels
    folds: list[Indices]

    @classmethod
    def of(cls, labels: Labels, rng: np.random.Generator) -> Self:
        return cls(labels, stratified_folds(labels.codes, N_FOLDS, rng))

    def under(self, prior: Floats) -> Self:
        return replace(self, labels=replace(self.labels, prior=prior))

    @cached_property
    def answers(self) -> Indices:
        return self.labels.codes[np.concatenate([np.empty(0, np.intp), *self.folds])]

    @cached_property
    def importance(self) -> Floats:
        return importance(self.answers, self.labels.prior)

    def enter(
        self, kinds: Sequence[type[Candidate]], view: View, progress: Progress
    ) -> list[Entry]:
        stages = zip(kinds, in_stages(progress, len(kinds)), strict=True)
        return [self._entry(kind(view, self.labels), stage) for kind, stage in stages]

    def _entry(self, candidate: Candidate, progress: Progress) -> Entry:
        labels, pool = self.labels, np.flatnonzero(self.labels.pool)
        first, *stages = in_stages(progress, 1 + len(self.folds))
        fit, some = candidate.fit(labels, first), pool[:: 1 + len(pool) // N_WITNESSES]
        scores = fit.scores()
        held_out, witnesses = [scores[:0]], [scores[:0]]
        for fold, stage in zip(self.folds, stages, strict=True):
            found = candidate.fit(labels.hiding(fold), stage).scores(np.append(fold, some))
            held_out.append(found[: len(fold)])
            witnesses.append(found[len(fold) :])

        # One that has not seen the prior is calibrated under the labels' shares, and then moved.
        seen = labels if candidate.uses_pool else labels.without_prior()
        span, unseen = span_of(scores[_judged(labels)]), np.vstack(held_out)
        weights = importance(self.answers, seen.prior)
        calibration = Calibration.of(unseen, self.answers, weights, seen.prior_belief.masses, span)
        calibration = calibration.moved(seen.prior, labels.prior)
        tables = map(calibration, (scores, unseen, np.vstack(witnesses)))
        return Entry(type(candidate), Member(fit.model, calibration), span, *tables)

    def blend(self, entries: list[Entry]) -> Blend:
        return Blend(np.array([entry.held_out for entry in entries]), self.answers, self.importance)

    def survey(self, entries: list[Entry]) -> Survey:
        weights = self.blend(entries).weights

        def blended(tables: list[Floats]) -> Floats:
            return softmax(np.tensordot(weights, tables, 1), axis=1)

        pool = blended([entry.rows[self.labels.pool] for entry in entries])
        if len(self.answers) < TESTABLE * (n_labels := int(np.sum(~self.labels.pool))):
            return Survey(estimate_shares(pool, self.labels.prior, n_labels), 1.0)
        held_out = blended([entry.held_out for entry in entries])
        witnesses = blended([entry.witnesses for entry in entries])
        by_fold = witnesses.reshape(len(self.folds), -1, len(self.labels.classes))
        return Survey.of(pool, self.labels.prior, held_out, by_fold)


def _judged(labels: Labels) -> Indices:
    """The rows whose scores are like those of new rows, if there are any."""
    return np.flatnonzero(labels.pool if labels.pool.any() else ~labels.pool)
