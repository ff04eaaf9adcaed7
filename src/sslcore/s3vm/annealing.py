"""Deterministic annealing (Sindhwani, Keerthi and Chapelle 2006).

The pool gets soft labels p in the class shares, and T times their entropy is taken from the
squared-hinge objective. When hot, that is convex. Its minimum is followed as T falls, by turns: the
best p for the outputs, then a Newton step for that p. The turns crawl wherever classes are forming,
so they are given Nesterov's momentum, which each temperature starts anew.
"""

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Progress, no_progress
from sslcore.optim._passes import put_columns
from sslcore.optim.balance import SoftLabels
from sslcore.optim.problem import Problem, Solution, SolverSettings
from sslcore.optim.space import Space
from sslcore.s3vm.square_hinge import SquareHinge

TEMPERATURES = 10 / 1.5 ** np.arange(30)  # in units of the loss, for one bit of entropy a row
FROZEN = 0.01  # impurity
# Above this impurity, the objective may be low only as all rows sit on the commonest class's side.
DECIDED = 0.5

# A Newton step's slack; and the gain at which turns end, over tol times the objective or the best
# turn's gain. Two classes part gradually, along a direction so faint that rough steps can reverse
# it. Many freeze at a stroke.
PATIENT, BRISK = (0.1, 0.01, 0), (0.5, 0.3, 25)


def fit_annealing(
    space: Space, problem: Problem, settings: SolverSettings, progress: Progress = no_progress
) -> Solution:
    """Returns the iterate of lowest objective. `max_iter` bounds the turns at one temperature."""
    model = SquareHinge(space, problem)
    newton, soft = model.newton, SoftLabels(problem.counts, settings.tol / 10)
    slack, of_objective, of_peak = PATIENT if len(problem.prior) == 2 else BRISK
    lowest, w, b = np.inf, newton.w, newton.b  # Newton's own, until there is a best
    n_iter, status = 0, Status.CONVERGED
    newton.step(settings.tol, slack)
    for temperature in TEMPERATURES / np.log2(len(problem.prior)):
        peak, run = 0.0, 0
        for turn in range(settings.max_iter):
            run = run + 1 if newton.extrapolate(run / (run + 3)) else 0
            soft.update(model.gains(), temperature)
            put_columns(newton.p, problem.pool, soft.p[-len(newton.p) :])
            newton.step(settings.tol, slack)
            n_iter, impurity = max(n_iter, turn + 1), soft.impurity()
            if impurity < DECIDED and (objective := model.objective()) < lowest:
                lowest, w, b = objective, newton.w.copy(), newton.b.copy()
            progress(1 - impurity)
            peak = max(peak, newton.decrease)
            negligible = settings.tol * max(of_objective * newton.objective, of_peak * peak)
            if newton.decrease <= negligible:
                break
        else:
            status = Status.MAX_ITER
        if impurity < FROZEN:
            break
    objective = lowest if lowest < np.inf else model.objective()  # equal rows never part
    return Solution(w, b, space.outputs(w) + b[:, None], objective, n_iter, status)
