"""Which candidates are tried, under which prior, and what comes of it."""

import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sslcore._base.types import Floats, Mask, Progress, within
from sslcore.evaluation.overlap import lie_apart
from sslcore.evaluation.shares import Survey
from sslcore.supervision.labels import Labels
from sslkit.auto.candidate import Candidate, View
from sslkit.auto.report import Report, Standing
from sslkit.auto.semi_supervised import FirstLabel, Graph, bound_for
from sslkit.auto.supervised import supervised_for
from sslkit.auto.trial import Entry, Trial
from sslkit.model_selection.comparison import Comparison

LEAST_WEIGHT = 0.02
POOL_A_CLASS, POOL_A_LABEL = 5, 0.25  # of fewer rows, a fold's pool would be mostly the fold


@dataclass(frozen=True)
class Contest:
    trial: Trial
    entries: list[Entry]
    prior_source: str
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        view: View,
        tried: Labels,
        labels: Labels,
        estimates_prior: bool,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Self:
        """`tried` are those of the view's rows, which may be a sample.

        Held-out labels cannot show that a prior is wrong for the pool. So the candidates that lean
        least on it go first, and survey the pool.
        """
        trial, supervised = Trial.of(tried, rng), supervised_for(view, labels)
        source = "as given" if labels.is_prior_given else "from the labels"
        if not tried.pool.any():
            return cls(trial, trial.enter(supervised, view, progress), source)
        if objection := _objection(view, tried):
            entries = trial.enter(supervised, view, progress)
            if estimates_prior:
                trial, source = trial.under(trial.survey(entries).shares), "estimated"
                entries = trial.enter(supervised, view, progress)
            return cls(trial, entries, source, (objection,))
        loose: list[type[Candidate]] = [*supervised, Graph]
        bound = bound_for(labels)
        if labels.is_prior_given:
            return cls(trial, trial.enter(loose + bound, view, progress), source)

        *entries, graph, walk = trial.enter([*loose, FirstLabel], view, within(progress, 0, 0.3))
        survey, rest = trial.survey([*entries, graph, walk]), within(progress, 0.3, 1)
        if estimates_prior:
            trial = trial.under(survey.shares)
            return cls(trial, trial.enter(loose + bound, view, rest), "estimated")
        if survey.contradicts(labels.prior):
            caution = _contradiction(labels, survey)
            return cls(trial, [*entries, walk], source, (caution,), (caution,))
        return cls(trial, [*entries, graph, *trial.enter(bound, view, rest)], source)

    @cached_property
    def weights(self) -> Floats:
        weights = self.trial.blend(self.entries).weights
        if self._finding[0] == "hurt":
            weights = np.zeros(len(weights))
            weights[: len(self._supervised)] = self.trial.blend(self._supervised).weights
        weights[weights < LEAST_WEIGHT] = 0
        return weights / weights.sum()

    @property
    def winners(self) -> list[Entry]:
        return [entry for entry, weight in zip(self.entries, self.weights, strict=True) if weight]

    def has_drifted(self, entry: Entry, logits: Floats) -> bool:
        """Whether another fit's logits, of the trial's rows, change more of the pool's classes than
        the entry can have had wrong. More rows can break an assumption that a sample kept: a graph
        falls apart along one-hot columns, once each of their cells is full enough."""
        if (error := self._error(entry)) is None:
            return False
        n, pool = len(self.trial.answers), self.trial.labels.pool
        most_wrong = (n * error + 2 + 2 * (n * error + 1) ** 0.5) / n  # Poisson's bound, at 2 σ
        n_changed = np.count_nonzero(logits[pool].argmax(axis=1) != entry.rows[pool].argmax(axis=1))
        return n_changed > most_wrong * pool.sum()

    def report(self, labels: Labels, scaling: str) -> Report:
        standings = {
            entry.kind.name: Standing(entry.kind.uses_pool, float(weight), self._error(entry))
            for entry, weight in zip(self.entries, self.weights, strict=True)
        }
        return Report(
            int(np.sum(~labels.pool)),
            int(np.sum(labels.pool)),
            scaling,
            dict(zip(labels.classes.tolist(), labels.prior.tolist(), strict=True)),
            self.prior_source,
            standings,
            *self._finding,
            (*self.notes, *self._limits(labels)),
        )

    def _limits(self, labels: Labels) -> Iterator[str]:
        trial, n_tried = self.trial, len(self.trial.labels.codes)
        if not trial.importance.any():
            yield "It takes two classes with two labels each to test the weights and probabilities."
            return
        commonest = np.bincount(trial.answers, trial.importance).max()
        if trial.importance @ ~self._mistakes(self.winners) <= (1 + 1e-9) * commonest:
            yield (
                "On the hidden labels, always guessing the commonest class does as well. "
                "Label more rows, or add columns that tell the classes apart."
            )
        if len(untested := np.delete(labels.classes, np.unique(trial.answers))):
            names = reprlib.repr(untested.tolist())
            yield f"The errors leave out the classes with only one label: {names}."
        if n_tried < len(labels.codes):
            yield f"The errors are those of a trial on {n_tried:,} of the rows."
        if self.prior_source == "estimated":
            yield "The errors take the estimated prior for true. If classes overlap, it is rough."

    @property
    def _supervised(self) -> list[Entry]:
        """They come first."""
        return [entry for entry in self.entries if not entry.kind.uses_pool]

    @cached_property
    def _finding(self) -> tuple[str, Comparison | None]:
        """They helped if the blend beats its supervised part, and hurt if the rest loses to it."""
        others, weights = self.entries[len(self._supervised) :], self.trial.importance
        if not (others and weights.any()):
            return "too few labels" if others else "unused", None
        whole, rest = (
            Comparison.of(self._mistakes(entries), self._mistakes(self._supervised), weights)
            for entries in (self.entries, others)
        )
        told = rest if rest.verdict == "hurt" and whole.verdict != "helped" else whole
        return told.verdict, told

    def _mistakes(self, entries: list[Entry]) -> Mask:
        return self.trial.blend(entries).held_out.argmax(axis=1) != self.trial.answers

    def _error(self, entry: Entry) -> float | None:
        if not self.trial.importance.any():
            return None
        return float(np.average(self._mistakes([entry]), weights=self.trial.importance))


def _objection(view: View, labels: Labels) -> str | None:
    """Why held-out labels could not vouch for learning from this pool."""
    least = max(POOL_A_CLASS * len(labels.classes), POOL_A_LABEL * np.sum(~labels.pool))
    if labels.pool.sum() < least:
        return f"It would take {np.ceil(least):,.0f} unlabeled rows to learn from them."
    if lie_apart(view.graph.affinity_, labels.codes, view.graph._index.original):
        return (
            "The labeled rows lie apart from the unlabeled ones, so the errors above may not hold "
            "for those. Label some of them: suggest() picks a few."
        )
    return None


def _contradiction(labels: Labels, survey: Survey) -> str:
    c = np.abs(survey.shares - labels.prior).argmax()
    return (
        f"The unlabeled rows contradict the labels' class shares: {labels.classes.tolist()[c]!r} "
        f"has {labels.prior[c]:.0%} of the labels, but about {survey.shares[c]:.0%} of the pool. "
        "The candidates that rely on those shares were left out. Pass class_prior='estimate', or "
        "the true shares."
    )
