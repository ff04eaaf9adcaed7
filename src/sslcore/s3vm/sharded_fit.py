"""The gradient S3VM on X's own columns, for rows that are read in passes."""

from dataclasses import replace
from functools import partial

import numpy as np

from sslcore._base.shards import SKIPPED, Marks, Shards, Sums
from sslcore._base.types import Floats, Matrix, Progress, no_progress
from sslcore.kernels.moments import moments_of
from sslcore.linear.features import FeatureSpace
from sslcore.optim.objective import Loss, StreamedObjective
from sslcore.optim.problem import Problem, Solution, SolverSettings
from sslcore.s3vm.gradient import LEVELS, annealed_start, follow, is_stuck, n_crossed, smooth_loss
from sslcore.supervision.sampling import stratified_sample

SAMPLE_VALUES = 1 << 24  # of X, for the start that rescues a rare class


def spread_of(rows: Shards) -> float:
    """The mean of ‖x - mean‖²."""
    return float(rows.sum(partial(_scatter, _mean_of(rows)))[0]) / rows.shape[0]


def fit_sharded(
    rows: Shards, spread: float, problem: Problem, settings: SolverSettings, progress: Progress
) -> Solution:
    """As `fit_linear` with "gradient", but with no outputs. The last column of w moves the bias,
    which is free only if there is no pool."""
    unit, has_pool = spread or 1.0, problem.C_unlabeled > 0
    problem, codes = problem.in_units_of(unit), problem.codes.astype(np.int32)
    origin = _mean_of(rows.only(problem.pool if has_pool else problem.labeled))
    space = FeatureSpace(None, slice(None), 1.0, spread**-0.5 if spread else 0.0, origin)
    marked = rows.marked(codes if has_pool else np.where(codes < 0, SKIPPED, codes))
    terms = replace(problem, codes=problem.codes[:0])  # each block has its own

    def loss_at(level: float) -> Loss:
        def loss(w: Floats) -> tuple[float, Floats]:
            weights = w[:, :-1]
            value, in_w, in_bias = marked.sum(partial(_loss_sums, space, terms, level, w))
            gradient = np.column_stack([weights + in_w, in_bias * (not has_pool)])
            return float(value + np.square(weights).sum() / 2), gradient

        return loss

    place = StreamedObjective(np.zeros((len(problem.targets), space.size + 1)))
    easier = map(loss_at, LEVELS if has_pool else [])
    end = follow(place, easier, loss_at(1), settings, progress)
    if has_pool and is_stuck(problem, *marked.sum(partial(_crossed, space, terms, place.w))):
        n_rows = int(SAMPLE_VALUES * len(codes) / max(rows.sum(_stored)[0], 1))
        some = stratified_sample(problem.codes, n_rows, np.random.default_rng(0))
        small = replace(problem, codes=problem.codes[some])
        small = replace(
            small, C_unlabeled=problem.C_unlabeled * len(problem.pool) / len(small.pool)
        )
        start = annealed_start(replace(space, X=rows.take(some)), small, settings)
        place = StreamedObjective(np.pad(start, [(0, 0), (0, 1)]))
        end = follow(place, [], loss_at(1), settings, no_progress)
    bias = problem.mean_label + place.w[:, -1]
    coef, intercept = space.in_terms_of_x(place.w[:, :-1], bias, space.size)
    return Solution(coef, intercept, np.empty((len(coef), 0)), *end).from_units_of(unit)


def _outputs(space: FeatureSpace, problem: Problem, w: Floats) -> Floats:
    return space.outputs(np.ascontiguousarray(w[:, :-1])) + (problem.mean_label + w[:, -1])[:, None]


def _loss_sums(
    space: FeatureSpace, problem: Problem, level: float, w: Floats, X: Matrix, codes: Marks
) -> Sums:
    space, problem = replace(space, X=X), replace(problem, codes=codes.astype(np.intp))
    value, slopes = smooth_loss(problem, level, np.zeros(len(codes)))(_outputs(space, problem, w))
    return value, space.combine(slopes), slopes.sum(axis=1)


def _crossed(space: FeatureSpace, problem: Problem, w: Floats, X: Matrix, codes: Marks) -> Sums:
    return (n_crossed(problem, _outputs(replace(space, X=X), problem, w)[:, codes < 0]),)


def _mean_of(rows: Shards) -> Floats:
    count, sums = rows.sum(_column_sums)
    return sums / count


def _column_sums(X: Matrix, _: Marks) -> Sums:
    return X.shape[0], X.shape[0] * moments_of(X).full_mean


def _scatter(mean: Floats, X: Matrix, _: Marks) -> Sums:
    """Σ ‖x - mean‖², by way of the block's own mean (Chan, Golub and LeVeque 1979)."""
    own = moments_of(X)
    return (X.shape[0] * (own.spread + np.square(own.full_mean - mean).sum()),)


def _stored(X: Matrix, _: Marks) -> Sums:
    return (X.size,)
