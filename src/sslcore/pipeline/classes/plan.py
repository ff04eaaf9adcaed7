"""The diagnosis of the pool, which is made once and tells the later stages what to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse as sp

from sslcore.base.supervision.annotations import Annotations
from sslcore.base.supervision.labels import Labels
from sslcore.base.supervision.sampling import stratified_sample
from sslcore.base.types import Floats, Indices, Mask, Matrix
from sslcore.pipeline.candidate import Candidate
from sslcore.pipeline.classes.novelty import Novelty, fit_novelty, novel_regions
from sslcore.pipeline.classes.trial import ClassTrial
from sslcore.pipeline.classes.warm_folds import with_warm_folds
from sslcore.pipeline.evaluation.overlap import lie_apart
from sslcore.pipeline.plan import Plan
from sslcore.pipeline.prepared import PreparedFeatures
from sslcore.pipeline.provenance import Provenance
from sslcore.pipeline.task import POOL_PER_LABEL
from sslcore.pipeline.validation import MOST_PROBES

POOL_PER_CLASS = 5
NOTABLY_NOVEL = 0.04  # From this share of the pool, novel rows are left out of the fits.

# Only a pool that is "mixed" with the labeled rows is learned from by the candidates.
PoolKind: TypeAlias = Literal["none", "small", "mixed", "apart"]


@dataclass(frozen=True)
class ClassPlan(Plan[Labels, ClassTrial]):
    """A plan with the kind of the pool, and all rows' `novelty_scores`, of shape (n_rows,).

    The candidates `on_links` are tried after the others.
    """

    on_links: list[Candidate[Any]]
    pool_kind: PoolKind
    novelty: Novelty
    novelty_scores: Floats


def plan_for(
    features: PreparedFeatures,
    annotations: Annotations,
    labels: Labels,
    candidates: Sequence[Candidate[Any]],
) -> ClassPlan:
    """Draw the sample, see how its pool lies, and set its novel rows aside."""
    rng = np.random.default_rng(features.seed)
    sample = stratified_sample(labels.codes, _sample_size(features, labels, candidates), rng)
    if len(sample) < len(features):
        sample = np.union1d(sample, _extreme_rows(features.X))
    sampled, trial = features.of_rows(sample), _trial_on(sample, features, labels, rng)

    kind = _kind_of_pool(sampled, trial.labels)
    regions = novel_regions(sampled, trial) if kind in ("mixed", "apart") else None
    novelty = fit_novelty(sampled, trial.labels.pool, regions, len(features))
    scores = novelty.of_training_rows(features, labels.pool)
    if kind == "mixed" and _is_notable(is_novel := scores[sample] >= 0.5, trial.labels):
        sample = sample[~is_novel]
        sampled, trial = features.of_rows(sample), _trial_on(sample, features, labels, rng)

    usable = [method for method in candidates if kind == "mixed" or not method.uses_unlabeled]
    return ClassPlan(
        features=features,
        labels=labels,
        sample=sample,
        sampled=sampled,
        trial=trial,
        provenance=Provenance.of(sampled, annotations),
        candidates=[
            method
            for method in usable
            if not method.reads_links and method.applies(sampled, labels)
        ],
        on_links=[method for method in candidates if method.reads_links and labels.pool.any()],
        pool_kind=kind,
        novelty=novelty,
        novelty_scores=scores,
    )


def least_pool(labels: Labels) -> int:
    """The fewest unlabeled rows that are worth learning from."""
    return max(POOL_PER_CLASS * len(labels.classes), int(np.ceil(POOL_PER_LABEL * labels.n_labels)))


def _trial_on(
    sample: Indices, features: PreparedFeatures, labels: Labels, rng: np.random.Generator
) -> ClassTrial:
    return with_warm_folds(ClassTrial.of(labels.of_rows(sample), rng), features, sample)


def _sample_size(
    features: PreparedFeatures, labels: Labels, candidates: Sequence[Candidate[Any]]
) -> int:
    """How many rows to try the candidates on. Supervised ones need the pool only as probes."""
    if not features.exceeds_sample or any(method.uses_unlabeled for method in candidates):
        return features.sample_size
    return min(labels.n_labels + max(MOST_PROBES, labels.n_labels), features.sample_size)


def _extreme_rows(X: Matrix) -> Indices:
    """The rows that hold X's minimum and maximum, so that a code such as -9999 is in the sample."""
    if not sp.issparse(X):
        return np.array([X.argmin(), X.argmax()]) // X.shape[1]
    places = [X.data.argmin(), X.data.argmax()] if X.nnz else []
    return np.searchsorted(X.indptr, places, side="right") - 1


def _kind_of_pool(features: PreparedFeatures, labels: Labels) -> PoolKind:
    if labels.pool.sum() < least_pool(labels):
        return "small" if labels.pool.any() else "none"
    graph = features.graph
    return "apart" if lie_apart(graph.affinity, labels.codes, graph.index.original) else "mixed"


def _is_notable(is_novel: Mask, labels: Labels) -> bool:
    """Whether the novel rows are enough to drag the fits, and leave enough to learn from."""
    n_pool = labels.pool.sum()
    return bool(NOTABLY_NOVEL * n_pool <= is_novel.sum() <= n_pool - least_pool(labels))
