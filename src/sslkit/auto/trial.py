"""Cross-validation of candidates, on labels that are hidden in the pool by turns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from sslcore._base.types import Floats, Indices, Progress, in_stages
from sslcore.evidence.blend import Blend
from sslcore.evidence.calibration import by_class, inverse_temperature, span_of
from sslcore.evidence.folds import deal, importance
from sslcore.evidence.shares import Survey, estimate_shares
from sslkit.auto.candidate import Candidate, Model, View
from sslkit.labels import Labels

N_FOLDS = 4
N_WITNESSES = 600  # rows of the pool


@dataclass(frozen=True)
class Member:
    """A fitted candidate whose scores are made logits."""

    model: Model
    factor: float
    offsets: Floats

    def __call__(self, view: View) -> Floats:
        return self.logits(self.model(view))

    def logits(self, scores: Floats) -> Floats:
        return self.factor * by_class(scores) + self.offsets


@dataclass(frozen=True)
class Entry:
    """What a trial finds of a candidate, in logits.

    `rows` are from the fit on all labels. `held_out` are from the folds' fits, and so are
    `witnesses`: some rows of the pool, once for each fold. `span` is that of a pool row's logits.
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
        factor = self.span / span_of(scores[_judged(labels)])
        member = replace(self.member, model=fit.model, factor=factor)
        return member, member.logits(scores)


@dataclass(frozen=True)
class Trial:
    labels: Labels
    folds: list[Indices]

    @classmethod
    def of(cls, labels: Labels, rng: np.random.Generator) -> Self:
        return cls(labels, deal(labels.codes, N_FOLDS, rng))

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
        shares = labels.prior if candidate.uses_pool else labels.shares
        unit, unseen = span_of(scores[_judged(labels)]), np.vstack(held_out)
        span = inverse_temperature(unseen / unit, self.answers, importance(self.answers, shares))
        offsets = np.log(np.maximum(labels.prior, 1e-12) / np.maximum(shares, 1e-12))
        member = Member(fit.model, span / unit, offsets)
        tables = (member.logits(table) for table in (scores, unseen, np.vstack(witnesses)))
        return Entry(type(candidate), member, span, *tables)

    def blend(self, entries: list[Entry]) -> Blend:
        return Blend(np.array([entry.held_out for entry in entries]), self.answers, self.importance)

    def survey(self, entries: list[Entry]) -> Survey:
        weights = self.blend(entries).weights

        def blended(tables: list[Floats]) -> Floats:
            return softmax(np.tensordot(weights, tables, 1), axis=1)

        pool = blended([entry.rows[self.labels.pool] for entry in entries])
        if len(np.unique(self.answers)) < len(self.labels.classes):
            return Survey(estimate_shares(pool, self.labels.prior), 1.0)
        held_out = blended([entry.held_out for entry in entries])
        witnesses = blended([entry.witnesses for entry in entries])
        return Survey.of(pool, self.labels.prior, held_out, witnesses)


def _judged(labels: Labels) -> Indices:
    """The rows whose scores are like those of new rows, if there are any."""
    return np.flatnonzero(labels.pool if labels.pool.any() else ~labels.pool)
