"""The accuracy of sources that no other source bears witness to.

When such a source and the features disagree, either may be at fault: a noisy source beside sure
features gives the same votes as a perfect one beside unsure features. Left free, EM blames the
source, takes the features' clusters for the classes, and overrules right votes.

So a lone source is only blamed for mistakes that fall evenly on all the other classes, which the
features' own seldom do. The likelihood then has a long flat ridge, along which EM would crawl.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from sslcore.base.types import Floats
from sslcore.pipeline.evaluation.calibration import log_of, softmax
from sslcore.pipeline.hints.posterior import HintedRows, Stacking
from sslcore.pipeline.hints.sources import RULED_OUT, Trust, even_mistakes

HITS, MISSES = 6.0, 1.0  # The prior of a lone source's accuracy, as counts of votes.


def weigh_views(
    rows: HintedRows, trust: Trust, views: Floats, stacking: Stacking
) -> tuple[Trust, Stacking]:
    """Take EM's steps, and then fit the stacking and any lone sources' accuracies by L-BFGS."""
    trust, stacking = rows.em_steps(trust, views, stacking)
    hints, is_lone, (m, n, k) = rows.hints, trust.is_lone, views.shape
    if not is_lone.any():
        return trust, stacking
    kinds = np.repeat(is_lone, k)
    votes, weights = hints.votes[:, kinds], trust.weights[is_lone]
    others = hints.log_likelihood(trust.log_ratios * ~kinds[:, None])
    others += np.outer(~hints.has_hint, rows.abstention) + RULED_OUT * ~rows.labels.allowed
    sizes = weights * hints.counts[is_lone].sum(axis=1)

    def loss(unknowns: Floats) -> tuple[float, Floats]:
        scales, offsets, log_odds = np.split(unknowns, [m, m + k])
        expected, accuracies = softmax(Stacking(scales, offsets)(views)), expit(log_odds)
        log_tables = weights[:, None, None] * log_of(even_mistakes(accuracies, k))
        posterior = softmax(joint := log_of(expected) + others + votes @ log_tables.reshape(-1, k))
        totals = expected.sum(axis=0) + 1e-30  # A prior on these keeps a rare class from vanishing.
        log_prior = np.sum(HITS * log_of(accuracies) + MISSES * log_of(1 - accuracies))
        log_prior += np.log(totals).sum()
        errors = expected * (1 - 1 / totals + (expected @ (1 / totals))[:, None]) - posterior
        hits = weights * np.einsum("jcc->j", hints.confusions(posterior)[is_lone])
        of_odds = (sizes + HITS + MISSES) * accuracies - hits - HITS
        gradient = np.r_[np.tensordot(views, errors, 2), errors.sum(axis=0), of_odds]
        return -logsumexp(joint, axis=1).sum() - log_prior, gradient

    start = np.r_[np.zeros(m + k), np.full(len(sizes), np.log(HITS / MISSES))]
    bounds = [(0, None)] * m + [(-20, 20)] * (k + len(sizes))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    scales, offsets, log_odds = np.split(best, [m, m + k])
    prior = (softmax(Stacking(scales, offsets)(views)).sum(axis=0) + 1) / (n + k)
    table = trust.table * prior / trust.prior
    table[kinds] = even_mistakes(expit(log_odds), k).reshape(-1, k) * prior
    table /= table.sum(axis=1, keepdims=True)
    return Trust(table, prior, trust.weights, is_lone), Stacking(scales, offsets - np.log(prior))
