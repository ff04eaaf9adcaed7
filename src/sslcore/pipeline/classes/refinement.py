"""The stage that fits the winners on all the labels, scores every row, and makes the model."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Progress, in_stages
from sslcore.geometry.graph.links import Links
from sslcore.methods.s3vm.decision import finite
from sslcore.pipeline.candidate import CandidateFit, FitRequest
from sslcore.pipeline.classes.model import BlendModel, ClassModel, shrink_to_prior
from sslcore.pipeline.classes.novelty import fit_novelty, with_empty_rows
from sslcore.pipeline.classes.plan import ClassPlan
from sslcore.pipeline.classes.selection import ClassChoice, ClassSelection
from sslcore.pipeline.classes.shifted_pool import adapted_to_pool
from sslcore.pipeline.classes.trial import ClassTrial
from sslcore.pipeline.evaluation.calibration import Calibration, span_of
from sslcore.pipeline.evaluation.label_noise import wrong_label_chances
from sslcore.pipeline.predictor import BlendedPredictor, CalibratedPredictor
from sslcore.pipeline.prepared import PreparedFeatures
from sslcore.pipeline.task import Refinement
from sslcore.pipeline.validation import CandidateResult, probe_rows_of, scores_of

LIKELY_WRONG, LEAST_TRUST = 0.8, 0.02  # Likely wrong labels are weighted down, as far as this.


@dataclass(frozen=True)
class ClassRefinement(Refinement[BlendModel]):
    """The model, with the probabilities `if_known` that suppose each row to be of a labeled class.

    `drifted` names the winners that kept their fit on the sample. `leader` is the fit of the
    candidate with the most weight. If links or hints have served the rows, `as_new_rows` holds
    their results without those.
    """

    if_known: Floats
    drifted: list[str] = field(default_factory=list)
    leader: CandidateFit | None = None
    as_new_rows: "ClassRefinement | None" = None

    @classmethod
    def of(cls, model: BlendModel, if_known: Floats, novelty: Floats) -> Self:
        return cls(model, shrink_to_prior(if_known, novelty, model.prior), novelty, if_known)

    @property
    def is_adapted(self) -> bool:
        """Whether a pool from another source has corrected the model."""
        return self.model.predictor.correction is not None


def refine_classes(
    plan: ClassPlan,
    choice: ClassChoice,
    costs: Floats | None,
    links: Links | None,
    progress: Progress,
) -> ClassRefinement:
    features, selection = plan.features, choice.for_training_rows
    labels = replace(plan.labels, prior=selection.trial.labels.prior)
    fits = _fit_winners(plan, choice, _with_trust(labels, plan, selection), progress)

    predictor = _blended(choice.for_new_rows, fits, features)
    novelty, scores = plan.novelty, plan.novelty_scores
    if plan.pool_kind == "apart" and (
        adapted := adapted_to_pool(predictor, plan.sampled, plan.trial.labels)
    ):
        predictor, novelty = adapted, fit_novelty(plan.sampled, plan.trial.labels.pool, None)
        scores = novelty.of_training_rows(features, labels.pool)
    scores = with_empty_rows(scores, features.empty)
    model = ClassModel(predictor, labels.classes, labels.prior, costs, novelty)

    def results(blend: BlendedPredictor, of: ClassSelection, scores: Floats) -> ClassRefinement:
        logits = [fits[result.candidate.name].logits for result, _ in of.winners]
        return ClassRefinement.of(model, finite(blend.combine(logits, features.X)), scores)

    refinement = results(predictor, choice.for_new_rows, scores)
    if links and plan.on_links:  # Links can place a row whose columns say nothing.
        scores = scores * (1 - links.is_linked * selection.weight_of_links)
        linked = results(_blended(selection, fits, features), selection, scores)
        refinement = replace(linked, as_new_rows=refinement)
    leader, _ = max(selection.winners, key=lambda winner: winner[1])
    drifted = [name for name, fit in fits.items() if fit.has_drifted]
    return replace(refinement, drifted=drifted, leader=fits[leader.candidate.name].fit)


@dataclass(frozen=True)
class FinalFit:
    """A winner's last fit, and its `logits` of all rows, of shape (n_rows, n_classes)."""

    fit: CandidateFit
    calibration: Calibration
    logits: Floats
    has_drifted: bool = False

    @property
    def predictor(self) -> CalibratedPredictor:
        return CalibratedPredictor(self.fit.predictor, self.fit.reads_projection, self.calibration)


