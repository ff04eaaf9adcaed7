"""The steps of EM: the rows' classes, the sources' tables, and the stacking of the views."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sslcore.base.blocks import row_maxima
from sslcore.base.caching import cached_property
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats
from sslcore.methods.mixture.class_means import balanced_softmax
from sslcore.pipeline.evaluation.calibration import log_of, softmax
from sslcore.pipeline.hints.sources import ENOUGH_LABELS, RowHints, Trust

# A true label tells this many times more of a source than a guessed class does, or more: once there
# are enough, together they weigh this share of all the rows.
LABEL_WEIGHT, LABEL_SHARE = 5.0, 0.5
REACH = 1.5  # A step moves a typical row's logits by no more.
N_STEPS, N_SCALINGS = 4, 3


@dataclass(frozen=True)
class Stacking:
    """The map from views (n_views, n_rows, n_classes) to the logits Σ scale · view + offsets."""

    scales: Floats
    offsets: Floats

    def __call__(self, views: Floats) -> Floats:
        return np.tensordot(self.scales, views, 1) + self.offsets

    def with_one_more(self) -> Self:
        return replace(self, scales=np.append(self.scales, 0))


@dataclass(frozen=True)
class HintedRows:
    """Some rows' hints and labels. `abstention` (n_classes,) is the log-likelihood of no hint."""

    hints: RowHints
    labels: Labels
    abstention: Floats

    def posterior(self, trust: Trust, logits: Floats) -> Floats:
        """The class probabilities, (n_rows, n_classes), given the features' `logits`."""
        logits = logits + log_of(trust.prior) + self.hints.log_likelihood(trust.log_ratios)
        posterior = softmax(logits + np.outer(~self.hints.has_hint, self.abstention))
        posterior[~self.labels.pool] = self.labels.matrix
        return posterior

    def targets(self, trust: Trust, logits: Floats) -> Floats:
        """The posterior to learn from. Without votes, a class could swallow its whole set."""
        posterior, pool = self.posterior(trust, logits), self.labels.pool
        if not self.hints.votes.nnz:
            offsets = balanced_softmax(log_of(posterior), pool, self.spread_shares, 2)[1]
            posterior = self.posterior(trust, logits + offsets)
        return posterior

    @cached_property
    def spread_shares(self) -> Floats:
        """The classes' shares of the labels, and of the sets if each is split evenly."""
        members = self.hints.members / self.hints.members.sum(axis=1, keepdims=True)
        counts = self.hints.sets.sum(axis=0) @ members + self.labels.matrix.sum(axis=0) + 1
        return counts / counts.sum()

    def updated_trust(self, trust: Trust, logits: Floats) -> Trust:
        weights = np.ones(len(logits))
        # The features confirm any source that they can copy, so the labels must have their say.
        factor = LABEL_SHARE * len(logits) / max(self.labels.n_labels, ENOUGH_LABELS)
        weights[~self.labels.pool] = max(factor, LABEL_WEIGHT) * self.labels.label_weights
        masses = weights[:, None] * self.posterior(trust, logits)
        return trust.updated(self.hints, masses, self.labels.pool)

    def em_steps(self, trust: Trust, views: Floats, stacking: Stacking) -> tuple[Trust, Stacking]:
        """Raise the likelihood of the hints, by a better stacking of the `views` and then trust.

        The stacking takes the steps of a logistic regression on the posterior: Newton's in the
        scales, which stay positive, and then iterative scaling in the offsets.
        """
        m = len(views)
        for _ in range(N_STEPS):
            logits = stacking(views)
            posterior = self.posterior(trust, logits)
            expected = softmax(logits + log_of(trust.prior))
            deviations = views - np.einsum("jic,ic->ji", views, expected)[:, :, None]
            slopes = np.tensordot(deviations, posterior, 2)
            curvature = (deviations * expected).reshape(m, -1) @ deviations.reshape(m, -1).T
            curvature += np.diag(1e-3 * curvature.diagonal() + 1e-9)
            free, steps = np.flatnonzero((stacking.scales > 0) | (slopes > 0)), np.zeros(m)
            steps[free] = np.linalg.solve(curvature[np.ix_(free, free)], slopes[free])
            # Among many classes the curvature grows fast, so a full step would overshoot.
            steps /= max(row_maxima(np.abs(np.tensordot(steps, deviations, 1))).mean() / REACH, 1)
            stacking = replace(stacking, scales=np.maximum(stacking.scales + steps, 0))
            for _ in range(N_SCALINGS):
                sizes = softmax(stacking(views) + log_of(trust.prior)).sum(axis=0)
                moves = np.log((posterior.sum(axis=0) + 1) / (sizes + 1))
                stacking = replace(stacking, offsets=stacking.offsets + moves)
        return self.updated_trust(trust, stacking(views)), stacking
