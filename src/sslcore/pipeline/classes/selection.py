"""Ensemble selection for classes: which candidates are tried, and under which class prior."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sslcore.base.caching import cached_property
from sslcore.base.types import Floats, Progress, in_stages, no_progress, within
from sslcore.pipeline.candidate import Candidate
from sslcore.pipeline.candidates.graph import GraphMbo
from sslcore.pipeline.classes.plan import ClassPlan
from sslcore.pipeline.classes.sampling import Sampling, judge_sampling
from sslcore.pipeline.classes.trial import ClassTrial
from sslcore.pipeline.evaluation.calibration import Calibration, log_of, softmax
from sslcore.pipeline.evaluation.paired import Comparison
from sslcore.pipeline.prepared import PreparedFeatures
from sslcore.pipeline.selection import Selection
from sslcore.pipeline.validation import CandidateResult

MOSTLY = 0.6
MOST_CORRECTION = 1.35  # The last calibration moves no class's share by a larger factor.
# The prior is trusted fully up to the first total variation distance from the graph's class shares,
# and not at all from the second.
BORNE_OUT, REFUTED = 0.04, 0.16
SLIGHT_LOSS = 0.01  # On very many rows, this share of the loss is given up for quick predictions.


@dataclass(frozen=True)
class ClassSelection(Selection[ClassTrial]):
    """A selection whose blend is of probabilities."""

    @cached_property
    def gain(self) -> Comparison | None:
        """The error with and without the unlabeled rows, if both could be measured.

        The baseline is the supervised blend, or the best supervised candidate if that does better.
        The pool helped if the whole blend beats the baseline. It hurt if the semi-supervised
        candidates alone lose to the baseline, and the whole blend gains nothing.
        """
        return self.gain_under(self.trial.importance)

    def gain_under(self, weights: Floats) -> Comparison | None:
        trial, supervised = self.trial, self.supervised
        if not any(self.uses_unlabeled) or not weights.any():
            return None
        best = np.square(supervised.blend.residuals).sum(axis=(1, 2)).argmin()
        rivals = supervised.blend.held_out, supervised.results[best].held_out
        baseline = min(map(trial.mistakes, rivals), key=lambda wrong: trial.importance @ wrong)
        whole, alone = (
            Comparison.of(trial.mistakes(part.blend.held_out), baseline, weights)
            for part in (self, self.semi_supervised)
        )
        return alone if alone.verdict == "hurt" and whole.gain <= 0 else whole

    @property
    def verdict(self) -> str:
        if self.gain:
            return self.gain.verdict
        was_tried = any(result.candidate.uses_unlabeled for result in self.results + self.dropped)
        return "too few labels" if was_tried else "unused"

    @cached_property
    def calibration(self) -> Calibration:
        """The last calibration, by the judges. A mean of calibrated probabilities is too unsure."""
        trial, logits, prior = (
            self.trial,
            log_of(self.final_blend.held_out),
            self.trial.labels.prior,
        )
        weights = trial.judging if trial.judging.any() else trial.importance
        if not trial.is_covariate_shift:
            calibration = Calibration.temperature(logits, trial.answers, weights, prior)
            if trial.labels.is_prior_given:
                return calibration
            # Held-out labels have the same class counts as all labels, so they cannot correct the
            # noise in those counts. Move the shares halfway to their shrunk estimate instead. The
            # move is bounded, or a truly rare class would be predicted for many times its rows.
            counted = trial.labels.without_prior().prior_belief
            halfway = np.sqrt(counted.shares * counted.shrunk_shares)
            most = MOST_CORRECTION**self.trust_in_prior
            halfway = halfway.clip(counted.shares / most, counted.shares * most)
            return calibration.moved(counted.shares, halfway)
        calibration = Calibration.touch_up(logits, trial.answers, weights, prior)
        if trial.labels.is_prior_given:
            return calibration.with_mean(log_of(self._raw_probes), prior)
        return calibration

    def calibrated(self, blended: Floats) -> Floats:
        """The final probabilities, from the weighted mean of the candidates'."""
        return softmax(self.calibration(log_of(blended)))

    @cached_property
    def held_out(self) -> Floats:
        """The blend's probabilities of the held-out rows, of shape (n_held_out, n_classes)."""
        return self.calibrated(self.final_blend.held_out)

    @property
    def held_out_among_labels(self) -> Floats:
        """The same under the labels' own shares, by which a label is fairly judged."""
        odds = self.held_out * self.trial.labels.shares / np.maximum(self.trial.shares, 1e-12)
        return odds / odds.sum(axis=1, keepdims=True)

    @cached_property
    def probes(self) -> Floats:
        """The blend's probabilities of the probe rows of the pool, once for each fold."""
        return self.calibrated(self._raw_probes)

    @property
    def _raw_probes(self) -> Floats:
        terms = [weight * self.trial.link(result.probes) for result, weight in self.winners]
        return np.sum(terms, axis=0)

    @property
    def mean_probes(self) -> Floats:
        """The same before any weight is dropped, and before the last calibration."""
        tables = [self.trial.link(result.probes) for result in self.results]
        return np.tensordot(self.blend.weights, tables, 1)

    @property
    def semi_supervised_dominates(self) -> bool:
        """Whether most of the weight is semi-supervised, and the hidden labels show a gain."""
        is_mostly = bool(self.weights @ self.uses_unlabeled >= MOSTLY)
        return is_mostly and (self.gain is None or self.gain.gain >= 0)

    @property
    def beats_the_prior(self) -> bool:
        """Whether the held-out probabilities have less loss than the prior's, by two deviations."""
        trial = self.trial
        guesses = np.broadcast_to(trial.shares, self.held_out.shape), self.held_out
        gains = np.subtract(*(np.square(trial.residuals(guess)).sum(axis=1) for guess in guesses))
        return bool(gains.sum() > 2 * np.linalg.norm(gains))

    @property
    def weight_of_links(self) -> float:
        """The share of the blend that reads the user's links."""
        return min(
            sum(weight for result, weight in self.winners if result.candidate.reads_links), 1
        )

    def quickest(self) -> Self:
        """The selection without its slow supervised candidates, if the rest do about as well."""
        if not (self.supervised_only and self.trial.importance.any()):
            return self
        kept: list[CandidateResult] = []
        slow: list[CandidateResult] = []
        for result in self.results:
            is_kept = result.candidate.uses_unlabeled or result.candidate.predicts_quickly
            (kept if is_kept else slow).append(result)
        quick = replace(self, results=kept, dropped=self.dropped + slow)
        if not quick.supervised.results:
            return self
        is_as_good = quick.loss(quick.held_out) <= (1 + SLIGHT_LOSS) * self.loss(self.held_out)
        return quick if is_as_good else self

    def loss(self, probabilities: Floats) -> float:
        """The Brier loss of these probabilities of the held-out rows."""
        return float(np.square(self.trial.residuals(probabilities)).sum())

    def under(self, trial: ClassTrial) -> Self:
        """The same fits, moved by Bayes' rule to the shares of another view of the same trial."""
        results = [result.moved(self.trial.shares, trial.shares) for result in self.results]
        return type(self)(trial, results, self.dropped)

    @cached_property
    def trust_in_prior(self) -> float:
        """How well the class shares that the graph predicts agree with the prior, from 0 to 1.

        Five labels of each class say nothing of a pool that is mostly one class, and a method that
        is held to their shares then splits that class.
        """
        graphs = [r for r in self.results + self.dropped if isinstance(r.candidate, GraphMbo)]
        if not (graphs and len(probes := graphs[0].probes)):
            return 1.0
        shares = np.bincount(probes.argmax(axis=1), minlength=probes.shape[1]) / len(probes)
        prior = self.trial.labels.prior_belief.shrunk_shares
        # Among many classes, the few rows of each differ from their share by chance alone.
        n_rows = len(probes) / max(len(self.trial.folds), 1)
        by_chance = np.sqrt(2 / np.pi * prior * (1 - prior) / n_rows)
        distance = (np.abs(shares - prior) - by_chance).sum() / 2
        return float(np.interp(distance, [BORNE_OUT, REFUTED], [1, 0]))

    def doubting_prior(self) -> Self:
        """Scale the head starts of the candidates that need the prior by `trust_in_prior`."""

        def doubted(result: CandidateResult) -> CandidateResult:
            if result.candidate.needs_prior and result.handicap < 0:  # That is a head start.
                return replace(result, handicap=self.trust_in_prior * result.handicap)
            return result

        return replace(self, results=list(map(doubted, self.results)))

    def with_links(self, candidates: Sequence[Candidate[Any]], features: PreparedFeatures) -> Self:
        """The selection in which these candidates, if there are any, compete with its own."""
        kept = self
        if candidates and self.is_supervised:
            kept = replace(self.supervised, dropped=self.dropped + self.semi_supervised.results)
        return kept.trying(candidates, features, no_progress)


