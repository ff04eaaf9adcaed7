"""The default classifier from encoded rows to a predictor, with the stages in their order."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Indices, Mask, Matrix, Progress, in_stages, within
from sslcore.ensemble.candidate import Candidate
from sslcore.ensemble.novelty import Novelty, novel_regions
from sslcore.ensemble.predictor import BlendedPredictor
from sslcore.ensemble.prepared import PreparedFeatures
from sslcore.ensemble.refit import Refit, extreme_rows, refit
from sslcore.ensemble.sampling import Sampling
from sslcore.ensemble.selection import Selection, select
from sslcore.ensemble.shifted_pool import adapted_to_pool
from sslcore.ensemble.task import Classification
from sslcore.ensemble.validation import MOST_PROBES
from sslcore.evaluation.label_noise import wrong_label_chances
from sslcore.evaluation.overlap import lie_apart
from sslcore.supervision.labels import Labels
from sslcore.supervision.sampling import stratified_sample

SAMPLE_ROWS = 10_000  # The candidates are cross-validated on at most this many rows.
POOL_PER_CLASS, POOL_PER_LABEL = 5, 0.25  # With fewer rows, a fold's pool would be mostly the fold.
NOTABLY_NOVEL = 0.04  # From this share of the pool, novel rows are left out of the fits.
LIKELY_WRONG, LEAST_TRUST = 0.8, 0.02  # Likely wrong labels are weighted down, as far as this.

# A pool is "mixed" with the labeled rows, or "small", or lies apart and is "shifted" or
# "unrelated".
PoolKind: TypeAlias = Literal["none", "small", "mixed", "shifted", "unrelated"]


@dataclass(frozen=True)
class EnsembleFit:
    """The predictor, its results on the training rows, and the evidence that chose it.

    `probabilities`, of shape (n_rows, n_classes), suppose that each row is of a labeled class, and
    `novelty_scores`, of shape (n_rows,), doubt that. `labels` hold the prior that was used. The
    `selection` saw the rows `sample`. `drifted` names the winners that kept their fit on those.
    """

    predictor: BlendedPredictor
    novelty: Novelty
    probabilities: Floats
    novelty_scores: Floats
    labels: Labels
    sample: Indices
    selection: Selection
    sampling: Sampling
    pool_kind: PoolKind
    drifted: list[str]


def fit_ensemble(
    data: PreparedFeatures,
    labels: Labels,
    candidates: Sequence[Candidate],
    by_class: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> EnsembleFit:
    """Set novel rows aside, cross-validate the candidates on a sample, blend them, and predict.

    `by_class` says that the labels' shares are known not to be the pool's.
    """
    with serial_blas():
        sample = stratified_sample(labels.codes, _sample_size(labels, candidates), rng)
        sample = np.union1d(sample, extreme_rows(data.X)) if len(sample) < len(data) else sample
        some, task = data.of_rows(sample), Classification.of(labels.of_rows(sample), rng)
        kind = _kind_of_pool(some, task.labels)
        regions = novel_regions(some, task) if kind in ("mixed", "unrelated") else None
        novelty = Novelty.of(some, task, regions)
        novelty = replace(novelty, rows=sample[novelty.rows])
        scores = novelty.of_training_rows(data, labels.pool)
        if kind == "mixed" and _is_notable(is_novel := scores[sample] >= 0.5, task.labels):
            sample = sample[~is_novel]
            some, task = data.of_rows(sample), Classification.of(labels.of_rows(sample), rng)

        usable = [one for one in candidates if kind == "mixed" or not one.uses_unlabeled]
        suited = [one for one in usable if one.applies(some, labels)]
        done = 1 if len(data) <= SAMPLE_ROWS else 0.4
        stage = within(progress, 0, done)
        selection, sampling = select(suited, some, task, by_class, kind != "mixed", stage)
        if len(data) > SAMPLE_ROWS and not selection.leans_on_pool:
            # On many rows, the semi-supervised candidates cost too much for a small part.
            selection = replace(selection, spares_pool=True)
        labels = replace(labels, prior=selection.task.labels.prior)
        fits = _on_all_rows(selection, sample, some, data, labels, within(progress, done, 1))

        weights = selection.weights[selection.weights > 0]
        members, logits = [fit.predictor for fit in fits], [fit.outputs for fit in fits]
        predictor = BlendedPredictor(data.pca, members, weights, selection.calibration)
        if kind == "unrelated" and (adapted := adapted_to_pool(predictor, some, task.labels)):
            kind, predictor = "shifted", adapted
            novelty = replace(Novelty.of(some, task, None), rows=novelty.rows)
            scores = novelty.of_training_rows(data, labels.pool)
        probabilities = predictor.combine(logits, data.X)

    names = [one.candidate.name for one in selection.winners]
    drifted = [name for name, fit in zip(names, fits, strict=True) if fit.has_drifted]
    evidence = labels, sample, selection, sampling, kind, drifted
    return EnsembleFit(predictor, novelty, probabilities, scores, *evidence)


def with_doubt(probabilities: Floats, novelty: Floats, prior: Floats) -> Floats:
    """Each row's probabilities, moved toward the prior as far as the row is novel."""
    return probabilities + novelty[:, None] * (prior - probabilities)


