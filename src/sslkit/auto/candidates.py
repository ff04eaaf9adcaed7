"""The candidates. Each does once what needs no labels, and is then fitted on many sets of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp

from sslcore._base.shards import Blocks
from sslcore._base.status import Status
from sslcore._base.types import Floats, Indices, Matrix, Progress
from sslcore.embedding.sketches import RowSketch
from sslcore.evidence.calibration import by_class
from sslcore.graph.prior import Prior
from sslcore.graph.propagation import Settings as GraphSettings
from sslcore.graph.propagation import first_label, propagate
from sslcore.landmark.budget import BLOCK_ROWS
from sslcore.landmark.curvature import Curvature
from sslcore.landmark.descent import fit_landmarks
from sslcore.landmark.features import Expansion, Landmarks, sketch_for
from sslcore.landmark.sample import Sample
from sslcore.neighbors.sketch import Sketch
from sslcore.s3vm.problem import Problem, Settings
from sslkit.base import BaseSemiSupervised
from sslkit.cluster import BaggedKMeansKernel, ClusterKernelSVC
from sslkit.graph import GraphPropagation, NeighborGraph
from sslkit.labels import Labels
from sslkit.svm import TSVM, LandmarkTSVM, LinearTSVM
from sslkit.svm.landmark import POOL_COST

TRIAL_ROWS = 10_000  # the most on which the candidates are tried
EXACT_LABELS = 10_000  # the most that a kernel SVM takes: its time grows with their square
TILT = 0.5  # graph_weight, halved: the graph also has a say of its own
N_RUNS = 32
ROUGH = 0.03  # annealing's tol for many classes: a finer one trebles the time, and gains little
SPARSE_WIDTH = 128  # components: text has no few that hold most of its variance
AXIS_VALUES = 1 << 20  # columns times components


@dataclass(frozen=True)
class View:
    """Rescaled rows, and what the candidates share of them. Each part is made when first needed."""

    X: Matrix
    sketch: RowSketch | None = None
    seed: int = 0

    @classmethod
    def of(cls, X: Matrix, has_pool: bool, rng: np.random.Generator) -> Self:
        sketch = (
            sketch_for(X, SPARSE_WIDTH if sp.issparse(X) else None, AXIS_VALUES, rng)
            if has_pool
            else None
        )
        return cls(X, sketch, int(rng.integers(2**31)))

    @cached_property
    def Z(self) -> Sketch:
        assert self.sketch, "only candidates that use the pool ask"
        return self.sketch(self.X)

    @cached_property
    def graph(self) -> NeighborGraph:
        return NeighborGraph(random_state=self.seed).fit(self.Z)

    @cached_property
    def propagated(self) -> dict[tuple[bytes, bytes], tuple["Model", Floats]]:
        """The graph's fits, by labels and prior: two candidates read each."""
        return {}


@dataclass(frozen=True)
class Model:
    """A fitted candidate. `of_rows` takes X, or with `reads_sketch`, Z."""

    of_rows: Callable[[Matrix], Floats]
    reads_sketch: bool
    n_iter: int
    status: Status

    def __call__(self, view: View) -> Floats:
        return self.of_rows(view.Z if self.reads_sketch else view.X)


@dataclass(frozen=True)
class Fit:
    """A model of a view. `known` are its scores of all the rows, if they came with it."""

    model: Model
    view: View
    known: Floats | None = None

    def scores(self, rows: Indices | None = None) -> Floats:
        if self.known is not None:
            return by_class(self.known if rows is None else self.known[rows])
        table = self.view.Z if self.model.reads_sketch else self.view.X
        return by_class(self.model.of_rows(table if rows is None else table[rows]))


class Candidate(ABC):
    name: ClassVar[str]
    uses_pool: ClassVar[bool] = True

    def __init__(self, view: View, labels: Labels) -> None:
        self.view, self.labels = view, labels

    @abstractmethod
    def fit(self, labels: Labels, progress: Progress) -> Fit: ...

    def _fit(
        self, estimator: BaseSemiSupervised, rows: Matrix, labels: Labels, progress: Progress
    ) -> Fit:
        outcome = estimator._fit(rows, labels, progress)
        model = Model(estimator._scores, rows is not self.view.X, outcome.n_iter, outcome.status)
        return Fit(model, self.view, outcome.scores if outcome.scores.ndim == 2 else None)


