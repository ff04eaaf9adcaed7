"""The concave-convex procedure (Collobert, Sinz, Weston and Bottou 2006).

A pool row's loss is, up to a constant, R(f) + R(-f) with the ramp R(t) = H(t) - max(0, ramp - t).
Each step replaces the concave parts by their tangents at the current f. That leaves an SVM with two
copies of each pool row, y = +1 and y = -1, whose boxes are shifted:

    -β ≤ y a ≤ C* - β,  where β = C* if y f < ramp, and otherwise 0.

One more variable, unbounded and placed on the pool's centroid, enforces mean_pool f = mean_label.
"""

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Progress, no_progress
from sslcore.kernels._cache import RowCache
from sslcore.s3vm.problem import Problem
from sslcore.svm.machine import Machine, set_hinge
from sslcore.svm.qp import Solver


def fit_cccp(
    cache: RowCache, problem: Problem, tol: float, max_iter: int, progress: Progress = no_progress
) -> Machine:
    """Step from the supervised SVM until no β changes. The cache has the pool's centroid."""
    y, pool, n = problem.y, problem.pool, len(problem.y)
    row = np.append(np.repeat(np.arange(n), 1 + (y == 0)), n)
    signs = np.append(y, 0)[row]
    solver = Solver(cache, row)
    set_hinge(solver, signs, problem.C)
    solver.solve(tol)  # the supervised SVM

    copies = np.flatnonzero(signs == 0)[:-1].reshape(-1, 2)
    copy_signs = np.array([1.0, -1.0])
    solver.linear[copies] = copy_signs
    solver.linear[-1], solver.lower[-1], solver.upper[-1] = problem.mean_label, -np.inf, np.inf

    f = solver.outputs[:n] + solver.bias
    shifted = np.outer(f[pool], copy_signs) < problem.ramp
    # Between the ramps both copies pull in full, and cancel: that start takes no row of K.
    solver.a[copies[~shifted.any(axis=1)]] = problem.C_unlabeled * copy_signs
    n_iter, n_changed, status = 0, shifted.size, Status.CONVERGED
    while n_changed and status is Status.CONVERGED:
        pull = problem.C_unlabeled * np.where(shifted, -copy_signs, copy_signs)
        solver.lower[copies], solver.upper[copies] = np.minimum(pull, 0), np.maximum(pull, 0)
        status = solver.solve(tol)
        f = solver.outputs[:n] + solver.bias
        previous, shifted = shifted, np.outer(f[pool], copy_signs) < problem.ramp
        n_iter, n_changed = n_iter + 1, int((shifted != previous).sum())
        progress(1 - np.log1p(n_changed) / np.log1p(shifted.size))
        if n_changed and n_iter == max_iter:
            status = Status.MAX_ITER

    coef = solver.coef[:n].copy()
    coef[pool] += solver.coef[n] / len(pool)
    objective = solver.half_norm + problem.loss(f)
    return Machine(coef, solver.bias, f, objective, solver.gap, n_iter, status)
