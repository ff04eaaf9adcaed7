"""Known positives and a pool, with no known negative."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from sslcore.base.blocks import row_blocks, stored_per_row
from sslcore.base.findings import Finding
from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Floats, Indices, Matrix, Progress, no_progress
from sslcore.methods.predictors import Predictor
from sslcore.methods.predictors.composed import Sum
from sslcore.methods.s3vm.decision import finite
from sslcore.pipeline.assessment import Assessment, CandidateSummary
from sslcore.pipeline.candidate import Candidate
from sslcore.pipeline.candidates.trees import MAX_COLUMNS
from sslcore.pipeline.classes.model import BlendModel
from sslcore.pipeline.evaluation.attribution import REFERENCE_ROWS
from sslcore.pipeline.evaluation.calibration import Calibration
from sslcore.pipeline.evaluation.label_noise import CLEARLY_SUSPECT
from sslcore.pipeline.evaluation.ranks import quantiles_in
from sslcore.pipeline.positive.bags import deal_bags
from sslcore.pipeline.positive.members import fit_members
from sslcore.pipeline.positive.share import estimate_share, estimate_slope, offsets_for
from sslcore.pipeline.predictor import BlendedPredictor, CalibratedPredictor
from sslcore.pipeline.prepared import PreparedFeatures
from sslcore.pipeline.task import Refinement, Task

LEAST_SEPARATION = 2.0  # Positives must outrank the pool by so many standard errors.
MOST_PROBES = 2000  # A fold's models score so many rows of the pool, to place its positives among.
LEAST_SPREAD = 1e-4  # Scores are of the order of 1, so a smaller spread is rounding.
TEMPERING, MOST_EVIDENCE = 0.1, 100  # A positive's say in the weights, and how many have one.


@dataclass(frozen=True)
class BagPlan:
    """The rows, their `weights` (n_rows,), which are 0 in the pool, and the user's `candidates`."""

    features: PreparedFeatures
    weights: Floats
    candidates: Sequence[Candidate[Any]]


@dataclass(frozen=True)
class BagSelection:
    """The `methods`, each summed over all bags, with their `weights` and `errors`, (n_methods,).

    A method's error is the share of the pool that outranks a held-out positive. `positives` and
    `probes` are the blend's standardised scores of the rows `tested` and of rows of the pool, from
    folds that did not see them.
    """

    methods: dict[str, Predictor]
    weights: Floats
    errors: Floats
    tested: Indices
    positives: Floats
    probes: Floats


