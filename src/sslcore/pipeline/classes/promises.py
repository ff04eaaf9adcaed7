"""What a fit can say of the pool: its accuracy, its shares, and when to stop.

The figures rest on the judges: the labels that are trusted, and are a random sample of the rows.
"""

import reprlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sslcore.base.findings import Finding
from sslcore.base.types import Floats, Indices, Mask
from sslcore.pipeline.assessment import Assessment
from sslcore.pipeline.classes.model import BlendModel
from sslcore.pipeline.classes.plan import NOTABLY_NOVEL, ClassPlan
from sslcore.pipeline.classes.refinement import ClassRefinement
from sslcore.pipeline.classes.sampling import Sampling, audited_shares, posterior_shares
from sslcore.pipeline.classes.selection import ClassSelection
from sslcore.pipeline.classes.trial import ClassTrial
from sslcore.pipeline.evaluation.acceptance import MAX_ERROR, Acceptance
from sslcore.pipeline.evaluation.accuracy import HeldOutRecord
from sslcore.pipeline.evaluation.interval import Interval
from sslcore.pipeline.evaluation.shares import audited_mean

CURVE_SLOPE = 1.3  # The error that more labels can remove, over the folds' disagreement.
USUAL_DISAGREEMENT = 0.15  # Folds may differ on this share of the pool before the interval widens.
WORTH_LABELING = 0.005  # Below this gain in accuracy, labeling may stop...
ENOUGH_JUDGES = 50  # ...if so many random rows have been seen...
LEAST_RECALL, RAREST = 0.5, 1e-6  # ...and this share of every class that occurs is found.


@dataclass(frozen=True)
class Promises:
    """The report's `figures` and `findings` about the pool, and what can be accepted unread."""

    figures: dict[str, Any] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    acceptance: Acceptance = field(default_factory=Acceptance.none)

    def added_to(self, assessment: Assessment) -> Assessment:
        figures, findings = assessment.figures | self.figures, assessment.findings + self.findings
        return replace(assessment, figures=figures, findings=findings, acceptance=self.acceptance)

    def for_new_rows(self, assessment: Assessment) -> Assessment:
        """Add these promises as those of new rows, which lack the training rows' links or hints."""
        findings = assessment.findings
        if accuracy := self.figures.get("accuracy"):
            findings += (Finding("new_rows", {"accuracy": str(accuracy)}),)
        return replace(assessment, findings=findings, acceptance_of_new_rows=self.acceptance)


@dataclass(frozen=True)
class HiddenTests:
    """The model's probabilities of the trial's `held_out` rows, and of its `probes` by fold.

    The rows `singles` hold their class's only label, and are in no fold. `of_singles` are the
    probabilities that they would get without it.
    """

    trial: ClassTrial
    held_out: Floats
    probes: Floats
    singles: Indices
    of_singles: Floats
    sampling: Sampling

    @classmethod
    def of(
        cls, plan: ClassPlan, selection: ClassSelection, sampling: Sampling, fit: ClassRefinement
    ) -> Self:
        """Hidden, a class's only label would be missed, with some confidence in another class.

        So together they stand for the classes that have no label (Good and Turing).
        """
        singles = np.setdiff1d(plan.sample[~selection.trial.labels.pool], plan.tested)
        others = fit.if_known[singles] + 1e-300
        others[np.arange(len(singles)), plan.labels.codes[singles]] = 0
        others /= 2 * others.sum(axis=1, keepdims=True)
        return cls(selection.trial, selection.held_out, selection.probes, singles, others, sampling)

    @property
    def disagreement(self) -> float:
        """The share of the probes that two folds' fits give different classes."""
        folds = self.probes.argmax(axis=1).reshape(len(self.trial.folds), -1)
        return float(np.mean(folds != np.roll(folds, 1, axis=0)))

    @property
    def judges(self) -> Mask:
        """Which of the trial's rows judge."""
        return ~self.trial.labels.pool if self.trial.judges is None else self.trial.judges


