"""The pool's surest rows, a few at a time, in the shares of the prior."""

import numpy as np

from sslcore._base.types import Floats, Indices
from sslcore.optim.balance import class_counts


def quotas(prior: Floats, n_labeled: int, n_wanted: int, n_rounds: int) -> list[Indices]:
    """How many rows each class should have gained by the end of each round.

    The training set grows by the same factor each time, so a model never meets many more guesses
    than the rows that it has learned from, and all the fits together cost a few times the last.
    """
    sizes = np.geomspace(n_labeled, n_labeled + n_wanted, n_rounds + 1)[1:] - n_labeled
    final = class_counts(prior, n_wanted)
    steps = np.ceil(np.outer(sizes / max(n_wanted, 1), final) - 1e-6).astype(np.intp)
    return [step for step in np.unique(steps, axis=0) if step.any()]


def select_confident(scores: Floats, counts: Indices, rng: np.random.Generator) -> Indices:
    """A class for so many rows of each, and -1 for the others. Ties are broken at random.

    A row's claim to a class is its lead over the best other class. Each class takes the strongest
    claims. One that several want goes to the class that it suits best, and the others choose again.
    """
    order = rng.permutation(len(scores))
    scores, chosen, counts = scores[order], np.full(len(scores), -1), counts.copy()
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    claims = np.where(scores == best[:, None], scores - second[:, None], scores - best[:, None])
    while counts.any():
        free = np.flatnonzero(chosen < 0)
        bids = np.full((len(free), len(counts)), -np.inf)
        for c in np.flatnonzero(counts):
            wanted = np.argpartition(-claims[free, c], counts[c] - 1)[: counts[c]]
            bids[wanted, c] = claims[free[wanted], c]
        is_taken = bids.max(axis=1) > -np.inf
        chosen[free[is_taken]] = winners = bids[is_taken].argmax(axis=1)
        counts -= np.bincount(winners, minlength=len(counts))
    return chosen[np.argsort(order)]
