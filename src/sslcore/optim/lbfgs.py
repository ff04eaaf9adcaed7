"""L-BFGS for ½‖w‖² + loss(f), with f = w·z + a fixed bias.

Each machine has its own memory and step length, and all iterate in step. The line search moves the
outputs alone, so an iteration takes one product with the rows in each direction.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Floats, Mask
from sslcore.optim._passes import add_scaled, row_dots
from sslcore.optim.space import Space

# Each machine's loss of the outputs f, and its derivative in f.
Loss: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]

MEMORY = 6
MAX_TRIALS = 40  # of a line search
DECREASE, FLATTENING = 1e-4, 0.9  # Wolfe's constants


class Lbfgs:
    """w and its outputs, from 0. Each call of `minimise` starts where the last one ended."""

    def __init__(self, space: Space, bias: Floats) -> None:
        self.space = space
        self.w = np.zeros((len(bias), space.size))
        self.f = space.outputs(self.w) + bias[:, None]
        self.objectives = np.zeros(len(bias))
        # A step s, the change y in the gradient, and 1 / s·y. They outlive a change of the loss.
        self.pairs: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=MEMORY)

    def minimise(self, loss: Loss, tol: float, max_iter: int) -> tuple[int, Status]:
        """Iterate until ‖gradient‖² / 2 is within tol² of the objective; count the iterations.

        Where the loss is convex, the objective is then as near as that to its minimum.
        """
        inner = self.space.inner
        losses, slopes = loss(self.f)
        self.objectives = inner(self.w, self.w) / 2 + losses
        gradient = self.w + self.space.combine(slopes)
        stalled = np.zeros(len(self.w), dtype=bool)
        for n_iter in range(max_iter + 1):
            moving = (inner(gradient, gradient) > 2 * tol**2 * self.objectives) & ~stalled
            if not moving.any() or n_iter == max_iter:
                break
            step = self._direction(gradient)
            lengths, slopes = self._search(loss, step, inner(gradient, step), moving)
            stalled |= moving & (lengths == 0)
            step *= lengths[:, None]
            self.w += step
            previous, gradient = gradient, self.w + _for_some(moving, self.space.combine, slopes)
            gradient[~moving] = previous[~moving]
            change = gradient - previous
            self.pairs.append((step, change, _reciprocal(inner(step, change))))
        if moving.any():
            return n_iter, Status.MAX_ITER
        return n_iter, Status.UNSOLVED if stalled.any() else Status.CONVERGED

    def _direction(self, gradient: Floats) -> Floats:
        """The two-loop recursion. A machine that stood still has 1 / s·y = 0, which skips it."""
        inner, direction = self.space.inner, -gradient
        weights = []
        for step, change, rho in reversed(self.pairs):
            weights.append(rho * inner(step, direction))
            add_scaled(direction, -weights[-1], change)
        direction *= self._scale(reversed(self.pairs), gradient)[:, None]
        for step, change, rho in self.pairs:
            add_scaled(direction, weights.pop() - rho * inner(change, direction), step)
        return direction

    def _scale(self, pairs: Iterable[tuple[Floats, Floats, Floats]], gradient: Floats) -> Floats:
        """s·y / y·y of each machine's newest pair; with none, a step of length 1 at most."""
        scale = np.zeros(len(gradient))
        for _, change, rho in pairs:
            scale = np.where(scale > 0, scale, _reciprocal(rho * self.space.inner(change, change)))
            if scale.all():
                return scale
        return np.where(scale > 0, scale, (1 + self.space.inner(gradient, gradient)) ** -0.5)

    def _search(
        self, loss: Loss, step: Floats, descent: Floats, moving: Mask
    ) -> tuple[Floats, Floats]:
        """Move f to where the weak Wolfe conditions hold, by doubling and bisection.

        Returns the lengths, 0 where rounding hides every gain, and the loss's slopes there.
        """
        inner, f_step = self.space.inner, _for_some(moving, self.space.outputs, step)
        norm, cross, square = inner(self.w, self.w), inner(self.w, step), inner(step, step)
        low, high = np.zeros(len(step)), np.full(len(step), np.inf)
        t = moving.astype(float)
        for trial in range(MAX_TRIALS + 1):
            f = self.f.copy()
            add_scaled(f, t, f_step)
            losses, slopes = loss(f)
            objectives = norm / 2 + t * cross + t * t * square / 2 + losses
            too_far = ~(objectives <= self.objectives + DECREASE * t * descent) & (t > low)
            too_near = (
                cross + t * square + row_dots(slopes, f_step) < FLATTENING * descent
            ) & moving
            if not (too_far | too_near).any() or trial == MAX_TRIALS:
                break
            low, high = np.where(too_near & ~too_far, t, low), np.where(too_far, t, high)
            further = np.where(np.isinf(high), 2 * t, (low + high) / 2)
            t = np.where(too_far | too_near, further if trial < MAX_TRIALS - 1 else low, t)
        self.f, self.objectives = f, objectives
        return t, slopes


def _for_some(machines: Mask, product: Callable[[Floats], Floats], operand: Floats) -> Floats:
    """The product for these machines, and zeros for those that are done."""
    if machines.all():
        return product(operand)
    some = product(operand[machines])
    out = np.zeros((len(machines), some.shape[1]))
    out[machines] = some
    return out


def _reciprocal(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-150)
