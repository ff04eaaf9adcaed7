"""The S3VM with the squared hinge, whose pool is labeled from outside: hard, or softly."""

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Floats
from sslcore.linear._newton import FiniteNewton
from sslcore.linear.features import FeatureSpace
from sslcore.optim._passes import square_hinge_gains
from sslcore.optim.problem import Problem, Solution
from sslcore.optim.space import Space


class SquareHinge:
    """A Newton solver on the problem. Its pool starts with the prior for a label."""

    def __init__(self, space: Space, problem: Problem, start: Solution | None = None) -> None:
        self.problem = problem
        p = (1 + problem.signs(problem.codes)) / 2
        p[:, problem.pool] = problem.prior[problem.targets, None]
        w, b = (start.w, start.bias) if start else (None, None)
        self.newton = FiniteNewton(space, p, problem.costs(), w, b)
        self._gains = np.zeros((len(problem.prior), len(problem.pool)))

    def gains(self, leverage: Floats | None = None) -> Floats:
        """What each pool row's loss falls by in each class, from being in none.

        With `leverage`, a row's outputs are first moved back by that share of their label's pull.
        """
        f, p = self.newton.f, self.newton.p
        square_hinge_gains(f, p, self.problem.pool, leverage, self._gains[-len(f) :])
        return self._gains

    def objective(self) -> float:
        """After a step: the objective if each pool row were in the class that suits it best."""
        gains, p = self.gains(), self.newton.p
        gained = np.vdot(gains[-len(p) :], p.take(self.problem.pool, axis=1))
        best = gains.max(axis=0).sum()
        return self.newton.objective - self.problem.C_unlabeled * float(best - gained)


def fit_supervised(space: FeatureSpace, problem: Problem, tol: float) -> Solution:
    """The squared-hinge SVM of the labeled rows."""
    labeled = problem.labeled
    p = (1 + problem.signs(problem.codes[labeled])) / 2
    rows = space.of_rows(labeled) if len(problem.pool) else space
    newton = FiniteNewton(rows, p, np.full(len(labeled), problem.C))
    status = Status.CONVERGED if newton.solve(tol) else Status.UNSOLVED
    f = space.outputs(newton.w) + newton.b[:, None]
    return Solution(newton.w, newton.b, f, newton.objective, 1, status)
