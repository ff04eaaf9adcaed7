"""Label switching (Joachims 1999).

The pool is labeled by the supervised SVM's ranking, in the given shares. Its cost then rises by
levels, and at each, labels are swapped in pairs, which keeps the shares, while that lowers

    ½‖w‖² + C Σ_labeled H(y f) + cost Σ_pool H(y f).

Every pair that gains is swapped before a refit, where SVMlight swaps the best one.
"""

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Progress, no_progress
from sslcore.kernels._cache import RowCache
from sslcore.s3vm._switching import switch_until_stable
from sslcore.s3vm.problem import Problem
from sslcore.svm.machine import Machine, hinge, set_hinge
from sslcore.svm.qp import Solver

LEVELS = np.minimum(1e-5 * 1.5 ** np.arange(30), 1)  # of C_unlabeled; only the last is 1


def fit_switching(
    cache: RowCache, problem: Problem, tol: float, max_iter: int, progress: Progress = no_progress
) -> Machine:
    """`max_iter` bounds the refits at one level. The problem's ramp plays no part."""
    labeled, pool, n = problem.labeled, problem.pool, len(problem.y)
    solver = Solver(cache, np.arange(n))
    set_hinge(solver, problem.y, problem.C)
    solver.solve(tol)

    signs = problem.y.copy()
    ranked = pool[np.argsort(-solver.outputs[pool], kind="stable")]
    n_positive = round(problem.positive_share * len(pool))
    signs[ranked[:n_positive]], signs[ranked[n_positive:]] = 1, -1

    n_iter, status = 0, Status.CONVERGED
    for number, level in enumerate(LEVELS):
        if number > 0:
            # Most of the pool sits at 0 or at its cost, and will at this level too.
            kept = solver.a[labeled]
            solver.scale(level / LEVELS[number - 1])
            solver.a[labeled] = kept
        costs = np.where(problem.y, problem.C, level * problem.C_unlabeled)
        set_hinge(solver, signs, costs)
        refits, solved, stable = switch_until_stable(solver.smo, pool, tol, max_iter)
        signs = solver.linear.copy()
        n_iter = max(n_iter, refits)
        progress((number + 1) / len(LEVELS))
        if not solved:
            status = Status.UNSOLVED
            break
        if not stable:
            status = Status.MAX_ITER

    f = solver.outputs[:n] + solver.bias
    costs[pool] = problem.C_unlabeled
    objective = solver.half_norm + float(costs @ hinge(signs * f))
    return Machine(solver.coef[:n], solver.bias, f, objective, solver.gap, n_iter, status)
