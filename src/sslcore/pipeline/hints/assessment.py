"""How far a fit with hints can be trusted. Only true labels are evidence for that."""

import reprlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from sslcore.base.findings import Finding
from sslcore.base.types import Floats
from sslcore.pipeline.assessment import Assessment, CandidateSummary
from sslcore.pipeline.classes.assessment import assess_fit, descriptive_figures
from sslcore.pipeline.classes.plan import ClassPlan
from sslcore.pipeline.classes.promises import HiddenTests, promises_of
from sslcore.pipeline.classes.refinement import ClassRefinement
from sslcore.pipeline.classes.selection import ClassChoice, ClassSelection
from sslcore.pipeline.classes.trial import ClassTrial
from sslcore.pipeline.evaluation.attribution import REFERENCE_ROWS
from sslcore.pipeline.hints.accuracies import SourceAccuracies
from sslcore.pipeline.hints.model import shared_out, updated
from sslcore.pipeline.hints.plan import HintedPlan, Taught
from sslcore.pipeline.hints.refinement import HintedRefinement
from sslcore.pipeline.hints.sources import RowHints
from sslcore.pipeline.validation import probe_rows_of

# These findings are about the ordinary model alone, and need not hold beside a row's own hints.
OF_LABELS_ALONE = "collapsed", "commonest_class_suffices", "single_labels", "novel_rows"
UNLIKE = 3.0  # The judges' votes differ from the pool's in number from so many standard errors on.


