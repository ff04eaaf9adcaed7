"""The global optimum with a kernel (Chapelle, Sindhwani and Keerthi 2006).

Minimise ½‖w‖² + C Σ_labeled H(y f) + C_unlabeled Σ_pool H(y f), also over the pool's y, in the
given counts. A node labels part of the pool. Its SVM leaves the rest out, so that SVM's dual value
bounds every labeling below it, solved in full or not.

Depth-first search takes little memory, but can lose itself under an early wrong choice, and proves
nothing until it ends. So it runs under a ceiling on the bound, which rises until it passes the best
labeling found. Each pass raises the proven bound.
"""

import math
from dataclasses import replace
from time import monotonic

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Floats, Progress, no_progress
from sslcore.kernels._cache import RowCache
from sslcore.s3vm.problem import Problem, Settings
from sslcore.s3vm.switching import fit_switching
from sslcore.svm.machine import Machine, hinge, set_hinge
from sslcore.svm.qp import Solver

MAX_ROWS = 1000
RISE = 1.5  # of the ceiling over the proven bound


def fit_branch_and_bound(
    cache: RowCache, problem: Problem, settings: Settings, progress: Progress = no_progress
) -> Machine:
    """Two classes. The machine's `gap` is its objective less the proven bound; `n_iter`, nodes."""
    search = _Search(cache, problem, settings)
    bound, finished = 0.0, False
    while not finished and monotonic() < search.deadline:
        lowest, finished = search.explore(RISE * bound)
        bound = min(max(bound, lowest), search.best.objective)
        progress(bound / search.best.objective if bound else 0)
    status = search.best.status if finished else Status.TIME_LIMIT
    gap = search.best.objective - bound
    return replace(search.best, gap=gap, n_iter=max(search.n_nodes, 1), status=status)


class _Search:
    def __init__(self, cache: RowCache, problem: Problem, settings: Settings) -> None:
        self.deadline, self.tol = monotonic() + settings.time_limit, settings.tol
        self.costs, (self.root,) = problem.costs(), problem.signs(problem.codes)
        self.due = problem.counts + np.bincount(problem.codes[problem.labeled])  # of -1 and of +1
        self.solver, self.n_nodes = Solver(cache, np.arange(len(self.root))), 0
        self.best = fit_switching(cache, problem, Settings(self.tol))

    def explore(self, ceiling: float) -> tuple[float, bool]:
        """Returns the lowest bound of a node not opened, and whether none needs to be."""
        solver, lowest, finished = self.solver, math.inf, True
        stack = [(self._completed(self.root.copy()), np.zeros_like(self.root), 0.0)]
        while stack and monotonic() < self.deadline:
            signs, solver.a[:], bound = stack.pop()
            is_leaf = bool(signs.all())
            set_hinge(solver, signs, self.costs)
            status = solver.solve(self.tol)
            if is_leaf and solver.dual < self.best.objective:
                status = solver.solve(max(self.tol / 1000, 1e-12))
                self._offer(signs, status)
            bound, self.n_nodes = max(bound, solver.dual), self.n_nodes + 1

            closed = is_leaf or bound >= (1 - self.tol) * self.best.objective
            if closed or bound > ceiling:
                lowest, finished = min(lowest, bound), finished and closed
                continue
            # The most confident row: its other label raises the bound most, and is soonest cut.
            f = solver.outputs[: len(signs)] + solver.bias
            row, a = np.where(signs, -1, np.abs(f)).argmax(), solver.a.copy()
            for sign in (-1, 1) if f[row] > 0 else (1, -1):
                child = signs.copy()
                child[row] = sign
                stack.append((self._completed(child), a, bound))
        return min([lowest, *(bound for _, _, bound in stack)]), finished and not stack

    def _completed(self, signs: Floats) -> Floats:
        """Once a label has all its rows, the rest take the other."""
        for sign, due in zip((-1, 1), self.due, strict=True):
            if np.count_nonzero(signs == sign) == due:
                signs[signs == 0] = -sign
        return signs

    def _offer(self, signs: Floats, status: Status) -> None:
        solver, n = self.solver, len(signs)
        f = solver.outputs[:n] + solver.bias
        objective = solver.half_norm + float(self.costs @ hinge(signs * f))
        if objective < self.best.objective:
            self.best = Machine(solver.coef[:n].copy(), solver.bias, f, objective, 0, 1, status)
