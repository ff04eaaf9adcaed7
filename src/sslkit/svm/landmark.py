"""The non-linear S3VM whose time is linear in the rows."""

from typing import Any

import numpy as np

from sslcore._base.blocks import stored_per_row
from sslcore._base.shards import Shards
from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Indices, Matrix, Progress, within
from sslcore.decomposition.pca import Projected, fit_pca
from sslcore.landmark.budget import MAX_LANDMARKS, MemoryBudget, block_rows
from sslcore.landmark.curvature import Curvature
from sslcore.landmark.descent import fit_landmarks
from sslcore.landmark.features import Float32Screen, Landmarks
from sslcore.landmark.sample import LandmarkSample
from sslcore.optim.problem import Problem, SolverSettings
from sslcore.supervision.labels import Labels
from sslcore.supervision.sampling import stratified_sample
from sslkit._base.estimator import FitResult
from sslkit._base.sharded import BaseSharded, classes_by, shards_of
from sslkit._base.validation import MEGABYTE, check_count, check_number, physical_memory, seed_from
from sslkit.graph.propagation import GraphPropagation

DEFAULT_C = 50.0
POOL_COST = 0.03  # times C


class LandmarkTSVM(BaseSharded):
    """A transductive SVM with the rbf kernel, in time linear in the rows.

    Rows are projected on their principal components, and f is a sum of kernel functions at some
    landmarks. It minimises ½‖w‖² + C Σ_labeled loss + C_unlabeled Σ_pool loss for all classes at
    once, with the squared hinge; a pool row's loss is a soft minimum over the classes, and the
    pool's mean output is held to the class prior. The neighbour graph of a sample gives the start,
    and tilts that minimum. With no unlabeled row it is the squared-hinge SVM on the same features.

    X may be a memory map of any numeric type, or a Dask array with dense or sparse chunks. It is
    only read in blocks. The model's size and a prediction's cost do not grow with the rows.

    Parameters
    ----------
    n_landmarks : int or None, default=None
        The most landmarks, which are k-means centres. None is 3,000, if `memory_budget` allows.
    n_components : int or None, default=None
        None takes as many as hold 85% of the variance, in steps of 32, and at most 256.
    gamma : float or None, default=None
        The kernel is exp(-gamma ‖x - x'‖²) of the projected rows. None is 0.5 over their variance,
        and at least 0.2 over the squared distance from a row to its tenth nearest landmark. If all
        rows have one length, as tf-idf's do, their projections are taken at length 1.
    C : float or None, default=None
        None is 50.
    C_unlabeled : float or None, default=None
        None is 0.03 C. 0 ignores the pool.
    graph_weight : float or None, default=1
        What the graph's class for a row adds to that class's log-odds; with 0 it is only a start.
        None builds no graph and starts by annealing, which takes more passes, and suits classes
        that overlap or that neighbours do not join.
    memory_budget : float, default=1024
        Megabytes for a fit, in each process, beyond X and about 50 bytes a row for the labels.
        Features that do not fit are computed again in each pass. From 128. It also bounds the
        sample, the projection and the landmarks.
    tol : float, default=1e-3
        The fit ends when a step promises less than this share of the objective.
    max_iter : int, default=200
        The most iterations at one stage.
    class_prior, unlabeled, verbose
        As in `TSVM`.
    random_state : int, RandomState or None, default=None
        For the sample, the projection and the landmarks.

    Attributes
    ----------
    classes_, class_prior_, transduction_, objective_
        As in `TSVM`.
    n_iter_ : int
        The passes over the rows, or over the sample.
    n_landmarks_, n_components_ : int
    gamma_, C_, C_unlabeled_ : float
        The values used.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, truth = make_moons(10_000, noise=0.05, random_state=0)
    >>> y = truth.copy()
    >>> y[10:] = -1
    >>> LandmarkTSVM(200, random_state=0).fit(X, y).score(X, truth)
    1.0
    """

    def __init__(
        self,
        n_landmarks: int | None = None,
        *,
        n_components: int | None = None,
        gamma: float | None = None,
        C: float | None = None,
        C_unlabeled: float | None = None,
        graph_weight: float | None = 1,
        memory_budget: float = 1024,
        tol: float = 1e-3,
        max_iter: int = 200,
        class_prior: Any = None,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_landmarks = n_landmarks
        self.n_components = n_components
        self.gamma = gamma
        self.C = C
        self.C_unlabeled = C_unlabeled
        self.graph_weight = graph_weight
        self.memory_budget = memory_budget
        self.tol = tol
        self.max_iter = max_iter
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    _takes_sets = True

    @property
    def _cure_for_unreached(self) -> str:
        return "lower gamma"

    def _check_params(self) -> None:
        for name in ("n_landmarks", "n_components"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        check_number("gamma", self.gamma, "(0, inf)", also=[None])
        check_number("C", self.C, "[1e-9, 1e9]", also=[None])
        check_number("C_unlabeled", self.C_unlabeled, "[0, 1e9]", also=[None])
        check_number("graph_weight", self.graph_weight, "[0, 1000]", also=[None])
        check_number("memory_budget", self.memory_budget, "[128, inf]")
        check_number("tol", self.tol, "[1e-12, 1)")
        check_count("max_iter", self.max_iter)

    def _check_rows(self, X: Any, *, reset: bool) -> Any:
        """An array's values are left for `shards_of`, since converting them all would copy it."""
        is_plain = type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "biuf"
        if not (is_plain and X.ndim == 2 and X.size):
            return super()._check_rows(X, reset=reset)
        self._check_width(X, reset=reset)
        return np.asarray(X)

    def _fit(
        self, X: Any, labels: Labels, progress: Progress, votes: Floats | None = None
    ) -> FitResult:
        """`votes` are a graph's, if one has been solved on all the rows already."""
        budget = MemoryBudget(min(float(self.memory_budget) * MEGABYTE, physical_memory()))
        count = int(self.n_landmarks or min(MAX_LANDMARKS, budget.most_landmarks))
        if min(count, X.shape[0]) > budget.most_landmarks:
            raise ValueError(
                f"memory_budget and this machine allow {budget.most_landmarks:,} landmarks, whose "
                "memory grows with their square. Lower n_landmarks, or raise memory_budget."
            )
        self.C_ = float(self.C or DEFAULT_C)
        rule = POOL_COST * self.C_ if self.C_unlabeled is None else self.C_unlabeled
        self.C_unlabeled_ = float(rule)
        costs = self.C_, rule * labels.pool.any()
        problem = Problem(labels.codes, labels.prior, *costs, labels.sets)
        rng = np.random.default_rng(seed_from(self.random_state))

        with serial_blas():
            projections = self._project(shards_of(X, block_rows), problem, budget, rng)
            rows = _in_play(problem, budget.sample_rows(self.n_components_, len(labels.prior)), rng)
            Z = projections.take(rows)
            if votes is None:
                votes = self._votes(Z, labels.of_rows(rows), rng, within(progress, 0, 0.2))
            else:
                votes = votes[rows]
            sample = LandmarkSample.of(rows, Z, votes)
            del votes
            landmarks = self._place_landmarks(Z, count, rng, within(progress, 0.2, 0.3))
            curvature = Curvature.of(landmarks, problem, sample, rng)

            room = (
                projections.n_processes * budget.for_rows(self.n_landmarks_, Z.nbytes) / X.shape[0]
            )
            projection_bytes, feature_bytes = 4 * self.n_components_, 4 * self.n_landmarks_
            projections = projections.kept(room / projection_bytes)
            features = projections.then(landmarks.in_scratch)
            if problem.C_unlabeled or not labels.pool.any():
                features = features.kept((room - projection_bytes) / feature_bytes)
            settings = SolverSettings(float(self.tol), int(self.max_iter))
            fit = fit_landmarks(
                features,
                curvature,
                problem,
                sample,
                float(self.graph_weight or 0),
                settings,
                within(progress, 0.4, 1),
            )
            del curvature
            self._expansion = landmarks.expansion(fit.coef, fit.intercept)
            predicted = self._best_classes(projections, features)
            if sets := labels.sets:
                scores = np.vstack(projections.only(sets.rows).gather(self._expansion))
                predicted[sets.rows] = sets[sets.rows].best(scores)
        n_unreached = max(sample.n_unreached(landmarks), int(fit.n_unreached))
        return FitResult(predicted, fit.n_passes, fit.status, fit.objective, n_unreached)

    def _project(
        self, rows: Shards, problem: Problem, budget: MemoryBudget, rng: np.random.Generator
    ) -> Shards:
        few = rows.take(_in_play(problem, 16, rng))
        X = rows.take(_in_play(problem, budget.rows_for_axes(stored_per_row(few)), rng))
        self._pca = fit_pca(X, self.n_components, budget.most_axis_values, rng)
        self.n_components_ = self._pca.axes.basis.shape[1]
        return rows.then(self._pca)

    def _votes(
        self, Z: Projected, labels: Labels, rng: np.random.Generator, progress: Progress
    ) -> Floats:
        is_each_labeled = len(np.unique(labels.codes[~labels.pool])) == len(labels.classes)
        if self.graph_weight is None or not labels.pool.any() or not is_each_labeled:
            return np.zeros((len(Z), 1))
        graph = GraphPropagation(random_state=int(rng.integers(2**31)))
        graph._fit(Z, labels, progress)
        return graph.label_distributions_ * ~graph.unreached_[:, None]

    def _place_landmarks(
        self, Z: Projected, count: int, rng: np.random.Generator, progress: Progress
    ) -> Landmarks:
        metric = self._pca.metric
        square_unit = 1.0 if metric.is_cosine else metric.gain * metric.scale**2  # of X, in Z
        gamma = self.gamma and self.gamma / square_unit
        landmarks = Landmarks.of(Z, count, gamma, int(rng.integers(2**31)), progress)
        self.n_landmarks_, self.gamma_ = len(landmarks.points), landmarks.gamma * square_unit
        return landmarks

    def _scores(self, X: Matrix) -> Floats:
        return np.vstack(shards_of(X, block_rows).then(self._pca).gather(self._expansion))

    def _classes_of(self, X: Matrix) -> Indices:
        projections = shards_of(X, block_rows).then(self._pca)
        return self._best_classes(
            projections, projections.then(Float32Screen(self._expansion).landmarks.in_scratch)
        )

    def _best_classes(self, projections: Shards, features: Shards) -> Indices:
        classes = np.concatenate(
            features.gather(Float32Screen(self._expansion).sure_classes), dtype=np.intp
        )
        if len(doubtful := np.flatnonzero(classes < 0)):
            classes[doubtful] = classes_by(self._expansion, projections.only(doubtful))
        return classes


def _in_play(problem: Problem, size: int, rng: np.random.Generator) -> Indices:
    """A sample of the rows that have a cost."""
    if problem.C_unlabeled:
        return stratified_sample(problem.codes, size, rng)
    return problem.labeled[stratified_sample(problem.codes[problem.labeled], size, rng)]