@dataclass(frozen=True)
class ClassChoice:
    """The selection `for_training_rows`, which may read links, and the one `for_new_rows`.

    Without links they are the same. `sampling` is what they showed of how the labels were drawn.
    """

    for_training_rows: ClassSelection
    for_new_rows: ClassSelection
    sampling: Sampling


def select_classes(plan: ClassPlan, by_class: bool, progress: Progress) -> ClassChoice:
    """Cross-validate the candidates in rounds, and find how the labels were sampled.

    Held-out labels cannot show that a prior is wrong for the pool. So the candidates that need no
    prior go first, and their outputs estimate it. The others follow under that estimate, the costly
    ones only once their cheaper relatives were promising. `by_class` says that the labels' shares
    are known not to be the pool's.
    """
    features = plan.sampled
    first = [method for method in plan.candidates if not method.needs_prior]
    selection = ClassSelection(plan.trial).trying(first, features, within(progress, 0, 0.4))
    sampling = judge_sampling(plan, selection.blend.held_out, selection.mean_probes, by_class)

    selection = selection.under(sampling.trial)
    rounds = list(_rounds([method for method in plan.candidates if method.needs_prior]))
    for ready, stage in zip(rounds, in_stages(within(progress, 0.4, 1), len(rounds)), strict=True):
        selection = selection.trying(_promising(ready, features, selection), features, stage)
    selection = selection.doubting_prior()
    if plan.features.exceeds_sample and not selection.semi_supervised_dominates:
        # On many rows, the semi-supervised candidates cost too much for a small part.
        selection = replace(selection, supervised_only=True)
    return ClassChoice(selection.with_links(plan.on_links, features), selection, sampling)


def _rounds(waiting: list[Candidate[Any]]) -> Iterator[list[Candidate[Any]]]:
    """Groups of the candidates, in which each comes after those that it follows."""
    while waiting:
        names = {method.name for method in waiting}
        yield (ready := [method for method in waiting if names.isdisjoint(method.follows)])
        waiting = [method for method in waiting if method not in ready]


def _promising(
    candidates: list[Candidate[Any]], features: PreparedFeatures, selection: ClassSelection
) -> list[Candidate[Any]]:
    """The cheap candidates, and those whose cheaper relatives earn a weight by merit alone."""
    names = [result.candidate.name for result in selection.results]
    weights = replace(selection.blend, starts=np.zeros(len(names))).weights
    merits = dict(zip(names, weights, strict=True))
    return [
        method
        for method in candidates
        if not method.follows
        or any(method.is_promising(features, merits.get(name, 0)) for name in method.follows)
    ]
