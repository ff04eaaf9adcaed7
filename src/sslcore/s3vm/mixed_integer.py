"""The global optimum with a 1-norm (Bennett and Demiriz 1998), through SciPy's HiGHS:

    minimise  ‖w‖₁ + Σ cost ξ,  subject to  f + ξ ≥ 1 - M (1 - d)  and  -f + ξ ≥ 1 - M' d,

summed over the machines, where d is 1 for a row of the machine's class and otherwise 0. The pool's
d are variables too, and keep the class counts. The variables are each machine's w⁺, w⁻ and b, then
every ξ, then every d.
"""

import threading
import time
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import milp

from sslcore._base.status import Status
from sslcore._base.types import Floats, Indices, Progress, no_progress
from sslcore.linear.features import FeatureSpace
from sslcore.optim.problem import Problem, Solution, SolverSettings
from sslcore.s3vm.objective import balanced_codes, balanced_loss

MAX_BINARIES = 500
MAX_VALUES = 200_000  # of X, times the machines


def fit_mixed_integer(
    space: FeatureSpace,
    problem: Problem,
    settings: SolverSettings,
    progress: Progress = no_progress,
) -> Solution:
    """The solution's `n_iter` counts nodes."""
    deadline = time.monotonic() + settings.time_limit
    program = MixedIntegerProgram(space, problem)
    best = program.descend(deadline)
    progress(0.1)
    result = program.search(best.objective, settings.tol, deadline)
    if result.x is not None:
        # Within the solver's tolerance on d, M would let ξ off a little: so fit those labels anew.
        found = program.fit(program.codes_of(result.x))
        best = min(best, found, key=lambda solution: solution.objective)
    best = replace(best, n_iter=max(result.mip_node_count or 0, 1))
    return best.bounded(result.mip_dual_bound or 0.0, settings.tol, timed_out=result.status == 1)


class MixedIntegerProgram:
    def __init__(self, space: FeatureSpace, problem: Problem) -> None:
        self.space, self.problem = space, problem
        self.m, self.n = m, n = len(problem.targets), len(problem.codes)
        # A column is moved to the origin unless that would fill its zeros: then b makes up for it.
        Z = sp.csr_array(space.X, dtype=np.float64, copy=True)
        moved = space.origin * (np.bincount(Z.indices, minlength=space.size) == n)
        Z.data = space.scale * (Z.data - moved[Z.indices])
        self.shift = space.scale * (space.origin - moved)
        self.reach = abs(Z).max(axis=1).toarray().ravel()  # ‖z‖∞
        self.outputs = sp.kron(sp.eye_array(m), sp.hstack([Z, -Z, np.ones((n, 1))]), format="csr")
        is_weight = np.tile(np.append(np.ones(2 * space.size), 0), m)
        self.prices = np.concatenate([is_weight, np.tile(problem.costs(), m)])
        self.lowest = np.concatenate([np.where(is_weight, 0, -np.inf), np.zeros(m * n)])

    def fit(self, codes: Indices) -> Solution:
        """The linear program of these labels, where -1 leaves a row out. Its objective has all."""
        y = self.problem.signs(codes).ravel()
        result = _solve(
            self.prices,
            bounds=(self.lowest, np.inf),
            constraints=(self._margins(y), abs(y), np.inf),
        )
        if result.x is None:
            raise ValueError(f"The linear program failed: {result.message} Try the default C.")
        machines = result.x[: self.outputs.shape[1]].reshape(self.m, -1)
        w = np.subtract(*np.hsplit(machines[:, :-1], 2))
        bias = machines[:, -1] + w @ self.shift
        f = self.space.outputs(w) + bias[:, None]
        objective = float(np.abs(w).sum()) + balanced_loss(f, self.problem)
        return Solution(w, bias, f, objective, 1, Status.CONVERGED)

    def descend(self, deadline: float) -> Solution:
        """Successive linear programs (Fung and Mangasarian 2001), from the supervised one.

        The pool's loss is a minimum over its labels, so concave: fixing the best is a tangent.
        """
        best = self.fit(self.problem.codes)
        while time.monotonic() < deadline:
            following = self.fit(balanced_codes(best.outputs, self.problem))
            if following.objective >= (1 - 1e-9) * best.objective:
                break
            best = following
        return best

    def search(self, ceiling: float, tol: float, deadline: float) -> Any:
        """Solve the whole program, given an objective that some solution has."""
        problem, m, n = self.problem, self.m, self.n
        y = problem.signs(problem.codes)
        below, above = (self._big(y == sign, ceiling) for sign in (1, -1))
        in_pool = sp.csr_array((problem.codes < 0)[None].astype(float))
        blocks = [
            [self._margins(np.ones(m * n)), sp.diags_array(-below)],
            [self._margins(-np.ones(m * n)), sp.diags_array(above)],
            [None, sp.kron(sp.eye_array(m), in_pool)],
        ]
        sums = problem.counts[problem.targets]
        if m > 1:  # a row has one class
            blocks.append([None, sp.hstack([sp.eye_array(n)] * m)])
            sums = np.append(sums, np.ones(n))
        least = np.concatenate([1 - below, np.ones(m * n), sums])
        most = np.concatenate([np.full(2 * m * n, np.inf), sums])
        unbounded = np.full(len(self.prices), np.inf)
        return _solve(
            np.append(self.prices, np.zeros(m * n)),
            integrality=np.append(np.zeros_like(self.prices), np.ones(m * n)),
            bounds=(np.append(self.lowest, y > 0), np.append(unbounded, y >= 0)),
            constraints=(sp.block_array(blocks, format="csr"), least, most),
            options={"mip_rel_gap": tol, "time_limit": max(deadline - time.monotonic(), 0)},
        )

    def codes_of(self, x: Floats) -> Indices:
        d = x[len(self.prices) :].reshape(self.m, self.n)
        return self.problem.by_class(d - 0.5).argmax(axis=0)

    def _margins(self, y: Floats) -> Any:
        """The rows y f + ξ."""
        return sp.hstack([sp.diags_array(y) @ self.outputs, sp.eye_array(len(y))], format="csr")

    def _big(self, labeled: Any, ceiling: float) -> Floats:
        """An M that cuts off no solution under the ceiling, from each machine's rows of one sign y.

        For such a row j, 1 - y f_i ≤ ξ_j + ‖w‖₁ ‖z_i - z_j‖∞, while ‖w‖₁ + C ξ_j ≤ ceiling.
        """
        nearest = np.where(labeled, self.reach, np.inf).min(axis=1, keepdims=True)
        return (ceiling * np.maximum(1 / self.problem.C, self.reach + nearest)).ravel()


def _solve(prices: Floats, **program: Any) -> Any:
    """`milp` is deaf to Ctrl-C, so it runs on a thread that an interrupt can leave behind."""
    result: Future[Any] = Future()

    def run() -> None:
        try:
            result.set_result(milp(prices, **program))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not result.done():
        wait([result], timeout=0.1)
    return result.result()
