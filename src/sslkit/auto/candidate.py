"""A candidate does once what needs no labels, and is then fitted on many sets of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp

from sslcore._base.blocks import row_blocks, stored_per_row
from sslcore._base.status import Status
from sslcore._base.types import Floats, Indices, Matrix, Progress
from sslcore.decomposition.pca import PCA, Projected, fit_pca
from sslcore.evaluation.calibration import by_class
from sslcore.landmark.budget import MemoryBudget
from sslcore.supervision.labels import Labels
from sslkit._base.estimator import BaseSemiSupervised
from sslkit.graph import NeighborGraph

TRIAL_ROWS = 10_000  # the most on which the candidates are tried
EXACT_LABELS = 10_000  # the most that a kernel SVM takes: its time grows with their square
SPARSE_WIDTH = 128  # components: text has no few that hold most of its variance
AXIS_VALUES = 1 << 20  # columns times components


@dataclass(frozen=True)
class View:
    """Rescaled rows, and what the candidates share of them. Each part is made when first needed."""

    X: Matrix
    sketch: PCA | None = None
    seed: int = 0

    @classmethod
    def of(cls, X: Matrix, has_pool: bool, rng: np.random.Generator) -> Self:
        seed = int(rng.integers(2**31))
        if not has_pool:
            return cls(X, None, seed)
        step = -(-X.shape[0] // MemoryBudget(math.inf).rows_for_axes(stored_per_row(X)))
        width = SPARSE_WIDTH if sp.issparse(X) else None
        return cls(X, fit_pca(X[::step], width, AXIS_VALUES, rng), seed)

    @cached_property
    def Z(self) -> Projected:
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
class Scores:
    """Those of an estimator that was fitted on checked rows, and so knows no classes or columns."""

    estimator: BaseSemiSupervised

    def __call__(self, rows: Matrix) -> Floats:
        return self.estimator._scores(rows)


@dataclass(frozen=True)
class Votes:
    """A row takes those of its neighbours."""

    graph: NeighborGraph
    votes: Floats

    def __call__(self, Z: Projected) -> Floats:
        return self.graph._interpolation(Z) @ self.votes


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
        rows = np.arange(self.view.X.shape[0]) if rows is None else rows
        if self.known is not None:
            return by_class(self.known[rows])
        table = self.view.Z if self.model.reads_sketch else self.view.X
        blocks = row_blocks(len(rows), stored_per_row(table))
        return by_class(np.vstack([self.model.of_rows(table[rows[block]]) for block in blocks]))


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
        model = Model(Scores(estimator), rows is not self.view.X, outcome.n_iter, outcome.status)
        return Fit(model, self.view, outcome.scores)
