"""The optimiser of the landmarks' weights a:

    minimise  ½ a(K + εI)aᵀ + Σ cost · loss(f),  where  f = a·(k(z) - mean) + b.

The mean is the pool's, so fixing b at the pool's mean label keeps the class prior and leaves no
constraint. With no pool, b is free. L-BFGS runs in v = aRᵀ, with the R of curvature.py. There the
curvature is about 1 at most, so it takes some ten passes however many rows there are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from sslcore.algebra.optim.lbfgs import Lbfgs
from sslcore.algebra.optim.objective import WhitenedObjective
from sslcore.algebra.optim.problem import Problem, SolverSettings, distinct_pairs
from sslcore.base.shards import SKIPPED, Marks, Shards, Sums
from sslcore.base.status import Status
from sslcore.base.types import Floats, Progress, no_progress
from sslcore.methods.landmark.budget import BLOCK_ROWS
from sslcore.methods.landmark.curvature import Curvature
from sslcore.methods.landmark.loss import CERTAIN, LabelSetKinds, SoftHinge
from sslcore.methods.landmark.sample import NEGLIGIBLE_KERNEL, LandmarkSample

FINAL_TEMPERATURE, N_TEMPERATURES = 0.5, 8
# If the pool is over so many times its sample, the final loss is first minimised on the sample.
SAMPLE_FIRST_RATIO = 4
GROWTH = 6.0  # of the rows, from one stage to the next, in a pool that is far larger still
# These multiply tol in the starting stages. As the temperature falls, two classes separate along a
# direction of low curvature, which needs precision. Many classes separate abruptly, and a pool that
# converges before then drifts away from the labels.
LOOSE_TOL, TIGHT_TOL = 10, 0.01


@dataclass(frozen=True)
class LandmarkFit:
    """The solution f = coef @ k(landmarks, z) + intercept.

    `coef` has the shape (n_machines, n_landmarks), and `intercept` (n_machines,). `n_unreached`
    counts the pool rows that are far from every landmark.
    """

    coef: Floats
    intercept: Floats
    objective: float
    n_passes: int
    status: Status
    n_unreached: int


@dataclass(frozen=True)
class Parametrisation:
    """The map from the optimiser's v, of shape (n_machines, n_landmarks + 1), to a and b.

    b is `bias`, of shape (n_machines,), plus `bias_unit` times v's last column, so a `bias_unit` of
    0 fixes b. K and R are those of `Curvature`, and `mean` has the shape (n_landmarks,).
    """

    K: Floats
    R: Floats
    mean: Floats
    bias: Floats
    bias_unit: float
    n_unreached: int  # the pool's rows that are far from every landmark

    @classmethod
    def of(cls, features: Shards, curvature: Curvature, problem: Problem) -> Self:
        """Find the mean features of the pool, or of the labeled rows if the pool has no cost."""
        has_pool = problem.C_unlabeled > 0
        centring = features.only(problem.pool if has_pool else problem.labeled)
        count, sums, n_far = centring.sum(_column_sums)
        bias_unit = 0 if has_pool else (2 * problem.C * problem.label_weights.sum()) ** -0.5
        return cls(
            curvature.K, curvature.R, sums / count, problem.mean_label, bias_unit, has_pool * n_far
        )

    def expansion(self, v: Floats) -> tuple[Floats, Floats]:
        """The `coef` and `intercept` of `LandmarkFit` at v. `coef` is rounded as in a pass."""
        coef = solve_triangular(self.R, v[:, :-1].T, check_finite=False).T
        coef = np.ascontiguousarray(coef, dtype=np.float32).astype(np.float64)
        return coef, self.bias + self.bias_unit * v[:, -1] - coef @ self.mean

    def objective(self, features: Shards, loss: SoftHinge, v: Floats) -> tuple[float, Floats]:
        """The objective at v and its gradient, which has v's shape, from one pass."""
        coef, intercept = self.expansion(v)
        value, grad_coef, grad_bias = features.sum(
            partial(loss.sums, coef.astype(np.float32), intercept)
        )
        coef_K = coef @ self.K
        grad_coef = grad_coef + coef_K - np.outer(grad_bias, self.mean)
        grad_v = solve_triangular(self.R, grad_coef.T, trans="T", check_finite=False).T
        gradient = np.ascontiguousarray(np.column_stack([grad_v, self.bias_unit * grad_bias]))
        return float(value + np.vdot(coef, coef_K) / 2), gradient


