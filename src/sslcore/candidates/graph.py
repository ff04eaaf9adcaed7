"""Candidates that assume that neighbours share a class."""

from dataclasses import replace

import numpy as np

from sslcore.ensemble.candidate import Candidate, CandidateFit, FitRequest
from sslcore.graph.propagation import Propagation, PropagationSettings, absorption, propagate
from sslcore.graph.transduction import transduce_on_graph
from sslcore.predictors.neighbors import NeighborVote
from sslcore.supervision.prior import Prior


class GraphMbo(Candidate):
    """Harmonic labels, whose boundaries the MBO scheme then moves into sparse regions."""

    name = "graph"
    uses_unlabeled = needs_prior = True

    def fit(self, request: FitRequest) -> CandidateFit:
        return _vote(request, mbo_votes(request))


class GraphAbsorption(Candidate):
    """A random walk to the first label that it meets. It pulls the pool toward no class shares."""

    name = "graph, any shares"
    uses_unlabeled = True

    def fit(self, request: FitRequest) -> CandidateFit:
        labels, k = request.labels, len(request.labels.classes)
        W, no_bounds = request.data.graph.affinity, Prior(np.full(k, 1 / k), n_labels=k)
        found = propagate(
            absorption, W, labels.codes, no_bounds, PropagationSettings(), weights=labels.weights
        )
        # A fold has hidden some labels, and this restores the classes' shares among them.
        return _vote(request, replace(found, votes=found.votes * labels.prior / labels.shares))


def mbo_votes(request: FitRequest) -> Propagation:
    """The MBO solution for the request's labels. It is kept, as two candidates read it."""
    graph, labels = request.data.graph, request.labels

    def solve() -> Propagation:
        W, original = graph.affinity, graph.index.original
        found = transduce_on_graph(W, original, labels, progress=request.progress)
        totals = found.votes.sum(axis=1, keepdims=True)
        return replace(found, votes=found.votes / np.where(totals > 0, totals, 1))

    return request.shared("mbo", solve)


def _vote(request: FitRequest, found: Propagation) -> CandidateFit:
    graph = request.data.graph
    predictor = NeighborVote(graph.index, graph.radii, graph.n_neighbors, found.votes)
    return CandidateFit(predictor, True, found.votes, found.n_iter, found.status)
