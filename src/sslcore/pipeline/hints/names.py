"""The classes' names as evidence: a row is likely of the class whose name it is nearest to.

Where the names fit the pool's clusters, soft k-means moves from the names to those clusters, and
the names stay as a prior (compare Zanella and others 2024). Where they do not, that is ruinous. It
shows with no label: neighbours then disagree on their nearest name.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore.base.blocks import row_maxima, unit_rows
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Matrix
from sslcore.methods.mixture.class_means import balanced_softmax
from sslcore.methods.predictors.composed import Composed, Sum
from sslcore.methods.predictors.linear import Linear
from sslcore.methods.predictors.neighbors import NeighborVote
from sslcore.pipeline.candidate import CandidateFit
from sslcore.pipeline.candidates.class_means import shrunk_precision
from sslcore.pipeline.evaluation.calibration import softmax
from sslcore.pipeline.prepared import PreparedFeatures

FITTING = 0.48  # The names fit the clusters if neighbours agree on them with this kappa.
N_STEPS, NAME_WEIGHT, MEAN_WEIGHT = 5, 1.5, 3.0
BALANCE = 0.75  # The classes' sizes are moved this far toward equal ones.
LABEL_SHARE = 0.06  # A label weighs as much as this share of an average class's rows.


@dataclass(frozen=True)
class NamedClasses:
    """The rows `data`, and the names' `vectors` (n_classes, n_features) in the same features."""

    data: PreparedFeatures
    vectors: NDArray[Any]
    fit_the_pool: bool

    @classmethod
    def of(cls, data: PreparedFeatures, names: Matrix) -> Self:
        vectors = unit_rows(names.toarray() if sp.issparse(names) else names)
        similarities = data.X @ vectors.T
        nearest = np.eye(len(vectors))[similarities.argmax(axis=1)]
        nearest *= similarities.any(axis=1)[:, None]
        if (n := nearest.sum()) < 2 * len(vectors):
            return cls(data, vectors, False)
        around = data.averaging @ nearest
        agreement = np.sum(nearest * around) / max(nearest.sum(axis=1) @ around.sum(axis=1), 1e-9)
        chance = np.square(nearest.sum(axis=0) / n).sum()
        return cls(data, vectors, bool(agreement - chance > FITTING * (1 - chance)))

    def fit(self, labels: Labels, log_likelihood: Floats) -> CandidateFit:
        """The rows' logits. `log_likelihood` (n_rows, n_classes) is that of their own hints."""
        if self.fit_the_pool and labels.pool.any():
            return self._clustered(labels, log_likelihood)
        X, known = self.data.X, ~labels.pool
        # A name counts as one more label of its class.
        directions = unit_rows(self.vectors + (X[known].T @ labels.matrix).T)
        gain = (NAME_WEIGHT + MEAN_WEIGHT) * _unit(scores := X @ directions.T) / 2
        linear = Linear(gain * directions.astype(np.float64), np.zeros(len(directions)))
        return CandidateFit(linear, scores=gain * scores.astype(np.float64))

    def _clustered(self, labels: Labels, log_likelihood: Floats) -> CandidateFit:
        data, pool, k = self.data, labels.pool, len(self.vectors)
        mean, precision = data.moments.full_mean, data.shared(shrunk_precision)
        prior, balance = (labels.prior, 1.0) if labels.is_prior_given else (np.ones(k) / k, BALANCE)

        def scaled(directions: Floats) -> tuple[Floats, Floats]:
            """The directions and the rows' scores along them, in units of a typical lead."""
            scores = data.X @ directions.T.astype(data.X.dtype) - directions @ mean
            gain = _unit(scores + data.averaging @ scores)
            return gain * directions, gain * scores

        named, by_name = scaled(unit_rows(self.vectors - self.vectors.mean(axis=0)))
        coef, scores = named, by_name
        for step in range(N_STEPS + 1):
            direct = NAME_WEIGHT * by_name + MEAN_WEIGHT * scores
            logits = direct + (linked := data.averaging @ direct)
            logits += (offsets := balance * balanced_softmax(logits, pool, prior, 3)[1])
            if step == N_STEPS:
                break
            masses = softmax(logits + log_likelihood)
            masses[~pool] = labels.matrix * max(LABEL_SHARE * len(pool) / k, 1)
            sums = (data.X.T @ masses.astype(data.X.dtype)).T - np.outer(masses.sum(axis=0), mean)
            directions = sums if precision is None else sums @ precision
            lengths = np.sqrt(np.einsum("cd,cd->c", sums, directions))[:, None]
            coef, scores = scaled(directions / (lengths + 1e-30))
        coef, graph = NAME_WEIGHT * named + MEAN_WEIGHT * coef, data.graph
        vote = NeighborVote(graph.index, graph.radii, graph.n_neighbors, linked)
        predictor = Sum([Linear(coef, offsets - coef @ mean), Composed(data.pca, vote)])
        return CandidateFit(predictor, scores=logits, n_iter=N_STEPS)


def _unit(scores: NDArray[Any]) -> float:
    """The factor that gives a typical row's best class the lead that so many classes call for."""
    leads = row_maxima(scores) - scores.mean(axis=1)
    typical = float(np.median(leads[leads > 0])) if leads.any() else np.inf
    return float(1 + np.log(scores.shape[1])) / 2 / typical
