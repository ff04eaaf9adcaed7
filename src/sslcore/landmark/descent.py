"""Minimise  ½ a(K + εI)aᵀ + Σ cost · loss(f),  f = a·(k(z) - mean) + b,  over landmarks' weights a.

The mean is the pool's, so fixing b at the pool's mean label keeps the class prior and leaves no
constraint; with no pool, b is free. L-BFGS runs in v = aRᵀ, where the curvature is about 1 at most,
and so takes some ten passes however many rows there are.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from sslcore._base.shards import SKIPPED, Marks, Shards, Sums
from sslcore._base.status import Status
from sslcore._base.types import Floats, Progress, no_progress
from sslcore.landmark.curvature import Curvature
from sslcore.landmark.loss import CERTAIN, LabelSetKinds, SoftHinge
from sslcore.landmark.sample import FAINT, LandmarkSample
from sslcore.optim.lbfgs import Lbfgs
from sslcore.optim.objective import WhitenedObjective
from sslcore.optim.problem import Problem, SolverSettings

COLD, N_WARM = 0.5, 8
REHEARSED_FROM = 4  # pool rows to one in the sample, where the last loss is first minimised there
# Times tol. Two classes part along a faint direction as they cool. Many freeze at a stroke,
# and if the pool is given time to settle first, it leaves the labels behind.
ROUGH, PATIENT = 10, 0.01


@dataclass(frozen=True)
class LandmarkFit:
    """f = coef @ k(landmarks, z) + intercept."""

    coef: Floats
    intercept: Floats
    objective: float
    n_passes: int
    status: Status
    n_unreached: int


@dataclass(frozen=True)
class Parametrisation:
    """Between v and (a, b). v's last column is b's, in units of `bias_unit`: 0 if b is fixed."""

    K: Floats
    R: Floats
    mean: Floats
    bias: Floats
    bias_unit: float
    n_unreached: int  # the pool's rows that are far from every landmark

    @classmethod
    def of(cls, features: Shards, curvature: Curvature, problem: Problem) -> Self:
        has_pool = problem.C_unlabeled > 0
        centring = features.only(problem.pool if has_pool else problem.labeled)
        count, sums, n_far = centring.sum(_column_sums)
        bias_unit = 0 if has_pool else (2 * problem.C * count) ** -0.5
        return cls(
            curvature.K, curvature.R, sums / count, problem.mean_label, bias_unit, has_pool * n_far
        )

    def expansion(self, v: Floats) -> tuple[Floats, Floats]:
        """a, rounded as the passes will see it, and the intercept."""
        coef = solve_triangular(self.R, v[:, :-1].T, check_finite=False).T
        coef = np.ascontiguousarray(coef, dtype=np.float32).astype(np.float64)
        return coef, self.bias + self.bias_unit * v[:, -1] - coef @ self.mean

    def objective(self, features: Shards, loss: SoftHinge, v: Floats) -> tuple[float, Floats]:
        coef, intercept = self.expansion(v)
        value, in_coef, in_bias = features.sum(
            partial(loss.sums, coef.astype(np.float32), intercept)
        )
        pulls = coef @ self.K
        in_coef = in_coef + pulls - np.outer(in_bias, self.mean)
        in_v = solve_triangular(self.R, in_coef.T, trans="T", check_finite=False).T
        gradient = np.ascontiguousarray(np.column_stack([in_v, self.bias_unit * in_bias]))
        return float(value + np.vdot(coef, pulls) / 2), gradient


def fit_landmarks(
    features: Shards,
    curvature: Curvature,
    problem: Problem,
    sample: LandmarkSample,
    tilt: float,
    settings: SolverSettings,
    progress: Progress = no_progress,
) -> LandmarkFit:
    model, stages = (
        Parametrisation.of(features, curvature, problem),
        _stages(features, problem, sample, tilt),
    )
    place, n_passes = WhitenedObjective(np.zeros((len(model.bias), len(model.K) + 1))), 0
    solver = Lbfgs(place)

    def objective(rows: Shards, loss: SoftHinge, v: Floats) -> tuple[float, Floats]:
        nonlocal n_passes
        progress(n_passes / (n_passes + 5 * len(stages)))
        n_passes += 1
        return model.objective(rows, loss, v)

    for rows, loss, slack in stages:
        tol = (slack * settings.tol) ** 0.5
        _, status = solver.minimise(partial(objective, rows, loss), tol, settings.max_iter)
    return LandmarkFit(
        *model.expansion(place.w), solver.objective, n_passes, status, model.n_unreached
    )


def _stages(
    features: Shards, problem: Problem, sample: LandmarkSample, tilt: float
) -> list[tuple[Shards, SoftHinge, float]]:
    """The sample gives a start: by its hints taken as labels, or else by annealing."""
    k, marks = len(problem.prior), problem.codes.astype(np.int32)
    opening = np.where(marks < 0, SKIPPED, marks)
    if problem.C_unlabeled == 0:
        return [(features.marked(opening), SoftHinge.of(problem, COLD, tilt), 1)]
    n_pool, in_pool = np.count_nonzero(marks < 0), marks[sample.rows] < 0
    if (is_hinted := in_pool & (sample.hints >= 0)).any():
        rows, temperatures, slack = sample.rows[is_hinted], [COLD], float(ROUGH)
        marks[rows] = k + sample.hints[is_hinted]
    else:  # from about where even soft labels stop being stable
        rows, slack = sample.rows[in_pool], PATIENT if k == 2 else ROUGH
        temperatures = np.geomspace(max(8 / k**0.7, 2 * COLD), COLD, N_WARM).tolist()
    kinds = None
    if problem.sets:
        kinds = LabelSetKinds.of(problem.sets, np.maximum(marks - k, -1))
        marks[problem.sets.rows] = 2 * k + kinds.of_rows
    opening[rows] = marks[rows]
    loss = partial(SoftHinge.of, problem, kinds=kinds)
    some, level = features.marked(opening), n_pool / len(rows)
    stages = [(some, loss(T, CERTAIN, level), slack) for T in temperatures]
    if level > REHEARSED_FROM:
        stages.append((some, loss(COLD, tilt, level), 1))
    return [*stages, (features.marked(marks), loss(COLD, tilt), 1)]


def _column_sums(features: NDArray[np.float32], _: Marks) -> Sums:
    n_far = np.count_nonzero(features.max(axis=1) < FAINT)
    return len(features), features.sum(axis=0).astype(np.float64), n_far