@dataclass(frozen=True)
class TrainingSet:
    """Rows to learn from, with the work that the fits on them share."""

    features: PreparedFeatures
    labels: Labels
    memo: dict[Hashable, Any] = field(default_factory=dict)

    def fit(self, result: CandidateResult, prepared: Any, progress: Progress) -> CandidateFit:
        labels = replace(self.labels, prior=result.labels.prior)
        request = FitRequest(self.features, labels, prepared, progress, self.memo)
        return result.candidate.fit(request)


def _fit_winners(
    plan: ClassPlan, choice: ClassChoice, labels: Labels, progress: Progress
) -> dict[str, FinalFit]:
    """Fit each winner of either selection, on all rows if it gains from more than the sample.

    A method that gets worse on the full data is replaced by its fit on the sample. More rows can
    break an assumption that the sample kept: a graph falls apart along one-hot columns, once each
    combination of their values has enough rows.
    """
    features, trial = plan.features, choice.for_training_rows.trial
    pairs = choice.for_new_rows.winners + choice.for_training_rows.winners
    winners = {result.candidate.name: result for result, _ in pairs}
    on_sample = TrainingSet(plan.sampled, labels.of_rows(plan.sample))
    on_all = TrainingSet(features, labels)
    has_more_labels = labels.n_labels > trial.labels.n_labels
    has_more_pool = features.exceeds_sample and not plan.on_links
    probe_rows, fits = plan.sample[probe_rows_of(plan.sampled, trial)], {}

    for result, stage in zip(winners.values(), in_stages(progress, len(winners)), strict=True):
        method = result.candidate
        grows = has_more_labels or method.reads_links or (has_more_pool and method.uses_unlabeled)
        if grows:
            fit = on_all.fit(result, method.prepare_more(result.prepared, features, labels), stage)
            scores = trial.outputs(scores_of(fit, features))
            calibration = _rescaled(result, scores[probe_rows])
            probes = calibration(scores[probe_rows])
            if method.reads_links or not _has_drifted(result, trial, probes):
                fits[method.name] = FinalFit(fit, calibration, calibration(scores))
                continue
        fit = on_sample.fit(result, result.prepared, stage)
        scores = scores_of(fit if plan.sampled is features else fit.on_new_rows(), features)
        logits = result.calibration(trial.outputs(scores))
        fits[method.name] = FinalFit(fit, result.calibration, logits, has_drifted=grows)
    return fits


def _blended(
    selection: ClassSelection, fits: dict[str, FinalFit], features: PreparedFeatures
) -> BlendedPredictor:
    members = [fits[result.candidate.name].predictor for result, _ in selection.winners]
    weights = selection.weights[selection.weights > 0]
    return BlendedPredictor(features.pca, members, weights, selection.calibration)


def _with_trust(labels: Labels, plan: ClassPlan, selection: ClassSelection) -> Labels:
    """The labels, with less weight on those that look wrong if any clearly does."""
    trial = selection.trial
    chances = wrong_label_chances(selection.held_out_among_labels, trial.answers, trial.importance)
    if not np.any(chances > LIKELY_WRONG):
        return labels
    weights = np.ones(len(labels.codes)) if labels.weights is None else labels.weights.copy()
    weights[plan.tested] *= np.clip(2 * (1 - chances), LEAST_TRUST, 1)
    return replace(labels, weights=weights)


def _rescaled(result: CandidateResult, probes: Floats) -> Calibration:
    """The calibration of a fit on more rows, from its scores of the probes, (n_probes, n_classes).

    A larger pool changes the scale of the scores, so the logits are given the folds' span.
    """
    known = result.calibration
    if not (result.candidate.uses_unlabeled and len(probes)):
        return known
    return replace(known, factor=span_of(result.probes - known.offsets) / span_of(probes))


def _has_drifted(result: CandidateResult, trial: ClassTrial, probes: Floats) -> bool:
    """Whether new logits of the probes change more classes than the folds can have had wrong."""
    if (error := trial.error(result.held_out)) is None or not len(probes):
        return False
    n = len(trial.answers)
    most_wrong = (n * error + 2 + 2 * (n * error + 1) ** 0.5) / n  # Poisson's bound at 2 σ
    before = trial.link(result.probes).reshape(-1, *probes.shape).mean(axis=0)
    return bool(np.mean(probes.argmax(axis=1) != before.argmax(axis=1)) > most_wrong)
