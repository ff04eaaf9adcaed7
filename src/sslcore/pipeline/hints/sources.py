"""What votes and sets say of a row's class, and how far each source of votes can be trusted.

A hint is a likelihood over the classes. A set rules the other classes out. A vote v of a source
multiplies the odds of the class c by P(c | the source voted v) / P(c). That table has a row for
each source and vote, so it also suits a rule that only ever votes for one class. A gap says
nothing, and so all the work is linear in the votes that exist.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Floats, Indices, Mask, Matrix
from sslcore.pipeline.evaluation.calibration import log_of

RULED_OUT = -1e4  # The log-likelihood of a class outside a row's set.
# A source starts with this accuracy, which is worth a few votes. Its lift then stands in for
# that of each of its kinds of vote, with the worth of many.
USUAL_ACCURACY, USUAL_WORTH, SOURCE_WORTH = 0.8, 4.0, 50.0
LEAST_LEAD, BEST_ACCURACY = 0.1, 0.99  # It starts so much better than chance, and at most here.
NOISE_SHARE = 1 / 3  # At first, at most so many of the votes for the rarer classes are noise.
LONE = 0.5  # A lone source's votes have fewer witnesses than this, on average.
ENOUGH_LABELS = 50  # So many tell how far a source can be trusted.
COPY_POWER = 8  # Two sources share their weight by their overlap to this power.


@dataclass(frozen=True)
class RowHints:
    """The `votes` (n_rows, n_sources · n_classes) and `sets` (n_rows, n_sets), as indicators.

    `members` (n_sets, n_classes) are the sets' classes.
    """

    votes: Matrix
    sets: Matrix
    members: Mask

    @classmethod
    def of(cls, annotations: Annotations, positions: Indices, n_sources: int) -> Self:
        """The hints about the rows at these ascending positions."""
        hints, (n_values, k) = annotations.among(positions).hints, annotations.values.shape
        rows, is_vote = positions.searchsorted(hints.rows), hints.sources > 0
        columns = np.where(is_vote, (hints.sources - 1) * k + hints.codes, hints.codes)

        def indicators(is_kept: Mask, width: int) -> Matrix:
            cells = np.ones(is_kept.sum()), (rows[is_kept], columns[is_kept])
            return sp.csr_array(cells, (len(positions), width))

        members = annotations.values > 0
        return cls(indicators(is_vote, n_sources * k), indicators(~is_vote, n_values), members)

    def __getitem__(self, rows: Indices) -> Self:
        return replace(self, votes=self.votes[rows], sets=self.sets[rows])

    @property
    def has_hint(self) -> Mask:
        return np.diff(self.votes.indptr) + np.diff(self.sets.indptr) > 0

    @property
    def n_classes(self) -> int:
        return int(self.members.shape[1])

    @property
    def counts(self) -> Floats:
        """Each source's number of votes for each class, of shape (n_sources, n_classes)."""
        return self.votes.sum(axis=0).reshape(-1, self.n_classes)

    def confusions(self, masses: Floats) -> Floats:
        """Sum the rows' class `masses` (n_rows, n_classes) by source, vote and class."""
        return (self.votes.T @ masses).reshape(-1, self.n_classes, self.n_classes)

    def witnesses(self, weights: Floats) -> Floats:
        """The mean weight of the other votes on a row that a source voted on, (n_sources,)."""
        by_kind = self.votes.T @ (self.votes @ np.repeat(weights, self.n_classes))
        totals = by_kind.reshape(-1, self.n_classes).sum(axis=1)
        return np.maximum(totals / np.maximum(self.counts.sum(axis=1), 1) - 1, 0)

    def log_likelihood(self, log_ratios: Floats) -> Floats:
        """Each row's, (n_rows, n_classes), from that of each kind of vote."""
        return self.votes @ log_ratios + self.sets @ (RULED_OUT * ~self.members)

    def independence(self) -> Floats:
        """Each source's weight, (n_sources,), which is 1 / m for each of m copies.

        The overlap of two sources is the share of their votes that they have in common (Jaccard).
        """
        (n_rows, width), k, votes = self.votes.shape, self.n_classes, self.votes.tocoo()
        cells = votes.data, (votes.row.astype(np.int64) * k + votes.col % k, votes.col // k)
        by_source = sp.csc_array(cells, (n_rows * k, width // k))
        common = (by_source.T @ by_source).tocoo()
        sizes = common.diagonal()
        overlaps = common.data / (sizes[common.row] + sizes[common.col] - common.data)
        return 1 / np.maximum(np.bincount(common.row, overlaps**COPY_POWER, len(sizes)), 1)


@dataclass(frozen=True)
class Trust:
    """P(class | source, vote) as a `table` (n_sources · n_classes, n_classes), and P(class).

    `weights` (n_sources,) keep copies of a source from counting twice. `is_lone`, of the same
    shape, marks those that choose among classes with few votes or labels to check them.
    """

    table: Floats
    prior: Floats
    weights: Floats
    is_lone: Mask

    @classmethod
    def at_first(cls, hints: RowHints, n_labels: int) -> Self:
        """Start from equal classes, and the usual accuracy unless the counts deny it.

        Votes that are nearly all for one class cannot be wrong at random a fifth of the time. And a
        rule that fires on more rows than its class has must often err: were it believed, the
        features would copy it and overrule the narrow rules.
        """
        n_rows, k, by_kind = hints.votes.shape[0], hints.n_classes, hints.counts
        minority = 1 - by_kind.sum(axis=0).max() / max(by_kind.sum(), 1)
        usual = np.clip(1 - NOISE_SHARE * minority, USUAL_ACCURACY, BEST_ACCURACY)
        most = np.count_nonzero(by_kind, axis=1) * n_rows / k / np.maximum(by_kind.sum(axis=1), 1)
        accuracies, prior = np.clip(most, 1 / k + LEAST_LEAD, usual), np.full(k, 1 / k)
        lifts = (k - 1) * accuracies / (1 - accuracies)
        weights, names_several = hints.independence(), np.count_nonzero(by_kind, axis=1) > 1
        is_lone = names_several & (hints.witnesses(weights) < LONE) & (n_labels < ENOUGH_LABELS)
        return cls(_one_coin(lifts, prior), prior, weights, is_lone)

    @property
    def log_ratios(self) -> Floats:
        weights = np.repeat(self.weights, len(self.prior))[:, None]
        return weights * (log_of(self.table) - log_of(self.prior))

    def updated(self, hints: RowHints, masses: Floats, pool: Mask) -> Self:
        """EM's M step, from the rows' weighted class probabilities, (n_rows, n_classes).

        Only labels can show that a lone source favours some mistakes over others.
        """
        k = len(self.prior)
        prior = (masses.sum(axis=0) + 1) / (masses.sum() + k)
        guessed = hints.confusions(masses * pool[:, None])
        lone = guessed[self.is_lone]
        accuracies = np.einsum("jcc->j", lone) / (lone.sum(axis=(1, 2)) + 1e-9)
        guessed[self.is_lone] = even_mistakes(accuracies, k) * lone.sum(axis=1, keepdims=True)
        counts = guessed + hints.confusions(masses * ~pool[:, None])
        counts = counts.reshape(-1, k) + SOURCE_WORTH * _one_coin(_lifts(counts, prior), prior)
        return replace(self, table=counts / counts.sum(axis=1, keepdims=True), prior=prior)


def even_mistakes(accuracies: Floats, k: int) -> Floats:
    """P(vote | class), (n_sources, k, k), of sources whose mistakes are all as likely."""
    accuracies = accuracies[:, None, None]
    return np.where(np.eye(k), accuracies, (1 - accuracies) / (k - 1))


def _lifts(counts: Floats, prior: Floats) -> Floats:
    """The factor by which each source's vote raises its class's odds (Mantel and Haenszel).

    `counts` are by source, vote and class. Unlike an accuracy, a lift suits rare and common classes
    alike: a source that errs at one rate is less often right when it votes for a rare one.
    """
    hits, totals = np.einsum("jcc->jc", counts), counts.sum(axis=2) + 1e-9
    usual = USUAL_WORTH * totals / totals.sum(axis=1, keepdims=True)
    misses = totals - hits + usual * (1 - USUAL_ACCURACY)
    return (hits + usual * USUAL_ACCURACY) @ (1 - prior) / (misses @ prior)


def _one_coin(lifts: Floats, prior: Floats) -> Floats:
    """The table of sources that each have one lift, and whose mistakes follow the prior."""
    odds = prior * np.where(np.eye(len(prior)), lifts[:, None, None], 1)
    return (odds / odds.sum(axis=2, keepdims=True)).reshape(-1, len(prior))
