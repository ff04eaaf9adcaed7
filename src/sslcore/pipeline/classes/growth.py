"""The stage that gives a large pool's rows to the graph, as far as it gains from them.

A graph can lose to the trees on a sample and win on all rows. So one that is within reach of the
blend is tested again on several times the rows, with the same folds. Only if its loss has fallen,
and it has earned a weight, does its last fit read the rows that are not held.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from sslcore.base.findings import Finding
from sslcore.base.limits import available_memory
from sslcore.base.types import Progress, no_progress
from sslcore.pipeline.active.audit import audit_keys
from sslcore.pipeline.candidates.graph import GraphAbsorption, GraphMbo
from sslcore.pipeline.candidates.graph_ridge import GraphRidge
from sslcore.pipeline.candidates.larger_pool import (
    OnLargerPool,
    UnheldRows,
    View,
    noise_scaled,
    with_unheld,
)
from sslcore.pipeline.classes.plan import ClassPlan
from sslcore.pipeline.classes.selection import ClassChoice, ClassSelection
from sslcore.pipeline.prepared import PreparedFeatures
from sslcore.pipeline.validation import CandidateResult, cross_validate

# The most rows, scores and coordinates of the second test, and of the last fit.
TRIED, LARGEST = (80_000, 1 << 22, 1 << 25), (1 << 19, 1 << 23, 1 << 25)
BYTES = 1000, 100, 12  # About what a fit takes for each of those.
MOST_LOSS = 0.6  # Where the blend has more of the prior's loss, neighbours share little.
LEAST_MISTAKES = 3  # Fewer hidden labels that were missed can show no gain.
WITHIN_REACH = 1.4  # A graph with more times the blend's loss will not catch up.
WORTH_GROWING = 0.2  # The least weight in the blend that pays for a fit on all rows.


def with_larger_pool(
    plan: ClassPlan, choice: ClassChoice, unheld: UnheldRows | None, progress: Progress
) -> ClassChoice:
    """The choice with the graph on more rows, or as it is if the pool has no more to give."""
    selection = choice.for_new_rows
    # A graph that leads already has its last fit on all the rows that are held.
    is_served = unheld is None and selection.semi_supervised_dominates
    if not plan.features.exceeds_sample or is_served or plan.on_links or not _has_room(selection):
        return choice
    loss_on_sample, view, held = _best_view(plan, selection)
    if loss_on_sample > WITHIN_REACH * selection.loss(selection.held_out):
        return choice

    sizes = 1, plan.labels.n_outputs, held.Z.shape[1]
    n_tried, n_largest = (min(np.floor_divide(limits, sizes)) for limits in (TRIED, LARGEST))
    drawn = np.argsort(audit_keys(held.positions))[:n_tried]
    tried = held.of_rows(np.union1d(plan.sample, drawn))
    graph = OnLargerPool(GraphMbo(), view, plan.sampled, tried, lambda: held)
    result, loss = _tested(graph, plan, selection, progress)
    n_largest = min(n_largest, available_memory() / 2 / np.dot(BYTES, sizes))
    if unheld and loss < loss_on_sample and n_largest > len(held):
        graph = replace(graph, largest=cache(partial(with_unheld, held, unheld, view, n_largest)))

    kernels = [
        replace(graph, method=winner.candidate)
        for winner, _ in selection.winners
        if isinstance(winner.candidate, GraphRidge) and view is held.pca
    ]
    grown = _joined(selection, replace(result, candidate=graph), kernels, plan.sampled)
    weight = sum(w for winner, w in grown.winners if isinstance(winner.candidate, OnLargerPool))
    is_worth = weight >= WORTH_GROWING
    return replace(choice, for_training_rows=grown, for_new_rows=grown) if is_worth else choice


def growth_findings(plan: ClassPlan, choice: ClassChoice, drifted: list[str]) -> list[Finding]:
    """A note if a graph has learned from more rows than were held."""
    winners = (result.candidate for result, _ in choice.for_new_rows.winners)
    grown = [one for one in winners if isinstance(one, OnLargerPool) and one.name not in drifted]
    n_rows = len(grown[0].largest()) if grown else 0
    return [Finding("larger_pool", {"n_rows": n_rows})] * (n_rows > len(plan.features))


def _has_room(selection: ClassSelection) -> bool:
    """Whether the graph was tried, and the classes are clear enough, but not yet told apart."""
    trial, tried = selection.trial, selection.results + selection.dropped
    if not any(isinstance(result.candidate, GraphAbsorption) for result in tried):
        return False
    by_prior = selection.loss(np.broadcast_to(trial.shares, selection.held_out.shape))
    has_mistakes = trial.mistakes(selection.held_out).sum() >= LEAST_MISTAKES
    return bool(has_mistakes and selection.loss(selection.held_out) < MOST_LOSS * by_prior)


def _best_view(plan: ClassPlan, selection: ClassSelection) -> tuple[float, View, PreparedFeatures]:
    """The graph's least loss on the sample, the view that has it, and the held rows under that."""
    features, loss = plan.features, np.inf
    for result in selection.results:
        if isinstance(result.candidate, GraphMbo):
            loss = selection.loss(selection.trial.link(result.held_out))
    if scaled := features.shared(noise_scaled):
        scaling, held = scaled
        rows = held.of_rows(plan.sample)
        graph = OnLargerPool(GraphMbo(), scaling, plan.sampled, rows, lambda: held)
        if (scaled_loss := _tested(graph, plan, selection, no_progress)[1]) < loss:
            return scaled_loss, scaling, held
    return loss, features.pca, features


def _tested(
    graph: OnLargerPool, plan: ClassPlan, selection: ClassSelection, progress: Progress
) -> tuple[CandidateResult, float]:
    (result,), _ = cross_validate([graph], [], plan.sampled, selection.trial, progress)
    return result, selection.loss(selection.trial.link(result.held_out))


def _joined(
    selection: ClassSelection,
    graph: CandidateResult,
    kernels: Sequence[OnLargerPool],
    sampled: PreparedFeatures,
) -> ClassSelection:
    """The selection in which these take the places of their namesakes on the sample."""
    names = {graph.candidate.name, *(kernel.name for kernel in kernels)}
    kept = selection.supervised.results if selection.is_supervised else selection.results
    results = [result for result in kept if result.candidate.name not in names]
    names |= {result.candidate.name for result in results}
    dropped = [r for r in selection.results + selection.dropped if r.candidate.name not in names]
    joined = ClassSelection(selection.trial, [*results, graph], dropped)
    return joined.trying(kernels, sampled, no_progress)