@dataclass(frozen=True)
class Positives(Task[BagPlan, BagSelection, Refinement[BlendModel]]):
    """The two `classes`, and the second's `share` of the pool if that is known.

    There must be two known positives at least, and a row that is not one.
    """

    classes: NDArray[Any]
    share: float | None = None

    def candidates(self, features: PreparedFeatures) -> Sequence[Candidate[Any]]:
        return []  # The built-in methods share their work among the bags, so they run as one.

    def plan(
        self,
        features: PreparedFeatures,
        annotations: Annotations,
        candidates: Sequence[Candidate[Any]],
    ) -> BagPlan:
        labeled, _, given = annotations.by_row(features.positions)
        weights = np.zeros(len(features))
        weights[labeled] = given
        return BagPlan(features, weights, candidates)

    def select(self, plan: BagPlan, progress: Progress) -> BagSelection:
        features, rng = plan.features, np.random.default_rng(plan.features.seed)
        folds, pool = deal_bags(plan.weights, rng), np.flatnonzero(plan.weights == 0)
        fits, held_out = [], []
        for done, fold in enumerate(folds, 1):
            fits.append(fit_members(features, fold, plan.candidates, int(rng.integers(2**31))))
            unseen = np.setdiff1d(pool, fold.rows, assume_unique=True)
            unseen = unseen if len(unseen) >= len(pool) / 2 else pool  # A tiny pool spares none.
            rows = np.append(fold.held_out, rng.permutation(unseen)[:MOST_PROBES])
            scores = _scores(list(fits[-1].values()), features.X[rows])
            held_out.append(_standardised(*np.split(scores, [len(fold.held_out)])))
            progress(done / len(folds))

        # With fewer positives than folds, the first folds have already held out each of them.
        tested = np.concatenate([fold.held_out for fold in folds])[: np.count_nonzero(plan.weights)]
        positives, probes = map(np.vstack, zip(*held_out, strict=True))
        positives = positives[: len(tested)]
        above = 1 - np.array(list(map(quantiles_in, probes.T, positives.T)))
        merits = -np.log(above + 0.01).mean(axis=1)
        weights = softmax(TEMPERING * min(len(tested), MOST_EVIDENCE) * merits)
        positives, probes = _standardised(positives @ weights, probes @ weights)
        methods: dict[str, Predictor] = {name: Sum([fit[name] for fit in fits]) for name in fits[0]}
        return BagSelection(methods, weights, above.mean(axis=1), tested, positives, probes)

    def refine(
        self, plan: BagPlan, selection: BagSelection, progress: Progress
    ) -> Refinement[BlendModel]:
        """Calibrate the blend so that its mean on the pool is the positives' share."""
        X, methods, weights = plan.features.X, list(selection.methods.values()), selection.weights
        share = self.share or estimate_share(selection.positives, selection.probes)
        slope = estimate_slope(selection.positives, selection.probes, share)
        # The sum of all folds is less noisy than one fold, so it has a scale and offset of its own.
        scores = _scores(methods, X, progress)
        pool = scores[plan.weights == 0]
        factors = weights / _spread(pool)
        factors *= slope / _spread(pool @ factors)
        offset = float(offsets_for(pool @ factors, np.ones(len(pool)), np.array(share)))

        members, logits = [], []
        for method, factor, weight, column in zip(methods, factors, weights, scores.T, strict=True):
            calibration = Calibration(float(factor), np.array([0, offset * weight]))
            members.append(CalibratedPredictor(method, False, calibration))
            logits.append(calibration(column))
        predictor = BlendedPredictor(None, members, np.ones(len(members)))
        model = BlendModel(predictor, self.classes, np.array([1 - share, share]), None)
        return Refinement(model, finite(predictor.combine(logits, X)), np.zeros(len(scores)))

    def assess(
        self, plan: BagPlan, selection: BagSelection, refinement: Refinement[BlendModel]
    ) -> Assessment:
        positives, probes, share = selection.positives, selection.probes, refinement.model.prior[1]
        auc = float(quantiles_in(probes, positives).mean())
        # Ranks of rows like the pool's are uniform, with the variance 1/12.
        deviation = ((1 / len(positives) + 1 / np.sum(plan.weights == 0)) / 12) ** 0.5
        is_ranked = auc - 0.5 >= LEAST_SEPARATION * deviation
        slope = estimate_slope(positives, probes, share)
        offset = offsets_for(slope * probes, np.ones(len(probes)), share)
        chances = expit(slope * positives + offset)[np.argsort(selection.tested)]
        rng = np.random.default_rng(plan.features.seed)
        typical = rng.permutation(np.flatnonzero(plan.weights == 0))[:REFERENCE_ROWS]
        rows = zip(selection.methods, selection.weights, selection.errors, strict=True)
        return Assessment(
            candidates={
                name: CandidateSummary(True, float(weight), float(error))
                for name, weight, error in rows
            },
            verdict="needed",
            figures={"share": float(share), "is_share_given": self.share is not None, "auc": auc},
            beliefs=chances / (CLEARLY_SUSPECT * share),
            findings=() if is_ranked else (Finding("positives_unranked"),),
            reference=plan.features.X[typical],
        )


def _scores(methods: list[Predictor], X: Matrix, progress: Progress = no_progress) -> Floats:
    """The scores of the rows X, of shape (n_rows, n_methods)."""
    scores = np.empty((X.shape[0], len(methods)))
    for rows in row_blocks(len(scores), stored_per_row(X) + MAX_COLUMNS):
        scores[rows] = np.hstack([method(X[rows]) for method in methods])
        progress(min(rows.stop / len(scores), 1))
    return scores


def _standardised(positives: Floats, probes: Floats) -> tuple[Floats, Floats]:
    """Both tables of scores, in units in which the probes have the mean 0 and the variance 1."""
    mean, spread = probes.mean(axis=0), _spread(probes)
    return (positives - mean) / spread, (probes - mean) / spread


def _spread(scores: Floats) -> Floats:
    return np.maximum(scores.std(axis=0), LEAST_SPREAD)