def promises_of(plan: ClassPlan, tests: HiddenTests, fit: ClassRefinement) -> Promises:
    trial, pool, model = tests.trial, plan.labels.pool, fit.model
    names, is_judge = model.classes.tolist(), trial.judging > 0
    if not trial.importance.any():
        return Promises()
    if not is_judge.any():
        reason = Finding(tests.sampling.objection or "too_few_random", {"count": 0})
        has_pool = trial.labels.pool.any()
        return Promises(findings=(Finding("needs_audit"), reason) if has_pool else ())

    record = _record(plan, tests, model)
    n_judges, n_singles = len(record.weights), len(record.weights) - int(is_judge.sum())
    is_wrong = model.best_classes(tests.held_out) != trial.answers
    figures: dict[str, Any] = {
        "n_random": n_judges,
        "class_errors": {
            names[code]: float(is_wrong[is_judge & (trial.answers == code)].mean())
            for code in np.unique(trial.answers[is_judge])
        },
    }
    if not trial.labels.pool.any():
        return Promises(figures)

    accuracy = _accuracy(plan, tests, fit, record, n_singles / n_judges)
    shares, p_by_class = _shares(plan, tests, fit)
    batch = max(20, plan.labels.n_labels // 50 * 10)
    gain = min(_learning_gain(plan, tests, fit, batch), 1 - accuracy.estimate)
    confidence = model.confidence(fit.outputs[pool], fit.novelty[pool])
    acceptance = Acceptance(record, confidence[np.isfinite(confidence)])
    figures |= {
        "accuracy": accuracy,
        "shares": dict(zip(names, shares, strict=True)),
        "intervals_hold": True,
        "next_batch": batch,
        "next_gain": gain,
        "answers_needed": (needed := acceptance.answers_needed(MAX_ERROR)),
    }

    estimates = np.array([share.estimate for share in shares])
    missed = _missed_classes(plan, trial, fit, estimates, is_wrong)
    is_settled = not (len(missed) or n_singles) and fit.novelty[pool].mean() < NOTABLY_NOVEL
    # Picked labels are the hardest, so a class that is found even among those is surely found.
    tries = np.bincount(trial.answers, minlength=len(names))
    hits = np.bincount(trial.answers, ~is_wrong, len(names))
    is_settled &= bool(np.all((hits > LEAST_RECALL * tries + 1) | (model.prior < RAREST)))
    can_stop = is_settled and gain < WORTH_LABELING and n_judges >= ENOUGH_JUDGES
    values = {"batch": batch, "points": 100 * gain}
    findings = [
        Finding("could_stop" if can_stop else "label_more", values),
        _on_acceptance(needed),
        *_on_the_judges(plan, tests, n_judges, p_by_class),
    ]
    # Only the audit can vouch for this, since a user's own labels may leave classes out.
    if can_stop and (n_audit := int(plan.provenance.audit.sum())) >= ENOUGH_JUDGES:
        findings.append(Finding("no_class_left", {"share": 3 / n_audit}))
    if len(missed):
        findings.append(
            Finding("classes_missed", {"names": reprlib.repr(model.classes[missed].tolist())})
        )
    return Promises(figures, tuple(findings), acceptance)


def _record(plan: ClassPlan, tests: HiddenTests, model: BlendModel) -> HeldOutRecord:
    """How the judges were predicted while they were hidden."""
    trial, is_judge = tests.trial, np.isin(tests.singles, plan.sample[tests.judges])
    weights = np.append(trial.judging, is_judge.astype(np.float64))
    held_out = np.vstack([tests.held_out, tests.of_singles])[weights > 0]
    answers = np.append(trial.answers, plan.labels.codes[tests.singles])[weights > 0]
    predicted = model.best_classes(held_out)
    confidence = held_out[np.arange(len(predicted)), predicted]
    return HeldOutRecord(confidence, predicted != answers, weights[weights > 0])


def _accuracy(
    plan: ClassPlan, tests: HiddenTests, fit: ClassRefinement, record: HeldOutRecord, unseen: float
) -> Interval:
    """The pool's accuracy, where the record allows for the share `unseen` of other classes."""
    trial, pool = tests.trial, plan.labels.pool
    predicted, novelty = fit.model.best_classes(fit.outputs[pool]), fit.novelty[pool]
    confidence = fit.if_known[pool][np.arange(len(predicted)), predicted]
    if tests.sampling.objection is None and plan.provenance.others.any():
        # Users may have left out some classes, so their labels miss what is novel.
        excess = max(1 - unseen / max(novelty.mean(), 1e-12), 0)
        novelty, copied = excess * novelty, 0.0
    else:
        # The audit's errors already count novel rows. It skips empty rows, whose novelty is 1, and
        # copies of labeled rows, which may all be right.
        novelty, original = np.floor(novelty), plan.features.original
        copied = np.isin(original[pool], original[~pool]).mean()
    estimate, low, high = record.accuracy(confidence, novelty, len(trial.answers))
    # The final model may beat the folds' fits where those disagree much, or where it has learned
    # from a far larger pool. So the upper end rises.
    usual = 0 if plan.features.exceeds_sample else USUAL_DISAGREEMENT
    settled = max(tests.disagreement - usual, 0) / 2
    return Interval(estimate, low, min(high + copied * (1 - high) + settled, 1))


def _shares(
    plan: ClassPlan, tests: HiddenTests, fit: ClassRefinement
) -> tuple[list[Interval], float]:
    """The classes' shares of the rows that are not novel, and the chance that they were chosen."""
    trial, held_out, n_pool = tests.trial, tests.held_out, plan.labels.pool.sum()
    if trial.judges is None:
        posterior = posterior_shares(trial, held_out, tests.probes, tests.sampling.p_by_class)
        means = posterior.mean
        variances = posterior.deviation**2 + means * (1 - means) / n_pool + 1e-12
        sizes = np.maximum(means * (1 - means), 1e-6) / variances
        return list(map(Interval.wilson, means, sizes)), posterior.p_by_class

    pool_mean = np.average(fit.if_known, 0, plan.labels.pool * (1.001 - fit.novelty))
    guesses, residuals = audited_shares(trial, held_out, pool_mean), trial.truth - held_out
    centres, n = audited_mean(pool_mean, residuals, trial.judging[:, None], 0), trial.judging.sum()
    # The residuals vary less than the labels do. One more error allows for those not yet seen.
    variances = (trial.judging @ np.square(residuals) + 1) / (n + 1)
    sizes = 1 / (np.minimum(variances / (guesses * (1 - guesses) + 1e-12), 1) / n + 1 / n_pool)
    ends = map(Interval.wilson, centres, sizes)
    return [end.about(guess) for end, guess in zip(ends, guesses, strict=True)], 0.0


def _missed_classes(
    plan: ClassPlan, trial: ClassTrial, fit: ClassRefinement, shares: Floats, is_wrong: Mask
) -> Indices:
    """The classes of which most rows get another label, by the pool's probabilities or by tests.

    `shares` (n_classes,) are the pool's, and `is_wrong` marks the trial's held-out mistakes.
    """
    outputs, k = fit.outputs[plan.labels.pool], len(shares)
    predicted = fit.model.best_classes(outputs)
    found = np.bincount(predicted, outputs[np.arange(len(outputs)), predicted], k) / len(outputs)
    hits, tries = (np.bincount(trial.answers, trial.judging * rows, k) for rows in (~is_wrong, 1))
    is_due = shares * len(outputs) >= 1
    return np.flatnonzero(is_due & ((found < LEAST_RECALL * shares) | (hits + 1 < tries / 2)))


def _learning_gain(plan: ClassPlan, tests: HiddenTests, fit: ClassRefinement, batch: int) -> float:
    """The accuracy that `batch` more labels would add.

    Fits that lack different folds disagree on the rows where the model is still learning. That part
    of the error falls about as the root of the number of labels.
    """
    labels, n_labels = plan.labels, plan.labels.n_labels
    unsettled = CURVE_SLOPE * tests.disagreement * (1 - (n_labels / (n_labels + batch)) ** 0.5)
    # By Good and Turing, classes with no label hold about as many rows as those with a single one.
    n_single = np.sum(np.bincount(labels.codes[~labels.pool]) == 1)
    unseen = max(n_single / n_labels / 2, fit.novelty[labels.pool].mean())
    return unsettled + float(unseen) / 2


def _on_acceptance(answers_needed: int | None) -> Finding:
    if answers_needed is None:
        return Finding("no_sure_rows", {"count": None})
    return Finding("audit_more" if answers_needed else "can_accept", {"count": answers_needed})


def _on_the_judges(
    plan: ClassPlan, tests: HiddenTests, n_judges: int, p_by_class: float
) -> Iterator[Finding]:
    trial = tests.trial
    if trial.judges is not None:
        yield Finding("judged_by", {"count": n_judges})
    if p_by_class > 0.9 and not np.allclose(trial.shares, plan.trial.shares):
        yield Finding("shares_estimated")
