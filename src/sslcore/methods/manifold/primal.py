"""LapSVM and LapRLS in the primal (Melacci and Belkin 2011). With f = K a + b, minimise

    ½ aᵀKa + C Σ_labeled loss + ½ C_graph fᵀMf,

where the loss is max(0, 1 - y f)² or (y - f)². Conjugate gradients in the kernel's inner product
are preconditioned by K at no cost: an iteration is one product with K, for all outputs at once.
"""

from dataclasses import dataclass

import numpy as np

from sslcore.algebra.optim.problem import Solution
from sslcore.algebra.optim.space import Space
from sslcore.base.status import Status
from sslcore.base.types import Floats, Indices, Progress, no_progress
from sslcore.methods.manifold.penalty import LaplacianPenalty

MAX_NEWTON_STEPS = 50


@dataclass(frozen=True)
class LabeledLoss:
    """The loss C Σ (y - f)² over the rows `labeled`, (n_labeled,).

    y holds ±1, in the shape (n_outputs, n_labeled). If `is_hinge`, a term is active only while
    y f < 1.
    """

    labeled: Indices
    y: Floats
    C: float
    is_hinge: bool

    def errors(self, f: Floats) -> tuple[Floats, Floats]:
        """Return f - y (0 where inactive) and a 0/1 array of the active terms, shaped as y."""
        active = (self.y * f < 1) | (not self.is_hinge)
        return (f - self.y) * active, active.astype(np.float64)


def minimise(
    space: Space,
    loss: LabeledLoss,
    roughness: LaplacianPenalty,
    C_graph: float,
    tol: float,
    max_iter: int,
    progress: Progress = no_progress,
) -> Solution:
    """Minimise the objective by nonlinear conjugate gradients.

    ½‖gradient‖² bounds what is left to gain, and the loop stops when it is under tol of the
    objective.
    """
    labeled, bias = loss.labeled, loss.y.mean(axis=1)
    w = direction = gradient = np.zeros((len(bias), space.size))
    # f leaves out the bias, and graph_slopes is C_graph M f.
    f, graph_slopes = space.outputs(w), space.outputs(w)
    square, worst = np.zeros(len(bias)), np.inf
    for n_iter in range(1, max_iter + 1):
        errors, _ = loss.errors(f[:, labeled] + bias[:, None])
        slopes = graph_slopes.copy()
        slopes[:, labeled] += 2 * loss.C * errors
        last, last_square, gradient = gradient, square, w + space.combine(slopes)
        square = space.inner(gradient, gradient)
        values = (space.inner(w, w) + _dots(f, graph_slopes)) / 2 + loss.C * _dots(errors, errors)
        excess = np.max(square / (2 * tol * values))
        if excess <= 1 or n_iter == max_iter:
            break
        worst = excess if n_iter == 1 else worst
        progress(1 - np.log(excess) / np.log(worst))

        # Polak and Ribière's rule, which on a quadratic is plain conjugate gradients.
        beta = _ratio(np.maximum(square - space.inner(gradient, last), 0), last_square)
        direction = beta[:, None] * direction - gradient
        change = space.outputs(direction)
        graph_change = C_graph * roughness.times(change.T).T
        slope = space.inner(w, direction) + _dots(graph_slopes, change)
        curvature = space.inner(direction, direction) + _dots(change, graph_change)
        step, bias = _line_search(loss, f[:, labeled], change[:, labeled], bias, slope, curvature)
        step = step[:, None]
        w = w + step * direction
        f = f + step * change
        graph_slopes = graph_slopes + step * graph_change
    status = Status.CONVERGED if excess <= 1 else Status.MAX_ITER
    return Solution(w, bias, f + bias[:, None], float(values.sum()), n_iter, status)


def _line_search(
    loss: LabeledLoss, f: Floats, change: Floats, bias: Floats, slope: Floats, curvature: Floats
) -> tuple[Floats, Floats]:
    """Return the t and b that minimise slope t + curvature t² / 2 + loss(f + t change + b).

    f and `change` have the shape (n_outputs, n_labeled), and all other arrays (n_outputs,). The
    function is piecewise quadratic, so Newton's method ends once a step keeps the same terms
    active.
    """

    def at(t: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
        errors, active = loss.errors(f + t[:, None] * change + b[:, None])
        return t * (slope + curvature * t / 2) + loss.C * _dots(errors, errors), errors, active

    t, b, damping = np.zeros(len(f)), bias, np.ones(len(f))
    value, errors, active = at(t, b)
    for _ in range(MAX_NEWTON_STEPS):
        sizes = active.sum(axis=1)
        mean_change = _ratio(_dots(active, change), sizes)
        centred = active * (change - mean_change[:, None])
        dt = -_ratio(
            slope + curvature * t + 2 * loss.C * _dots(errors, centred),
            curvature + 2 * loss.C * _dots(centred, centred),
        )
        db = -_ratio(errors.sum(axis=1), sizes) - dt * mean_change
        trial = at(t + damping * dt, b + damping * db)
        is_exact = (damping == 1) & (trial[2] == active).all(axis=1)
        taken = is_exact | (trial[0] <= value)
        t, b = t + taken * damping * dt, b + taken * damping * db
        if is_exact.all():
            break
        damping = np.where(taken, 1, damping / 4)
        value, errors, active = trial if taken.all() else at(t, b)
    return t, b


def _dots(u: Floats, v: Floats) -> Floats:
    return np.einsum("ij,ij->i", u, v)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
