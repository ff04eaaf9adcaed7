"""The candidates that were tried, and their weights in the blend."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Self

import numpy as np

from sslcore.base.caching import cached_property
from sslcore.base.types import Floats, Indices, Progress
from sslcore.pipeline.assessment import CandidateSummary
from sslcore.pipeline.blend import LEAST_WEIGHT, Blend
from sslcore.pipeline.candidate import Candidate
from sslcore.pipeline.plan import TrialT
from sslcore.pipeline.prepared import PreparedFeatures
from sslcore.pipeline.validation import CandidateResult, blend_of, cross_validate, scores_of

LEADING_WEIGHT = 0.7  # The leaders are the fewest candidates that have this much of the weight.


@dataclass(frozen=True)
class Selection(ABC, Generic[TrialT]):
    """The results of the candidates that took every fold, and of those `dropped` after the first.

    The blend is of the supervised candidates alone if the others hurt, or with `supervised_only`.
    """

    trial: TrialT
    results: list[CandidateResult] = field(default_factory=list)
    dropped: list[CandidateResult] = field(default_factory=list)
    supervised_only: bool = False

    @property
    @abstractmethod
    def verdict(self) -> str:
        """Whether the unlabeled rows "helped" or "hurt", or why that cannot be said."""

    def claimed_verdict(self, by_judges: str | None) -> str:
        """All the labels decide whether the pool is left out, but only judges can claim a gain."""
        if self.verdict in ("hurt", "unused"):
            return self.verdict
        return by_judges if by_judges and by_judges != "hurt" else "too few labels"

    def trying(
        self, candidates: Sequence[Candidate[Any]], features: PreparedFeatures, progress: Progress
    ) -> Self:
        """The selection with these candidates cross-validated and added."""
        if not candidates:
            return self
        added, dropped = cross_validate(candidates, self.results, features, self.trial, progress)
        return type(self)(self.trial, self.results + added, self.dropped + dropped)

    @property
    def uses_unlabeled(self) -> list[bool]:
        return [result.candidate.uses_unlabeled for result in self.results]

    @cached_property
    def supervised(self) -> Self:
        return self._only([not uses for uses in self.uses_unlabeled])

    @property
    def semi_supervised(self) -> Self:
        return self._only(self.uses_unlabeled)

    @property
    def is_supervised(self) -> bool:
        return self.supervised_only or self.verdict == "hurt"

    @cached_property
    def blend(self) -> Blend:
        """The blend of all the results."""
        return blend_of(self.results, self.trial)

    @property
    def final_blend(self) -> Blend:
        return self.supervised.blend if self.is_supervised else self.blend

    @cached_property
    def weights(self) -> Floats:
        """Each result's share in the final blend, of shape (n_results,)."""
        weights = np.zeros(len(self.results))
        is_kept = ~np.array(self.uses_unlabeled) | (not self.is_supervised)
        weights[is_kept] = self.final_blend.weights
        weights[weights < min(LEAST_WEIGHT, weights.max())] = 0
        return weights / weights.sum()

    @property
    def winners(self) -> list[tuple[CandidateResult, float]]:
        """The results that have a weight, with their weights."""
        pairs = zip(self.results, self.weights.tolist(), strict=True)
        return [(result, weight) for result, weight in pairs if weight]

    @property
    def leaders(self) -> frozenset[str]:
        """The names of the heaviest candidates, and of those that they follow."""
        order = np.argsort(-self.weights, kind="stable")
        count = 1 + np.searchsorted(np.cumsum(self.weights[order]), LEADING_WEIGHT)
        kept = [self.results[place].candidate for place in order[:count]]
        # The pool's gain is measured against the best supervised candidate, so that one stays.
        kept.append(self.supervised.results[self.supervised.blend.weights.argmax()].candidate)
        names = {leader.name for leader in kept}
        # A candidate is tried after those that it follows, so one backward pass finds whole chains.
        for result in reversed(self.dropped + self.results):
            names.update(result.candidate.follows if result.candidate.name in names else ())
        return frozenset(names)

    def unseen_outputs(self, features: PreparedFeatures, rows: Indices) -> Floats:
        """Blend the last fold's fits on rows that the trial did not hold, and so never saw."""
        unseen = features.of_rows(rows)
        scores = (
            result.calibration(self.trial.outputs(scores_of(result.fit.on_new_rows(), unseen)))
            for result, _ in self.winners
        )
        weights = self.weights[self.weights > 0]
        return np.tensordot(weights, [self.trial.link(calibrated) for calibrated in scores], 1)

    def summaries(self, held_out: Floats, unit: float = 1) -> dict[str, CandidateSummary]:
        """Each candidate's weight and error, beside the final outputs of the `held_out` rows."""
        summaries, weights = {}, [*self.weights.tolist(), *[0.0] * len(self.dropped)]
        for result, weight in zip(self.results + self.dropped, weights, strict=True):
            candidate, error = result.candidate, self.trial.error_beside(result.held_out, held_out)
            summaries[candidate.name] = CandidateSummary(
                candidate.uses_unlabeled, weight, error and unit * error
            )
        return summaries

    def _only(self, is_kept: list[bool]) -> Self:
        pairs = zip(self.results, is_kept, strict=True)
        return type(self)(self.trial, [result for result, keeps in pairs if keeps])