class Supervised(Candidate):
    uses_pool = False

    @abstractmethod
    def _estimator(self, n_labels: int) -> BaseSemiSupervised: ...

    def fit(self, labels: Labels, progress: Progress) -> Fit:
        X, known = self.view.X, np.flatnonzero(~labels.pool)
        estimator, labels = self._estimator(len(known)), labels.of_rows(known).without_prior()
        outcome = estimator._fit(X[known] if len(known) < X.shape[0] else X, labels, progress)
        return Fit(Model(estimator._scores, False, outcome.n_iter, outcome.status), self.view)


class KernelSvm(Supervised):
    name = "kernel SVM"

    def _estimator(self, n_labels: int) -> BaseSemiSupervised:
        if n_labels <= EXACT_LABELS:
            return TSVM(gamma="spread")
        return LandmarkTSVM(random_state=self.view.seed)


class LinearSvm(Supervised):
    name = "linear SVM"

    def _estimator(self, n_labels: int) -> BaseSemiSupervised:
        return LinearTSVM()


class Graph(Candidate):
    """Neighbours share a class."""

    name = "graph"

    def fit(self, labels: Labels, progress: Progress) -> Fit:
        key = labels.codes.tobytes(), labels.prior.tobytes()
        if key not in self.view.propagated:
            graph = GraphPropagation(graph=self.view.graph)
            outcome = graph._fit(self.view.Z, labels, progress)
            votes = graph.label_distributions_ * ~graph.unreached_[:, None]
            model = Model(graph._votes, True, outcome.n_iter, outcome.status)
            self.view.propagated[key] = model, votes
        model, votes = self.view.propagated[key]
        return Fit(model, self.view, votes)


class FirstLabel(Candidate):
    """A walk on the graph to the first label that it meets. It pulls the pool toward no shares."""

    name = "graph, any shares"

    def fit(self, labels: Labels, progress: Progress) -> Fit:
        graph, k = self.view.graph, len(labels.classes)
        no_bounds = Prior(np.full(k, 1 / k), n_labels=k)
        found = propagate(first_label, graph.affinity_, labels.codes, no_bounds, GraphSettings())
        votes = found.votes * labels.prior / labels.shares  # as if a fold had hidden none
        model = Model(partial(_interpolated, graph, votes), True, found.n_iter, found.status)
        return Fit(model, self.view, votes)


class GraphMargin(Candidate):
    """`LandmarkTSVM`. Of a few hundred rows all are landmarks, and its kernel is exact."""

    name = "graph and margin"

    def fit(self, labels: Labels, progress: Progress) -> Fit:
        Z, seed = self.view.Z, self.view.seed
        if len(Z) > TRIAL_ROWS:
            whole = LandmarkTSVM(n_components=Z.shape[1], graph_weight=TILT, random_state=seed)
            return self._fit(whole, Z, labels, progress)
        votes = Graph(self.view, labels).fit(labels, progress).scores()
        sample = Sample(np.arange(len(Z)), Z, np.where(votes.any(axis=1), votes.argmax(axis=1), -1))
        landmarks, curvature, features = self._shared
        fit = fit_landmarks(features, curvature, _problem(labels), sample, TILT, Settings())
        outputs = Expansion(landmarks, fit.coef, fit.intercept)
        return Fit(Model(outputs, True, fit.n_passes, fit.status), self.view)

    @cached_property
    def _shared(self) -> tuple[Landmarks, Curvature, Blocks]:
        """The curvature knows which rows are labeled, but not as what."""
        Z, seed = self.view.Z, self.view.seed
        landmarks = Landmarks.of(Z, max(500, int(12 * len(Z) ** 0.5)), None, seed)
        rows, rng = Sample(np.arange(len(Z)), Z, np.full(len(Z), -1)), np.random.default_rng(seed)
        curvature = Curvature.of(landmarks, _problem(self.labels), rows, rng)
        return landmarks, curvature, Blocks.of(Z, 4 * BLOCK_ROWS).then(landmarks).kept(1)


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
        tol = ROUGH if len(labels.classes) > 2 else Settings.tol
        return self._fit(LinearTSVM(solver="annealing", tol=tol), rows, labels, progress)


SUPERVISED: list[type[Candidate]] = [KernelSvm, LinearSvm]


def _interpolated(graph: NeighborGraph, votes: Floats, Z: Sketch) -> Floats:
    return graph._interpolation(Z) @ votes


def _problem(labels: Labels) -> Problem:
    C = LandmarkTSVM().C
    return Problem(labels.codes, labels.prior, C, POOL_COST * C)