def assess_hints(
    plan: HintedPlan, choice: ClassChoice | None, fit: HintedRefinement, sources: list[Any]
) -> Assessment:
    teacher, features, labels = plan.teacher, plan.teacher.features, plan.teacher.labels
    assessment, held_out, is_judge = _untested(plan), fit.hidden.logits, ~labels.pool
    if plan.of_labels and choice and fit.of_labels:
        assessment = _of_the_ordinary_fit(plan.of_labels, choice, fit.of_labels)
        ordinary = replace(plan.of_labels, labels=labels)  # It now has all the classes.
        tests = _hidden_tests(ordinary, choice, choice.for_training_rows, fit, teacher.hints)
        assessment = promises_of(ordinary, tests, fit).added_to(assessment)
        if fit.as_new_rows and (teacher.hints.has_hint.any() or ordinary.on_links):
            unhinted = _hidden_tests(ordinary, choice, choice.for_new_rows, fit, None)
            assessment = promises_of(ordinary, unhinted, fit.as_new_rows).for_new_rows(assessment)
        held_out = np.vstack([tests.held_out, tests.of_singles])
        is_judge = np.isin(np.arange(len(features)), ordinary.sample[tests.judges])

    figures = descriptive_figures(
        features, labels, fit.hidden.rows, held_out, fit, assessment.beliefs
    )
    findings = list(_on_the_classes(plan))
    if not (labels.is_prior_given or _has_the_labels_shares(assessment, fit)):
        figures["prior_source"] = "estimated"
    if sources:
        posterior, weights = fit.if_known.copy(), teacher.fit().trust.weights
        posterior[~labels.pool] = labels.matrix
        accuracies = SourceAccuracies.of(teacher.hints, weights, posterior, is_judge)
        figures |= accuracies.figures(sources)
        findings += accuracies.findings(sources, weights)
    return replace(
        assessment,
        figures=assessment.figures | figures,
        findings=(*assessment.findings, *findings),
        base_uncertainty=0.0 if teacher.knows_anything else assessment.base_uncertainty,
        reference=features.X[np.arange(len(features))[:: -(-len(features) // REFERENCE_ROWS)]],
    )


def _untested(plan: HintedPlan) -> Assessment:
    """The assessment of the teacher alone."""
    return Assessment(
        candidates={Taught.name: CandidateSummary(True, 1.0, None)},
        verdict="too few labels",
        figures={"comparison": None, "prior_source": "as given"},
        beliefs=np.full(plan.teacher.labels.n_labels, np.inf),
        findings=(Finding("only_hints"), *[Finding("links_unused")] * bool(plan.task.links)),
    )


def _of_the_ordinary_fit(plan: ClassPlan, choice: ClassChoice, fit: ClassRefinement) -> Assessment:
    assessment = assess_fit(plan, choice, fit)
    candidates = {
        name: replace(summary, uses_unlabeled=summary.uses_unlabeled or name == Taught.name)
        for name, summary in assessment.candidates.items()
    }
    findings = [finding for finding in assessment.findings if finding.code not in OF_LABELS_ALONE]
    return replace(assessment, candidates=candidates, findings=tuple(findings))


def _has_the_labels_shares(assessment: Assessment, fit: HintedRefinement) -> bool:
    return assessment.figures["prior_source"] == "from the labels" and fit.model.has_all_labels


def _hidden_tests(
    plan: ClassPlan,
    choice: ClassChoice,
    selection: ClassSelection,
    fit: HintedRefinement,
    hints: RowHints | None,
) -> HiddenTests:
    """The selection's tests with a column for every class, and with any of the rows' `hints`."""
    trial, sampling, model, hidden = selection.trial, choice.sampling, fit.model, fit.hidden
    probe_rows = np.tile(plan.sample[probe_rows_of(plan.sampled, trial)], max(len(trial.folds), 1))
    if not model.has_all_labels:  # Labels that miss a class tell the shares only as an audit does.
        judges = ~trial.labels.pool if trial.judges is None else trial.judges
        labels = replace(plan.labels.of_rows(plan.sample), prior=model.prior)
        trial = replace(trial, labels=labels, judges=judges, is_covariate_shift=True)
    teachers = (fit.as_new_rows or fit).if_known[probe_rows]
    probes = shared_out(teachers, model.present, selection.probes)
    held_out = hidden.held_out(model.present, selection)

    if hints:
        probes = updated(probes, hints[probe_rows].log_likelihood(model.log_ratios))
        n_votes = hints[plan.sample].votes.sum(axis=1)
        # Labels that lack the pool's votes cannot show how often those mislead.
        if _excess_of_votes(n_votes, trial) < -UNLIKE:
            trial = replace(trial, judges=plan.provenance.audit, is_covariate_shift=True)
            sampling = replace(sampling, objection="labels_unvoted")
        if _excess_of_votes(n_votes, trial) < -UNLIKE:
            trial = replace(trial, judges=np.zeros(len(n_votes), bool))
        # Labels that have more votes than the pool are tested without them.
        if _excess_of_votes(n_votes, trial) < UNLIKE:
            held_out = updated(held_out, hidden.by_votes)
    n = len(plan.tested)
    return HiddenTests(trial, held_out[:n], probes, hidden.rows[n:], held_out[n:], sampling)


def _excess_of_votes(n_votes: Floats, trial: ClassTrial) -> float:
    """How many more votes a judge has than a row of the pool, in standard errors."""
    weights, of_pool = trial.judging, n_votes[trial.labels.pool]
    if not (weights.any() and len(of_pool) and n_votes.std()):
        return 0.0
    excess = np.average(n_votes[trial.folds.rows], weights=weights) - of_pool.mean()
    variance = n_votes.var() * (weights @ weights / weights.sum() ** 2 + 1 / len(of_pool))
    return float(excess / variance**0.5)


def _on_the_classes(plan: HintedPlan) -> Iterator[Finding]:
    teacher = plan.teacher
    if named := teacher.named:
        yield Finding("names_fit" if named.fit_the_pool else "names_unfit")
        if sp.issparse(teacher.features.X):
            yield Finding("names_by_words")
    absent = np.delete(teacher.labels.classes, plan.present).tolist()
    if absent and len(plan.present):
        code = "classes_unlabeled" if teacher.knows_anything else "classes_unknown"
        yield Finding(code, {"names": reprlib.repr(absent)})
