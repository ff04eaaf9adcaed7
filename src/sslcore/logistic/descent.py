"""Minimise  ½‖W‖² + C Σ_labeled -log p_y + C_unlabeled Σ_pool penalty + BALANCE C L · imbalance.

It is not convex, so the minimum is followed from the supervised one as the pool's cost rises. Of
two classes the first has no weights, as in scikit-learn. The last column of the unknowns is the
bias, in units that bring its curvature near that of the weights.
"""

from functools import partial

import numpy as np

from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Matrix, Progress, no_progress
from sslcore.kernels.moments import Moments
from sslcore.linear.features import feature_space
from sslcore.logistic.penalties import Penalty, imbalance
from sslcore.optim.objective import StreamedObjective
from sslcore.optim.problem import Problem, Solution, SolverSettings
from sslcore.optim.space import Space
from sslcore.s3vm.gradient import LEVELS, follow

BALANCE = 10.0
BIAS_CURVATURE = 50.0  # about; that of the weights runs from 1 to some hundreds


def fit_logistic(
    X: Matrix,
    moments: Moments,
    problem: Problem,
    penalty: Penalty,
    settings: SolverSettings,
    progress: Progress = no_progress,
) -> Solution:
    """The costs and the objective are for rows of total variance 1; the weights are X's own."""
    with serial_blas():
        members = problem.pool if problem.C_unlabeled else problem.labeled
        space = feature_space(X, moments, members, settings.tol)
        at_level = partial(partial, objective, space, problem, penalty)
        place = StreamedObjective(np.zeros((len(problem.targets), space.size + 1)))
        easier = map(at_level, LEVELS if problem.C_unlabeled else [])
        end = follow(place, easier, at_level(1.0), settings, progress)
        W, b = np.ascontiguousarray(place.w[:, :-1]), _bias_unit(problem) * place.w[:, -1]
        coef, intercept = space.in_terms_of_x(W, b, X.shape[1])
        return Solution(coef, intercept, space.outputs(W) + b[:, None], *end)


def objective(
    space: Space, problem: Problem, penalty: Penalty, level: float, unknowns: Floats
) -> tuple[float, Floats]:
    """With its gradient, at this share of the pool's cost."""
    W, m = np.ascontiguousarray(unknowns[:, :-1]), len(unknowns)
    log_p = problem.by_class(space.outputs(W) + _bias_unit(problem) * unknowns[:, -1:])
    log_p -= log_p.max(axis=0)
    p = np.exp(np.maximum(log_p, -200))  # subnormal numbers would be slow
    totals = p.sum(axis=0)
    p /= totals
    log_p -= np.log(totals)

    given = problem.codes[problem.labeled], problem.labeled
    value, in_W = np.vdot(W, W) / 2 - problem.C * log_p[given].sum(), W.copy()
    slopes = problem.C * p * (problem.codes >= 0)
    slopes[given] -= problem.C
    if cost := level * problem.C_unlabeled:
        p, log_p = p.take(problem.pool, axis=1), log_p.take(problem.pool, axis=1)
        doubt, in_logits, direct = penalty(problem.by_class(W), p, log_p)
        tilt, in_tilt = imbalance(problem.prior, p)
        weight = BALANCE * problem.C * len(problem.labeled)
        value += cost * doubt + weight * tilt
        slopes[:, problem.pool] = cost * in_logits + weight * in_tilt
        in_W += cost * np.atleast_2d(direct)[-m:]
    slopes = slopes[-m:]
    in_bias = _bias_unit(problem) * slopes.sum(axis=1)
    return float(value), np.column_stack([in_W + space.combine(slopes), in_bias])


def _bias_unit(problem: Problem) -> float:
    weight = problem.C * len(problem.labeled) * (BALANCE if problem.C_unlabeled else 1)
    return (BIAS_CURVATURE * len(problem.prior) / weight) ** 0.5
