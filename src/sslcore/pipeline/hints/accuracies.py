"""How often each source of votes is right."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sslcore.base.findings import Finding, listing
from sslcore.base.types import Floats, Mask
from sslcore.pipeline.evaluation.interval import Interval
from sslcore.pipeline.hints.sources import RowHints

# Sources that agree may be wrong together. So however many votes the model has judged, that is
# worth only a few true labels, and so many more for each other source that votes on the same rows.
GUESS_WORTH, WITNESS_WORTH, MOST_WORTH = 2.0, 3.0, 15.0
RULE_WORTH = 1.0  # A rule for one class fires with its like, right or wrong, so they prove little.
# A source is useless if it beats blind guessing by less than the first, and the classes' shares
# depend less on its vote than the second. One that is wrong in a regular way still tells the class.
USELESS, TELLING = 0.05, 0.1
LEAST_VOTES, COPY = 20, 0.6


@dataclass(frozen=True)
class SourceAccuracies:
    """For each source, its `accuracy`, its share of the rows, and whether it tells nothing."""

    accuracy: list[Interval]
    coverage: Floats
    is_useless: Mask
    is_checked: bool  # Whether a true label has judged any vote.

    @classmethod
    def of(cls, hints: RowHints, weights: Floats, posterior: Floats, is_judge: Mask) -> Self:
        """Count the votes on the judges' rows, and add the `posterior`'s view of all the votes.

        `weights` (n_sources,) are under 1 for copies. `posterior` (n_rows, n_classes) is sure of a
        row's label.
        """
        by_kind = hints.counts
        n_votes = by_kind.sum(axis=1)
        guessed = hints.confusions(posterior)
        judged = hints.confusions(posterior * is_judge[:, None])
        guesses = np.einsum("jcc->j", guessed) / np.maximum(n_votes, 1)
        n_judged, hits = judged.sum(axis=(1, 2)), np.einsum("jcc->j", judged)
        worth = np.minimum(GUESS_WORTH + WITNESS_WORTH * hints.witnesses(weights), MOST_WORTH)
        worth[np.count_nonzero(by_kind, axis=1) == 1] = RULE_WORTH
        worth = np.minimum(worth, _worth_left(guesses, hits, n_judged))
        worth = np.minimum(worth, n_votes - n_judged) + 1e-9
        estimates = (hits + worth * guesses) / (n_judged + worth)

        shares = posterior.mean(axis=0)
        is_poor = estimates < by_kind @ shares / np.maximum(n_votes, 1) + USELESS
        is_blind = is_poor & (_dependence(guessed, shares) < TELLING)
        return cls(
            accuracy=list(map(_interval, estimates.clip(0, 1), n_judged + worth)),
            coverage=n_votes / len(posterior),
            is_useless=(is_blind & (n_votes >= LEAST_VOTES)) | (n_votes == 0),
            is_checked=bool(n_judged.any()),
        )

    def figures(self, names: list[Any]) -> dict[str, Any]:
        return {
            "sources": dict(zip(names, self.accuracy, strict=True)),
            "coverage": dict(zip(names, self.coverage.tolist(), strict=True)),
        }

    def findings(self, names: list[Any], weights: Floats) -> Iterator[Finding]:
        if not self.is_checked:
            yield Finding("sources_unchecked")
        groups = {"sources_useless": self.is_useless, "sources_copied": weights < COPY}
        for code, is_named in groups.items():
            if listed := [repr(names[place]) for place in np.flatnonzero(is_named)]:
                yield Finding(code, {"names": listing(listed, 10)})


def _interval(share: float, n: float) -> Interval:
    """Wilson's interval with half a vote to spare, since many a rule is right every time."""
    low, high = (Interval.wilson(np.clip(share + step / n, 0, 1), n) for step in (-0.5, 0.5))
    return Interval(float(share), low.low, high.high)


def _worth_left(guesses: Floats, hits: Floats, n_judged: Floats) -> Floats:
    """How many labels each guess can be worth, given how far the judged votes are from it.

    A guess that is worth w labels has a squared error of about 1 / 4w. The judged share's own is
    at most 1 / 4n, and any more than that is put down to the guess.
    """
    n = np.maximum(n_judged, 1e-9)
    return 1 / np.maximum(4 * (hits / n - guesses) ** 2 - 1 / n, 1e-9)


def _dependence(counts: Floats, shares: Floats) -> Floats:
    """Pearson's χ² a vote, less that of chance, for `counts` by source, vote and class."""
    by_kind = counts.sum(axis=2, keepdims=True)
    expected = by_kind * shares
    chi_square = (np.square(counts - expected) / (expected + 1e-9)).sum(axis=(1, 2))
    freedom = np.count_nonzero(by_kind, axis=(1, 2)) * (len(shares) - 1)
    return (chi_square - freedom) / np.maximum(by_kind.sum(axis=(1, 2)), 1)
