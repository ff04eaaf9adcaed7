"""How the labeled rows were drawn from the pool, as far as the fits can show it.

Labels may be a random sample. They may be chosen by class, such as ten of each: a class's rows are
then still typical of it, and only the shares differ. Or they may be chosen by how the rows look,
as `suggest` does: each row's probabilities then hold as they are, and the pool's shares follow
from them.

A probe is a row of the pool that every fold's fit scores, so that it can be compared with the
held-out labels.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr
from scipy.stats import chi2_contingency

from sslcore.base.types import Floats, Indices
from sslcore.pipeline.classes.plan import ClassPlan
from sslcore.pipeline.classes.trial import ClassTrial
from sslcore.pipeline.evaluation.shares import SharePosterior, audited_mean, em_shares
from sslcore.pipeline.provenance import rank_score

# The prior probabilities that labels were chosen by class: if their counts differ, and if
# every class has the same count.
P_BY_CLASS, P_BY_CLASS_IF_EVEN = 0.03, 0.7
EVEN_ENOUGH = 4  # The first holds while the mean count is at most this many times the least.
NEGLIGIBLE_SHIFT = 0.01  # An estimate that would move less of the pool leaves the labels' shares.
MARGIN_LEVEL = 0.002  # The rate at which random labels seem too hard, or too easy.
SURE_MARGIN = 0.95  # Rows beyond this are all as easy as each other.
TESTED = 0.85  # Classes with held-out labels must have this share of the labels and of the pool.


@dataclass(frozen=True)
class Sampling:
    """What is known of the labels as a sample of the pool.

    `trial` knows its judges, and has the best estimate of the pool's shares for its prior.
    `p_by_class` is the prior probability that the labels were chosen by class. `objection` is the
    code of the reason, if any, why the labels outside the audit do not judge.
    """

    trial: ClassTrial
    p_by_class: float = P_BY_CLASS
    objection: str | None = None


def judge_sampling(plan: ClassPlan, held_out: Floats, probes: Floats, by_class: bool) -> Sampling:
    """Judge from probabilities of shape (n_held_out, n_classes) and (n_folds · n_probes, ...).

    `by_class` says that the user knows the labels' shares not to be the pool's.
    """
    trial, labels, has_audit = plan.trial, plan.trial.labels, plan.provenance.audit.any()
    if not len(probes):
        return Sampling(trial)
    p_by_class = 1.0 if by_class else _p_by_class(np.bincount(labels.codes[~labels.pool]))
    if plan.provenance.expects_picks and not by_class:
        p_by_class = 0.0  # The other labels judge only if they are in the audit's shares.
    shares = labels.prior
    if not labels.is_prior_given:
        # The posterior is safe, but shrinks a strong skew. EM does not, but can run wild.
        posterior = posterior_shares(trial, held_out, probes, p_by_class)
        if p_by_class <= P_BY_CLASS and posterior.p_by_class < 0.5:
            # Under a weak classifier, a slight doubt of random labels would move the shares far.
            posterior = posterior_shares(trial, held_out, probes, 0.0)
        likeliest = em_shares(probes, labels.prior, labels.prior_belief.n_labels)
        shares = posterior.mean + posterior.p_by_class / 2 * (likeliest - posterior.mean)

    objection = _objection(plan, held_out, probes, shares)
    judges = plan.provenance.judges(others_are_random=objection is None)
    if not np.array_equal(judges, ~labels.pool):
        is_covariate_shift = has_audit or (
            p_by_class <= P_BY_CLASS and objection in (None, "labels_picked")
        )
        trial = replace(trial, judges=judges, is_covariate_shift=bool(is_covariate_shift))
    if labels.is_prior_given:
        return Sampling(trial, p_by_class, objection)

    if trial.is_covariate_shift:
        shares = audited_shares(trial, held_out, probes.mean(axis=0))
    elif not by_class:
        is_shifted = np.abs(shares - labels.prior).sum() / 2 > NEGLIGIBLE_SHIFT
        # The outputs of a pool that is small, or lies apart, do not tell its shares.
        shares = shares if is_shifted and plan.pool_kind == "mixed" else labels.prior
    return Sampling(replace(trial, labels=replace(labels, prior=shares)), p_by_class, objection)


def audited_shares(trial: ClassTrial, held_out: Floats, pool_mean: Floats) -> Floats:
    """The pool's mean probabilities (n_classes,), corrected by the judges."""
    shares = audited_mean(pool_mean, trial.truth - held_out, trial.judging[:, None]) + 1e-9
    return shares / shares.sum()


def _p_by_class(counts: Indices) -> float:
    """Someone who chooses by class seldom leaves one class far behind the others."""
    if np.ptp(counts) == 0:
        return P_BY_CLASS_IF_EVEN
    return P_BY_CLASS * float(min(EVEN_ENOUGH * counts.min() / counts.mean(), 1)) ** 3


def _objection(plan: ClassPlan, held_out: Floats, probes: Floats, shares: Floats) -> str | None:
    """Find why the labels outside the audit do not stand for a pool with these class `shares`."""
    trial, provenance, codes = plan.trial, plan.provenance, plan.trial.labels.codes
    if not (others := provenance.others).any():
        return None
    if plan.pool_kind == "apart":
        return "labels_apart"
    # Classes differ in how they look and how hard they are, so the rows are weighted to the shares.
    counts = np.bincount(codes[others], minlength=len(shares))
    weights = np.where(others, (shares / np.maximum(counts, 1))[codes] + 1e-12, 0)
    hardness = _hardness(held_out, probes, weights[trial.folds.rows])
    level = max(provenance.level, MARGIN_LEVEL)
    if ndtr(hardness) < MARGIN_LEVEL:
        return "labels_easy"
    looks_random = provenance.others_look_random()
    if not (looks_random or provenance.expects_picks):  # Uneven weights blunt the tests.
        looks_random = provenance.others_look_random(weights)
    if ndtr(-hardness) < level or not looks_random:
        return "labels_picked"
    table = np.array([counts, np.bincount(codes[provenance.audit], minlength=len(counts))])
    if provenance.expects_picks and chi2_contingency(table[:, table.any(axis=0)]).pvalue < level:
        return "labels_picked"
    is_tested = np.isin(np.arange(len(shares)), trial.answers)
    tested = min(counts[is_tested].sum() / counts.sum(), probes.mean(axis=0)[is_tested].sum())
    return "classes_untested" if tested < TESTED else None


def posterior_shares(
    trial: ClassTrial, held_out: Floats, probes: Floats, p_by_class: float
) -> SharePosterior:
    """The posterior of the pool's shares, from the probabilities of held-out and probe rows."""
    labels = trial.labels.without_prior()
    sizes = len(probes) // max(len(trial.folds), 1), labels.shares, labels.prior_belief.n_labels
    guess = trial.labels.prior if trial.labels.is_prior_given else None
    return SharePosterior.of(held_out, trial.answers, probes, *sizes, p_by_class, guess)


def _hardness(held_out: Floats, probes: Floats, weights: Floats) -> float:
    """How much smaller the weighted held-out margins are than the pool's, in standard errors."""
    if not (is_counted := weights > 0).any():
        return 0.0
    labeled, pool = (
        np.diff(np.sort(table, axis=1)[:, -2:]).ravel().round(9).clip(max=SURE_MARGIN)
        for table in (held_out, probes)
    )
    return -rank_score(labeled[is_counted], pool, weights[is_counted])