def fit_landmarks(
    features: Shards,
    curvature: Curvature,
    problem: Problem,
    sample: LandmarkSample,
    tilt: float,
    settings: SolverSettings,
    progress: Progress = no_progress,
) -> LandmarkFit:
    """Minimise the objective in stages: first on the sample, and last on all the rows.

    `features` yields blocks of shape (n_block_rows, n_landmarks). `tilt` is the graph's weight:
    what a pseudo-label adds to the log-odds of its class.
    """
    model = Parametrisation.of(features, curvature, problem)
    stages = _stages(features, problem, sample, tilt)
    iterate, n_passes = WhitenedObjective(np.zeros((len(model.bias), len(model.K) + 1))), 0
    solver = Lbfgs(iterate)

    def objective(rows: Shards, loss: SoftHinge, v: Floats) -> tuple[float, Floats]:
        nonlocal n_passes
        progress(n_passes / (n_passes + 5 * len(stages)))
        n_passes += 1
        return model.objective(rows, loss, v)

    for rows, loss, tol_factor in stages:
        tol = (tol_factor * settings.tol) ** 0.5
        _, status = solver.minimise(partial(objective, rows, loss), tol, settings.max_iter)
    return LandmarkFit(
        *model.expansion(iterate.w), solver.objective, n_passes, status, model.n_unreached
    )


def _stages(
    features: Shards, problem: Problem, sample: LandmarkSample, tilt: float
) -> list[tuple[Shards, SoftHinge, float]]:
    """The rows, the loss and the factor on tol of each stage.

    The sample gives the start: its pseudo-labels are taken as labels, or if it has none, the loss
    is annealed.
    """
    k, marks = len(problem.prior), problem.codes.astype(np.int32)
    if problem.C_unlabeled == 0:
        marks[problem.pool] = SKIPPED
        loss = _weighted_loss(problem, marks, None)
        return [(features.marked(marks), loss(FINAL_TEMPERATURE, tilt, 1), 1)]
    n_pool, in_pool = np.count_nonzero(marks < 0), marks[sample.rows] < 0
    if (has_pseudo_label := in_pool & (sample.hints >= 0)).any():
        rows, temperatures, tol_factor = (
            sample.rows[has_pseudo_label],
            [FINAL_TEMPERATURE],
            float(LOOSE_TOL),
        )
        marks[rows] = k + sample.hints[has_pseudo_label]
    else:  # start about where uniform soft labels stop being stable
        rows, tol_factor = sample.rows[in_pool], TIGHT_TOL if k == 2 else LOOSE_TOL
        temperatures = np.geomspace(
            max(8 / k**0.7, 2 * FINAL_TEMPERATURE), FINAL_TEMPERATURE, N_TEMPERATURES
        ).tolist()
    kinds = None
    if problem.sets:
        kinds = LabelSetKinds.of(problem.sets, np.maximum(marks - k, -1))
        marks[problem.sets.rows] = 2 * k + kinds.of_rows
    loss = _weighted_loss(problem, marks, kinds)
    start_marks = np.where(problem.codes < 0, SKIPPED, marks)
    start_marks[rows] = marks[rows]
    start_rows, level = features.marked(start_marks), n_pool / len(rows)
    stages = [(start_rows, loss(T, CERTAIN, level), tol_factor) for T in temperatures]
    shares = _growing_shares(level)
    if level > SAMPLE_FIRST_RATIO:  # Precision on the sample is wasted if far more rows follow.
        stages.append(
            (start_rows, loss(FINAL_TEMPERATURE, tilt, level), LOOSE_TOL if shares else 1)
        )
    # A share is every so-manyth block, since picking rows from all blocks costs as much again.
    block_numbers = np.arange(len(marks)) // min(BLOCK_ROWS, len(rows))
    for share in shares:
        is_read = block_numbers % round(1 / share) == 0
        sampled_marks = np.where(is_read | (problem.codes >= 0), marks, SKIPPED).astype(np.int32)
        raised = n_pool / max(int(is_read[problem.pool].sum()), 1)
        stages.append((features.marked(sampled_marks), loss(FINAL_TEMPERATURE, tilt, raised), 1))
    return [*stages, (features.marked(marks), loss(FINAL_TEMPERATURE, tilt, 1), 1)]


def _growing_shares(level: float) -> list[float]:
    """The shares of the pool to fit between the sample, which is 1 / level of it, and the whole.

    Each leaves the next a start and a curvature that spare it most of its passes.
    """
    count = int(np.log(level / 2) / np.log(GROWTH))
    return [GROWTH**-steps for steps in range(count, 0, -1)]


def _weighted_loss(
    problem: Problem, marks: Marks, kinds: LabelSetKinds | None
) -> Callable[[float, float, float], SoftHinge]:
    """The loss as a function of the temperature, the graph's weight and the pool's level.

    If the problem has weights, the rows with a label or a set get new `marks`, (n_rows,), in place.
    """
    plain = partial(SoftHinge.of, problem, kinds=kinds)
    if problem.weights is None:
        return plain
    rows = (
        np.append(problem.labeled, problem.sets.rows) if kinds and problem.sets else problem.labeled
    )
    old_marks, weights, pairs = distinct_pairs(marks[rows].astype(np.intp), problem.weights[rows])
    marks[rows] = len(plain(1, 0).costs) - 1 + pairs
    return lambda *settings: plain(*settings).with_weighted(old_marks, weights)


def _column_sums(features: NDArray[np.float32], _: Marks) -> Sums:
    """A block's row count, its column sums, and how many rows are far from every landmark."""
    n_far = np.count_nonzero(features.max(axis=1) < NEGLIGIBLE_KERNEL)
    return len(features), features.sum(axis=0).astype(np.float64), n_far
