"""Candidates that assume that neighbours share a class."""

from dataclasses import replace
from functools import partial

import numpy as np

from sslcore.base.supervision.labels import Labels
from sslcore.base.supervision.prior import Prior
from sslcore.geometry.graph.propagation import (
    Propagation,
    PropagationSettings,
    absorption,
    mbo_from,
    propagate,
)
from sslcore.geometry.graph.transduction import transduce_on_graph
from sslcore.methods.predictors.neighbors import NeighborVote
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.prepared import PreparedFeatures

SURE, MOST_HEAD_START = 0.9, 3.5
# If so much of the graph is labeled, the labels pin its boundaries, and later rounds move little.
DENSE_LABELS, FEW_ROUNDS = 0.06, 2
WALK_TOL = 0.03  # The walks need only be good enough to rank the classes.
WALK_HANDICAP = 1.0  # The plain walk serves mainly to estimate the prior.


class GraphMbo(Candidate[Labels]):
    """Harmonic labels, whose boundaries the MBO scheme then moves into sparse regions."""

    name = "graph"
    uses_unlabeled = needs_prior = True
    follows = ("graph, any shares",)

    def is_promising(self, data: PreparedFeatures, merit: float) -> bool:
        # In many dimensions a walk from few labels forgets where it began, and this may still win.
        return data.is_wide or super().is_promising(data, merit)

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        return _vote(request, mbo_votes(request))


class GraphAbsorption(Candidate[Labels]):
    """A random walk to the first label that it meets. It pulls the pool toward no class shares."""

    name = "graph, any shares"
    uses_unlabeled = True

    def handicap(self, data: PreparedFeatures, labels: Labels) -> float:
        return super().handicap(data, labels) + WALK_HANDICAP

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        labels, spread = request.labels, request.shared(_absorbed)
        # A fold has hidden some labels, and this restores the classes' shares among them.
        return _vote(request, replace(spread, votes=spread.votes * labels.prior / labels.shares))


def mbo_votes(request: FitRequest[Labels]) -> Propagation:
    """The MBO solution for the request's labels. It is kept, as two candidates read it."""
    return request.shared(_solve_mbo, request.labels.prior.tobytes())


def _solve_mbo(request: FitRequest[Labels]) -> Propagation:
    graph, labels = request.data.graph, request.labels
    W, original, start = graph.affinity, graph.index.original, request.shared(_absorbed)
    method = partial(mbo_from, start.votes[labels.counted(original)])
    has_many_labels = np.mean(~labels.pool) > DENSE_LABELS
    settings = PropagationSettings(n_steps=FEW_ROUNDS if has_many_labels else None)
    votes = transduce_on_graph(W, original, labels, method, settings, request.progress).votes
    totals = votes.sum(axis=1, keepdims=True)
    return replace(start, votes=votes / np.where(totals > 0, totals, 1))


def head_start(request: FitRequest[Labels]) -> float:
    """The log-odds that the graph earns by keeping the labels' classes in separate clusters.

    That shows in the share of the pool from which nearly all walks end in one class. A class that
    holds most of the labels would get such rows by chance, so each class's share counts alike.
    """
    votes = request.shared(_absorbed).votes[request.labels.pool]
    best, k = votes.argmax(axis=1), votes.shape[1]
    sure = np.bincount(best, votes.max(axis=1) > SURE, k) / np.maximum(
        np.bincount(best, None, k), 1
    )
    return MOST_HEAD_START * float(sure.mean()) ** 2


def _absorbed(request: FitRequest[Labels]) -> Propagation:
    """The chance that a walk from each row first meets a label of each class."""
    labels, k = request.labels, len(request.labels.classes)
    W, no_bounds = request.data.graph.affinity, Prior(np.full(k, 1 / k), n_labels=k)
    settings = PropagationSettings(WALK_TOL)
    return propagate(absorption, W, labels.codes, no_bounds, settings, weights=labels.weights)


def _vote(request: FitRequest[Labels], spread: Propagation) -> CandidateFit:
    graph = request.data.graph
    predictor = NeighborVote(graph.index, graph.radii, graph.n_neighbors, spread.votes)
    return CandidateFit(
        predictor, True, spread.votes, spread.n_iter, spread.status, head_start(request)
    )