def probabilities_of(
    X: Matrix, predictor: BlendedPredictor, novelty: Novelty
) -> tuple[Floats, Floats]:
    """The probabilities and the novelty of new rows X, as `EnsembleFit` has them."""
    Z = predictor.pca(X) if predictor.pca and novelty.regions else None
    return predictor(X, Z), novelty(X, Z)


def least_pool(labels: Labels) -> int:
    """The fewest unlabeled rows that are worth learning from."""
    n_labels = int(np.sum(~labels.pool))
    return max(POOL_PER_CLASS * len(labels.classes), int(np.ceil(POOL_PER_LABEL * n_labels)))


def _sample_size(labels: Labels, candidates: Sequence[Candidate]) -> int:
    """How many rows to try the candidates on. Supervised ones need the pool only as probes."""
    if len(labels.codes) <= SAMPLE_ROWS or any(one.uses_unlabeled for one in candidates):
        return SAMPLE_ROWS
    return min(len(labels.label_weights) + MOST_PROBES, SAMPLE_ROWS)


def _kind_of_pool(data: PreparedFeatures, labels: Labels) -> PoolKind:
    """The kind of the pool. One that lies apart counts as unrelated until it proves shifted."""
    if labels.pool.sum() < least_pool(labels):
        return "small" if labels.pool.any() else "none"
    graph = data.graph
    return "unrelated" if lie_apart(graph.affinity, labels.codes, graph.index.original) else "mixed"


def _is_notable(is_novel: Mask, labels: Labels) -> bool:
    """Whether the novel rows are enough to drag the fits, and leave enough to learn from."""
    n_pool = labels.pool.sum()
    return bool(NOTABLY_NOVEL * n_pool <= is_novel.sum() <= n_pool - least_pool(labels))


def _on_all_rows(
    selection: Selection,
    sample: Indices,
    some: PreparedFeatures,
    data: PreparedFeatures,
    labels: Labels,
    progress: Progress,
) -> list[Refit]:
    """Each winner with its logits of all rows.

    A winner is fitted again if some labels look wrong, or if the rows outside the sample can help.
    """
    winners, task = selection.winners, selection.task
    chances = wrong_label_chances(selection.held_out_among_labels, task.answers, task.importance)
    if is_noisy := bool(np.any(chances > LIKELY_WRONG)):
        weights = np.ones(len(data)) if labels.weights is None else labels.weights.copy()
        weights[sample[task.folds.rows]] *= np.clip(2 * (1 - chances), LEAST_TRUST, 1)
        labels = replace(labels, weights=weights)
    elif len(sample) == len(data):
        return [Refit(one.predictor, one.outputs) for one in winners]
    has_more_labels = np.sum(~labels.pool) > np.sum(~task.labels.pool)
    wants_pool = len(data) > SAMPLE_ROWS
    fits, memos = [], defaultdict[bool, dict[Hashable, Any]](dict)
    for one, stage in zip(winners, in_stages(progress, len(winners)), strict=True):
        if has_more_labels or (wants_pool and one.candidate.uses_unlabeled):
            fits.append(refit(one, task, sample, data, labels, stage, memos[True]))
        elif is_noisy:
            rows = np.arange(len(sample))
            fit = refit(one, task, rows, some, labels.of_rows(sample), stage, memos[False])
            fits.append(
                fit if some is data else replace(fit, outputs=fit.predictor(data.X, data.Z))
            )
        else:
            fits.append(Refit.unchanged(one, data))
    return fits
