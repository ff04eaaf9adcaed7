"""Descent on a smooth S3VM (Chapelle and Zien 2005; Chapelle, Chi and Zien 2006):

    minimise  ½‖w‖² + C Σ_labeled H(y f)² + C_unlabeled Σ_pool exp(-s f²).

The space is centred on the pool, so fixing the bias at the pool's mean label keeps the balance and
leaves no constraint. With k > 2 classes the machines' w also sum to 0. A row's outputs then sum to
2 - k, as its labels do, so it cannot avoid the loss by being in no class, or in several.

Both methods follow the minimum through a sequence of easier objectives.
"""

from collections.abc import Iterable

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Floats, Progress, no_progress
from sslcore.optim._passes import bumps
from sslcore.optim.lbfgs import Lbfgs
from sslcore.optim.losses import SHARPNESS, bump_shape, square_hinge
from sslcore.optim.objective import CachedObjective, Loss, Objective
from sslcore.optim.problem import Problem, Solution, SolverSettings
from sslcore.optim.space import Space
from sslcore.s3vm.annealing import fit_annealing

STEPS = 10
LEVELS = 2.0 ** np.arange(-STEPS, 0)  # of the pool's cost
LOOSE = 3  # times tol, for every objective but the last


def fit_gradient(
    space: Space, problem: Problem, settings: SolverSettings, progress: Progress = no_progress
) -> Solution:
    """The pool's cost doubles at each step."""
    sharp = np.zeros(len(problem.codes))
    losses = (smooth_loss(problem, level, sharp) for level in LEVELS)
    return _unless_stuck(
        _follow(space, problem, losses, settings, progress), space, problem, settings
    )


def fit_continuation(
    space: Space, problem: Problem, settings: SolverSettings, progress: Progress = no_progress
) -> Solution:
    """The objective is convolved with exp(-‖w‖² / γ), from a γ that makes it convex down to 0.

    That gives row i's output the variance γ ‖z_i‖² / 2. The labeled loss is convex as it is, and
    sparing it leads to a lower minimum about as often as not: so both ways are followed.
    """
    square_norms = space.square_norms()
    first = convex_smoothing(space, problem, square_norms)
    last = 1 / (20 * SHARPNESS * (square_norms.max() or 1))  # adds 5% to any bump's variance
    widths = np.geomspace(max(first, last), last, STEPS)

    def smoothing(smoothed: Floats, before: float) -> Solution:
        losses = (smooth_loss(problem, 1, width * smoothed / 2) for width in widths)
        return _follow(space, problem, losses, settings, lambda done: progress(before + done / 2))

    ends = smoothing(square_norms, 0), smoothing(square_norms * (problem.codes < 0), 0.5)
    return _unless_stuck(min(ends, key=lambda end: end.objective), space, problem, settings)


def smooth_loss(problem: Problem, level: float, variance: Floats) -> Loss:
    """The loss at this share of the pool's cost, averaged over outputs with this variance."""
    labeled = problem.labeled
    y = problem.signs(problem.codes[labeled])
    heights, rates = bump_shape(variance)
    heights *= level * problem.C_unlabeled * (problem.codes < 0)
    is_tied = len(problem.targets) > 1 and problem.C_unlabeled > 0

    def loss(f: Floats) -> tuple[float, Floats]:
        if is_tied:  # or a long step would magnify the rounding in the sum of the w
            f = f - (f.mean(axis=0) - problem.mean_label.mean())
        values, slopes = bumps(f, heights, rates)
        losses, derivatives = square_hinge(y * f[:, labeled], variance[labeled])
        slopes[:, labeled] = problem.C * y * derivatives
        if is_tied:  # so that every step keeps the sum of the w
            slopes -= slopes.mean(axis=0)
        return float(values.sum() + problem.C * losses.sum()), slopes

    return loss


def convex_smoothing(space: Space, problem: Problem, square_norms: Floats) -> float:
    """(2 C_unlabeled λ)^⅔ / s^⅓, with λ the top eigenvalue of Σ_pool z zᵀ / ‖z‖³.

    A bump's curvature is at least -2s (s γ ‖z‖²)^(-3/2), so from here on ½‖w‖² outweighs them all.
    """
    counted = (problem.codes < 0) & (square_norms > 1e-6)  # a row at the centre bends nothing
    weights = counted * np.where(counted, square_norms, 1) ** -1.5
    outputs, top = np.random.default_rng(0).standard_normal((1, len(weights))), 0.0
    for _ in range(100):  # the power method
        vector = space.combine(weights * outputs)
        (length,) = np.sqrt(space.inner(vector, vector))
        previous, top = top, length
        if abs(top - previous) <= 1e-3 * top:
            break
        outputs = space.outputs(vector / length)
    return (2 * problem.C_unlabeled * top) ** (2 / 3) / SHARPNESS ** (1 / 3)


def follow(
    place: Objective,
    easier: Iterable[Loss],
    loss: Loss,
    settings: SolverSettings,
    progress: Progress,
) -> tuple[float, int, Status]:
    """Minimise each easier loss in turn, then the true one. Each has `max_iter` a machine.

    Returns the objective, the most iterations that one took, and how the last ended.
    """
    solver, counts, max_iter = Lbfgs(place), [1], settings.max_iter * len(place.w)
    for number, easy in enumerate(easier, 1):
        counts.append(solver.minimise(easy, LOOSE * settings.tol, max_iter)[0])
        progress(number / (STEPS + 1))
    n_iter, status = solver.minimise(loss, settings.tol, max_iter)
    return solver.objective, max(n_iter, *counts), status


def n_crossed(problem: Problem, pool_outputs: Floats) -> int:
    """The outputs on their machine's rarer side."""
    rarer_side = np.where(problem.mean_label > 0, -1, 1)[:, None]
    return int(np.count_nonzero(rarer_side * pool_outputs > 0))


def is_stuck(problem: Problem, crossed: int) -> bool:
    """A rare class's mean label lies on the bump's convex flank, which can hold the whole pool.

    If most rows that are due on a machine's rarer side never got there, the mean is all that is
    left of the balance, however low the objective. Then descend from annealing's solution instead.
    """
    return bool(crossed < len(problem.pool) * (1 - np.abs(problem.mean_label)).sum() / 4)


def annealed_start(space: Space, problem: Problem, settings: SolverSettings) -> Floats:
    w = fit_annealing(space, problem, settings).w
    return w - w.mean(axis=0) if len(w) > 1 else w


def _follow(
    space: Space,
    problem: Problem,
    easier: Iterable[Loss],
    settings: SolverSettings,
    progress: Progress,
    start: Floats | None = None,
) -> Solution:
    place = CachedObjective(space, problem.mean_label, start)
    loss = smooth_loss(problem, 1, np.zeros(len(problem.codes)))
    end = follow(place, easier, loss, settings, progress)
    return Solution(place.w, problem.mean_label, place.f, *end)


def _unless_stuck(
    end: Solution, space: Space, problem: Problem, settings: SolverSettings
) -> Solution:
    if not is_stuck(problem, n_crossed(problem, end.outputs[:, problem.pool])):
        return end
    return _follow(
        space, problem, [], settings, no_progress, annealed_start(space, problem, settings)
    )
