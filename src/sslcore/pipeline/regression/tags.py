"""The default for tags: least squares on their indicators, then probabilities and thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from sslcore.base.schema import array, floats, shares, stored
from sslcore.base.supervision.correlation import expected_from_others
from sslcore.base.types import Floats, Indices, Mask, Matrix, Progress
from sslcore.methods.logistic.multinomial import softmax_regression
from sslcore.methods.predictors import Predictor
from sslcore.methods.s3vm.decision import finite
from sslcore.pipeline.assessment import Assessment
from sslcore.pipeline.candidate import Candidate
from sslcore.pipeline.candidates.kernel_ridge import KernelRidge, WeightedKernelRidge
from sslcore.pipeline.candidates.trees import ExtraTrees, RandomForest
from sslcore.pipeline.evaluation.interval import Interval
from sslcore.pipeline.evaluation.label_noise import CLEARLY_SUSPECT
from sslcore.pipeline.evaluation.shares import audited_mean
from sslcore.pipeline.model import Claim, Model
from sslcore.pipeline.prepared import PreparedFeatures
from sslcore.pipeline.regression.on_graph import Harmonic, LaplacianRidge
from sslcore.pipeline.regression.supervised import Ridge
from sslcore.pipeline.regression.task import (
    LeastSquares,
    RegressionPlan,
    RegressionSelection,
    assessment_of,
    fit_winners,
    outputs_of,
    unseen_outputs,
)
from sslcore.pipeline.regression.trial import RegressionTrial
from sslcore.pipeline.task import Refinement

CANDIDATES = (
    *(ExtraTrees(), RandomForest(), KernelRidge(), WeightedKernelRidge(), Ridge()),
    *(LaplacianRidge(), Harmonic()),
)
SOFTNESS = 0.03  # A score's log-odds are taken as if it were this far from 0 and 1.
LEAST_CELLS, MOST_CELLS, C = 5, 200_000, 1.0
CALIBRATING = 25  # From so many judges on, they alone calibrate.
RARE_QUOTA = 0.3  # A tag goes to at least this share of the rows that are expected to have it.
SURE = 1e-6  # No probability is nearer than this to 0 or 1.


@stored(rule=lambda _, sizes: sizes.meet("terms", 4))
@dataclass(frozen=True)
class TagCalibration:
    """The map from scores to probabilities, by a logistic regression that all the tags share.

    It reads a cell's score, that score's log-odds, and the log-odds of the tag's frequency among
    the `shares`, of shape (n_tags,). `coef` has the shape (4,), with the intercept last.
    """

    shares: Annotated[Floats, floats("k")]
    coef: Annotated[Floats, floats("terms")]

    def __call__(self, scores: Floats) -> Floats:
        """The probabilities for scores of shape (n_rows, n_tags)."""
        logits = np.tensordot(self.coef[:-1], _features(scores, self.shares), 1) + self.coef[-1]
        is_settled = (self.shares == 0) | (self.shares == 1)
        return np.clip(np.where(is_settled, self.shares, expit(logits)), SURE, 1 - SURE)


@stored()
@dataclass(frozen=True)
class TagModel(Model):
    """A row has the tags among `classes` whose probabilities reach their `thresholds`.

    If it `is_single`, every labeled row had just one, and the model is an ordinary classifier.
    """

    predictor: Annotated[Predictor, shares("d m=k")]
    calibration: Annotated[TagCalibration, shares("k")]
    thresholds: Annotated[Floats, floats("k")]
    classes: Annotated[NDArray[Any], array("k+")]
    is_single: bool

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def __call__(self, X: Matrix, empty: Indices | None = None) -> tuple[Floats, Floats]:
        probabilities = finite(self.calibration(outputs_of(self.predictor, X)))
        return self.normalised(probabilities), np.zeros(len(probabilities))

    def normalised(self, probabilities: Floats) -> Floats:
        totals = probabilities.sum(axis=1, keepdims=True) if self.is_single else 1
        return probabilities / totals

    def decide(self, outputs: Floats, is_labeled: Mask | None = None) -> NDArray[Any]:
        if self.is_single:
            return self.classes[outputs.argmax(axis=1)]
        return (outputs >= self.thresholds).astype(np.int64)

    def as_cells(self, predicted: NDArray[Any]) -> Mask:
        """Tell which tags each row has, whatever form y had."""
        return predicted[:, None] == self.classes if self.is_single else predicted > 0

    def as_labels(self, predicted: NDArray[Any]) -> list[Any]:
        return [set(self.classes[has_tag].tolist()) for has_tag in self.as_cells(predicted)]

    def uncertainty(self, outputs: Floats, novelty: Floats) -> Floats:
        return np.mean(outputs * (1 - outputs), axis=1)

    def claim(self, outputs: Floats, tag: int | None = None) -> Claim:
        """Claim that the row has the tag in this column, or else its likeliest."""
        tag = int(outputs.argmax()) if tag is None else tag
        against = -1.0 * (np.arange(len(outputs)) == tag)
        return Claim(self.classes.tolist()[tag], float(outputs[tag]), against)


@dataclass(frozen=True)
class Tags(LeastSquares[TagModel]):
    """Any number of the tags `classes` a row, or if it `is_single` just one."""

    classes: NDArray[Any]
    is_single: bool = False

    def candidates(self, features: PreparedFeatures) -> Sequence[Candidate[Any]]:
        return CANDIDATES

    def refine(
        self, plan: RegressionPlan, selection: RegressionSelection, progress: Progress
    ) -> Refinement[TagModel]:
        predictor = fit_winners(plan, selection, progress)
        calibration = _calibrate(plan.trial, selection.held_out, plan.labels.means)
        probabilities = finite(calibration(outputs_of(predictor, plan.features.X)))
        # A fit is too sure of its own labels, so those rows count by their held-out probabilities.
        probabilities[plan.tested] = held_out = calibration(selection.held_out)
        thresholds = thresholds_for(probabilities[plan.sample])
        if np.isnan(given := plan.labels.values[plan.tested]).any():
            hints = expected_from_others(given - held_out)  # Known tags tell of unknown ones.
            probabilities[plan.tested] = np.clip(held_out + hints, SURE, 1 - SURE)
        model = TagModel(predictor, calibration, thresholds, self.classes, self.is_single)
        return Refinement(model, model.normalised(probabilities), np.zeros(len(probabilities)))

    def assess(
        self, plan: RegressionPlan, selection: RegressionSelection, refinement: Refinement[TagModel]
    ) -> Assessment:
        # A label is believed as far as its least likely cell, against a guess by frequency alone.
        chances = refinement.model.calibration(unseen_outputs(plan, selection))
        given = plan.labels.values[~plan.labels.pool]
        blind = np.clip(plan.labels.means, SURE, 1 - SURE)
        ratios = np.where(given > 0.5, chances / blind, (1 - chances) / (1 - blind))
        beliefs = np.where(np.isnan(given), np.inf, ratios).min(axis=1) / CLEARLY_SUSPECT**2
        return assessment_of(selection, partial(_figures, plan, selection, refinement), beliefs)


def _figures(
    plan: RegressionPlan, selection: RegressionSelection, refinement: Refinement[TagModel]
) -> dict[str, Any]:
    model, pool, trial = refinement.model, plan.labels.pool, plan.trial
    chances, names = model.calibration(selection.held_out), model.classes.tolist()
    cells = chances >= model.thresholds, trial.answers, trial.judging
    expected = refinement.outputs[pool if pool.any() else slice(None)].mean(axis=0)
    if trial.judges is not None:
        expected = audited_mean(expected, trial.answers - chances, trial.judging)
    return {
        "f1": (interval := _f1_interval(*cells)).estimate,
        "f1_interval": interval,
        "tag_f1": dict(zip(names, f1_of(*cells, 0).tolist(), strict=True)),
        "shares": dict(zip(names, expected.tolist(), strict=True)),
    }


def _f1_interval(guessed: Mask, truth: Floats, weights: Floats) -> Interval:
    """Micro-F1 is a ratio of two sums over the rows, so the delta method gives its variance."""
    f1 = float(f1_of(guessed, truth, weights))
    hits = 2 * np.sum(weights * guessed * truth, axis=1)
    sizes = np.sum(weights * (guessed + truth), axis=1)
    # One more row that is half wrong allows for the errors that have not been seen.
    scatter = np.square(hits - f1 * sizes).sum() + np.square(sizes.sum() / weights.any(1).sum() / 2)
    n = max(f1 * (1 - f1) * sizes.sum() ** 2 / max(scatter, 1e-12), np.count_nonzero(sizes), 1)
    return Interval.wilson(f1, float(n))


def _calibrate(trial: RegressionTrial, held_out: Floats, shares: Floats) -> TagCalibration:
    """Learn from the held-out scores. If those cannot tell, a score is its own probability."""
    rows = slice(None, None, 1 + held_out.size // MOST_CELLS)
    weights = (trial.judging if trial.n_judges >= CALIBRATING else trial.importance)[rows]
    is_used = (weights > 0) & (shares > 0) & (shares < 1)
    answers = trial.answers[rows][is_used].round().astype(np.intp)
    if np.bincount(answers, minlength=2).min() < LEAST_CELLS:
        return TagCalibration(shares, np.eye(4)[1])
    features = np.column_stack([table[is_used] for table in _features(held_out[rows], shares)])
    linear = softmax_regression(features, answers, weights[is_used], 2, C, 1e-4)
    coef = np.append(linear.coef[1] - linear.coef[0], np.diff(linear.intercept))
    return TagCalibration(shares, coef)


def thresholds_for(probabilities: Floats) -> Floats:
    """Each tag's threshold, from calibrated probabilities of shape (n_rows, n_tags).

    Micro-F1 is highest at a common threshold of half that F1 (Lipton, Elkan and Naryanaswamy 2014).
    A rare tag might never reach it, so its own is lowered until the tag has a quota of rows.
    """
    ranked = np.sort(probabilities, axis=None)[::-1]
    expected_f1 = 2 * np.cumsum(ranked) / (np.arange(1, len(ranked) + 1) + ranked.sum())
    common, by_tag = min(expected_f1.max() / 2, 0.5), np.sort(probabilities, axis=0)[::-1]
    quotas = (RARE_QUOTA * by_tag.sum(axis=0)).astype(np.intp)
    lowered = np.take_along_axis(by_tag, quotas[None], axis=0)[0]
    # The threshold stays well above the tag's frequency, or rows that tie would all get the tag.
    return np.minimum(common, np.maximum(lowered, 2 * by_tag.mean(axis=0))).clip(2 * SURE)


def f1_of(guessed: NDArray[Any], truth: Floats, weights: Floats, axis: int | None = None) -> Floats:
    """F1 over all the weighted cells of shape (n_rows, n_tags), or with `axis` 0 for each tag."""
    sizes = np.sum(weights * (guessed + truth), axis=axis)
    return 2 * np.sum(weights * guessed * truth, axis=axis) / np.where(sizes > 0, sizes, 1)


def _features(scores: Floats, shares: Floats) -> Floats:
    usual = np.broadcast_to(_log_odds(shares), scores.shape)
    return np.array([np.clip(scores, -1, 2), _log_odds(scores), usual])


def _log_odds(scores: Floats) -> Floats:
    return logit((np.clip(scores, 0, 1) + SOFTNESS) / (1 + 2 * SOFTNESS))
