"""The candidates that learn from the pool too, each under its own assumption."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from sslcore._base.shards import Blocks
from sslcore._base.types import Progress
from sslcore.graph.propagation import PropagationSettings, absorption, propagate
from sslcore.landmark.budget import BLOCK_ROWS
from sslcore.landmark.curvature import Curvature
from sslcore.landmark.descent import fit_landmarks
from sslcore.landmark.features import Landmarks
from sslcore.landmark.sample import LandmarkSample
from sslcore.optim.problem import Problem, SolverSettings
from sslcore.supervision.labels import Labels
from sslcore.supervision.prior import Prior
from sslkit.auto.candidate import EXACT_LABELS, TRIAL_ROWS, Candidate, Fit, Model, Scores, Votes
from sslkit.cluster import BaggedKMeansKernel, ClusterKernelSVC
from sslkit.graph import GraphPropagation
from sslkit.svm import LandmarkTSVM, LinearTSVM
from sslkit.svm.landmark import DEFAULT_C, POOL_COST

TILT = 0.5  # graph_weight, halved: the graph also has a say of its own
N_RUNS = 32
ANNEALED_CLASSES = 64  # the most: balancing them takes time with their square
ROUGH = 0.03  # annealing's tol for many classes: a finer one trebles the time, and gains little


class Graph(Candidate):
    """Neighbours share a class."""

    name = "graph"

    def fit(self, labels: Labels, progress: Progress) -> Fit:
        if (key := _key(labels)) not in self.view.propagated:
            graph = GraphPropagation(graph=self.view.graph)
            outcome = graph._fit(self.view.Z, labels, progress)
            votes = graph.label_distributions_ * ~graph.unreached_[:, None]
            model = Model(Votes(self.view.graph, votes), True, outcome.n_iter, outcome.status)
            self.view.propagated[key] = model, votes
        model, votes = self.view.propagated[key]
        return Fit(model, self.view, votes)


class FirstLabel(Candidate):
    """A walk on the graph to the first label that it meets. It pulls the pool toward no shares."""

    name = "graph, any shares"

    def fit(self, labels: Labels, progress: Progress) -> Fit:
        graph, k = self.view.graph, len(labels.classes)
        no_bounds = Prior(np.full(k, 1 / k), n_labels=k)
        found = propagate(
            absorption, graph.affinity_, labels.codes, no_bounds, PropagationSettings()
        )
        votes = found.votes * labels.prior / labels.shares  # as if a fold had hidden none
        model = Model(Votes(graph, votes), True, found.n_iter, found.status)
        return Fit(model, self.view, votes)


class GraphMargin(Candidate):
    """`LandmarkTSVM`. Of a few hundred rows all are landmarks, and its kernel is exact."""

    name = "graph and margin"

    def fit(self, labels: Labels, progress: Progress) -> Fit:
        Z, seed = self.view.Z, self.view.seed
        if len(Z) > 2 * TRIAL_ROWS:
            whole = LandmarkTSVM(n_components=Z.shape[1], graph_weight=TILT, random_state=seed)
            _, known = self.view.propagated.get(_key(labels), (None, None))
            outcome = whole._fit(Z, labels, progress, known)
            return Fit(Model(Scores(whole), True, outcome.n_iter, outcome.status), self.view)
        votes = Graph(self.view, labels).fit(labels, progress).known
        assert votes is not None
        sample = LandmarkSample.of(np.arange(len(Z)), Z, votes)
        landmarks, curvature, features = self._shared
        fit = fit_landmarks(features, curvature, _problem(labels), sample, TILT, SolverSettings())
        outputs = landmarks.expansion(fit.coef, fit.intercept)
        return Fit(Model(outputs, True, fit.n_passes, fit.status), self.view)

    @cached_property
    def _shared(self) -> tuple[Landmarks, Curvature, Blocks]:
        """The curvature knows which rows are labeled, but not as what."""
        Z, seed = self.view.Z, self.view.seed
        landmarks = Landmarks.of(Z, max(500, int(12 * len(Z) ** 0.5)), None, seed)
        rows, rng = (
            LandmarkSample(np.arange(len(Z)), Z, np.full(len(Z), -1)),
            np.random.default_rng(seed),
        )
        curvature = Curvature.of(landmarks, _problem(self.labels), rows, rng)
        return landmarks, curvature, Blocks.of(Z, BLOCK_ROWS).then(landmarks).kept(1)


class Clusters(Candidate):
    """Rows of one cluster share a class."""

    name = "clusters"

    def fit(self, labels: Labels, progress: Progress) -> Fit:
        return self._fit(ClusterKernelSVC(self._kernel), self.view.Z, labels, progress)

    @cached_property
    def _kernel(self) -> BaggedKMeansKernel:
        kernel = BaggedKMeansKernel(n_runs=N_RUNS, random_state=self.view.seed)
        return kernel._for(kernel, self.view.Z, n_classes=len(self.labels.classes))


class LowDensity(Candidate):
    """A plane parts the classes where few rows lie."""

    name = "low density"

    def fit(self, labels: Labels, progress: Progress) -> Fit:
        rows = self.view.X if sp.issparse(self.view.X) else self.view.Z
        tol = ROUGH if len(labels.classes) > 2 else SolverSettings.tol
        return self._fit(LinearTSVM(solver="annealing", tol=tol), rows, labels, progress)


def bound_for(labels: Labels) -> list[type[Candidate]]:
    """The candidates that hold the pool to the prior."""
    kinds: list[type[Candidate]] = [GraphMargin]
    if np.sum(~labels.pool) <= EXACT_LABELS:
        kinds.append(Clusters)
    if len(labels.classes) <= ANNEALED_CLASSES:
        kinds.append(LowDensity)
    return kinds


def _key(labels: Labels) -> tuple[bytes, bytes]:
    return labels.codes.tobytes(), labels.prior.tobytes()


def _problem(labels: Labels) -> Problem:
    return Problem(labels.codes, labels.prior, DEFAULT_C, POOL_COST * DEFAULT_C)
