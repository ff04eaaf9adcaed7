"""How the labeled rows were drawn from the pool, as far as the fits can show it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from sslcore._base.types import Floats
from sslcore.ensemble.task import Classification
from sslcore.evaluation.shares import SharePosterior

# This is the prior probability that the labels' shares were chosen, and that if they are all equal.
CHOSEN, CHOSEN_IF_EVEN = 0.05, 0.7
NEGLIGIBLE_SHIFT = 0.01  # An estimate that would move less of the pool leaves the labels' shares.
PICKED_LEVEL = 0.005


@dataclass(frozen=True)
class Sampling:
    """What is known of the labels as a sample of the pool.

    `prior`, of shape (n_classes,), is an estimate of the pool's shares that should replace the
    labels'. `chosen` is the prior probability that someone chose the labels' shares. `is_picked`
    says that, within their classes, the labeled rows are harder or easier than the pool's.
    """

    prior: Floats | None = None
    chosen: float = CHOSEN
    is_picked: bool = False

    @classmethod
    def of(cls, task: Classification, held_out: Floats, probes: Floats, is_chosen: bool) -> Self:
        """Judge from the probabilities of held-out rows and of probe rows, by the same fits."""
        labels = task.labels
        if not len(probes):
            return cls()
        counts = np.bincount(labels.codes[~labels.pool])
        chosen = 1.0 if is_chosen else CHOSEN_IF_EVEN if np.ptp(counts) == 0 else CHOSEN
        if labels.is_prior_given:
            return cls(None, chosen, _is_picked(task, held_out, probes, labels.prior))
        shares = posterior_shares(task, held_out, probes, chosen).mean
        is_picked = _is_picked(task, held_out, probes, shares)
        is_shifted = np.abs(shares - labels.prior).sum() / 2 > NEGLIGIBLE_SHIFT
        return cls(shares if is_shifted or is_chosen else None, chosen, is_picked)


def posterior_shares(
    task: Classification, held_out: Floats, probes: Floats, chosen: float
) -> SharePosterior:
    """The posterior of the pool's shares, from the probabilities of held-out and probe rows."""
    labels = task.labels.without_prior()
    n_probes = len(probes) // max(len(task.folds), 1)
    sizes = n_probes, labels.shares, labels.prior_belief.n_labels
    return SharePosterior.of(held_out, task.answers, probes, *sizes, chosen)


def _is_picked(task: Classification, held_out: Floats, probes: Floats, shares: Floats) -> bool:
    """Whether the held-out rows' margins rank unlike the pool's, once weighted to its shares."""
    weights = task.importance_under(shares)
    if not weights.any():
        return False
    own, pool = (np.diff(np.sort(table, axis=1)[:, -2:]).ravel() for table in (held_out, probes))
    pool = np.sort(pool.round(9))
    sides = [np.searchsorted(pool, own.round(9), side) for side in ("left", "right")]
    mean_rank = np.average(np.mean(sides, axis=0) / len(pool), weights=weights)
    variance = (1 / weights.sum() + len(task.folds) / len(pool)) / 12
    return bool(2 * ndtr(-abs(mean_rank - 0.5) / variance**0.5) < PICKED_LEVEL)
