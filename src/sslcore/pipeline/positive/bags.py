"""The training sets: the known positives, each time against another small part of the pool.

The pool stands in for the negatives (Mordelet and Vert 2014), so a model scores the hidden
positives in its own part too low. Here the parts do not overlap. Each row of the pool then loses
the same small share of its votes, and the mean of all the models ranks the pool as it does new
rows. Bags that were drawn at random would hold some rows more often than others.
"""

from dataclasses import dataclass

import numpy as np

from sslcore.base.types import Floats, Indices

N_FOLDS, BAGS_PER_FOLD = 6, 5
MOST_POSITIVES, MOST_NEGATIVES = 200, 200  # They bound a bag, and so the model's size.
FEWEST_NEGATIVES = 8  # In a pool too small for that, the parts do overlap.


@dataclass(frozen=True)
class Bag:
    """The positions of one model's positive rows, and of the rows that it takes as negative."""

    positives: Indices
    negatives: Indices
    label_weights: Floats  # of the positives

    @property
    def rows(self) -> Indices:
        return np.append(self.positives, self.negatives)

    @property
    def codes(self) -> Indices:
        """The class of each of `rows`: 1 for a positive, and 0 for a negative."""
        return np.repeat([1, 0], [len(self.positives), len(self.negatives)])

    @property
    def targets(self) -> Floats:
        """The codes as a regression's targets, of shape (n_rows, 1)."""
        return self.codes[:, None].astype(np.float64)

    @property
    def weights(self) -> Floats:
        """Weights of `rows` with a mean of 1, under which the two sides count alike."""
        given = np.append(self.label_weights, np.ones(len(self.negatives)))
        return len(given) / 2 * given / np.bincount(self.codes, given)[self.codes]


@dataclass(frozen=True)
class BagFold:
    """Some bags, and the positions of the known positives that none of them holds."""

    bags: list[Bag]
    held_out: Indices

    @property
    def rows(self) -> Indices:
        """The sorted positions of the rows that are in some bag."""
        return np.unique(np.concatenate([bag.rows for bag in self.bags]))

    @property
    def local_bags(self) -> list[Bag]:
        """The bags, with their positions among `rows`."""
        find = self.rows.searchsorted
        return [Bag(find(b.positives), find(b.negatives), b.label_weights) for b in self.bags]


def deal_bags(weights: Floats, rng: np.random.Generator) -> list[BagFold]:
    """Deal the rows into folds of bags. `weights` (n_rows,) are over 0 in two or more positives."""
    is_known = weights > 0
    positives, pool = (rng.permutation(np.flatnonzero(side)) for side in (is_known, ~is_known))
    n_bags = N_FOLDS * BAGS_PER_FOLD
    size = min(max(-(-len(pool) // n_bags), FEWEST_NEGATIVES), MOST_NEGATIVES, len(pool))
    parts = np.resize(pool, (N_FOLDS, BAGS_PER_FOLD, size))
    folds, period = [], min(N_FOLDS, len(positives))
    for number, fold_parts in enumerate(parts):
        is_held_out = np.arange(len(positives)) % period == number % period
        kept = positives[~is_held_out]
        drawn = [(rng.permutation(kept)[:MOST_POSITIVES], part) for part in fold_parts]
        bags = [Bag(rows, part, weights[rows]) for rows, part in drawn]
        folds.append(BagFold(bags, positives[is_held_out]))
    return folds
