"""L-BFGS for ½‖w‖² + loss(f), with f = w·z + a fixed bias, over all machines at once.

The line search moves the outputs alone, so an iteration takes one product with the rows in each
direction, however many lengths it tries.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Floats
from sslcore.optim._passes import add_scaled, row_dots
from sslcore.optim.space import Space, gradient_goal

# The loss of the outputs f, and its derivative in f.
Loss: TypeAlias = Callable[[Floats], tuple[float, Floats]]

MEMORY = 6
MAX_TRIALS = 50  # of a line search
DECREASE, FLATTENING = 1e-4, 0.9  # Wolfe's constants


class Lbfgs:
    """w and its outputs, from a start. Each call of `minimise` starts where the last one ended."""

    def __init__(self, space: Space, bias: Floats, w: Floats | None = None) -> None:
        self.space, self.objective = space, math.inf
        self.w = np.zeros((len(bias), space.size)) if w is None else w
        self.f = space.outputs(self.w) + bias[:, None]
        # A step s, the change y in the gradient, and s·y. They outlive a change of the loss.
        self.pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)

    def minimise(self, loss: Loss, tol: float, max_iter: int) -> tuple[int, Status]:
        """Iterate until the gradient meets its goal; count the iterations."""
        value, slopes = loss(self.f)
        self.objective = self._inner(self.w, self.w) / 2 + value
        gradient, n_iter = self.w + self.space.combine(slopes), 0
        while self._inner(gradient, gradient) > self._goal(tol):
            if n_iter == max_iter:
                return n_iter, Status.MAX_ITER
            step = self._direction(gradient)
            found = self._search(loss, step, self._inner(gradient, step))
            if found is None:
                return n_iter, Status.UNSOLVED
            previous, gradient = gradient, self.w + self.space.combine(found)
            change, n_iter = gradient - previous, n_iter + 1
            if (bend := self._inner(step, change)) > 0:  # as Wolfe promises, but for rounding
                self.pairs.append((step, change, bend))
        return n_iter, Status.CONVERGED

    def _goal(self, tol: float) -> float:
        return gradient_goal(tol, self.objective, self._inner(self.w, self.w))

    def _inner(self, u: Floats, v: Floats) -> float:
        return float(self.space.inner(u, v).sum())

    def _direction(self, gradient: Floats) -> Floats:
        """The two-loop recursion; with no pair yet, a step of length 1 at most."""
        if not self.pairs:
            return -gradient / math.sqrt(1 + self._inner(gradient, gradient))
        direction, each, weights = -gradient, np.ones(len(gradient)), []
        for step, change, bend in reversed(self.pairs):
            weights.append(self._inner(step, direction) / bend)
            add_scaled(direction, -weights[-1] * each, change)
        _, change, bend = self.pairs[-1]
        direction *= bend / self._inner(change, change)
        for step, change, bend in self.pairs:
            weight = weights.pop() - self._inner(change, direction) / bend
            add_scaled(direction, weight * each, step)
        return direction

    def _search(self, loss: Loss, step: Floats, descent: float) -> Floats | None:
        """Scale the step until the weak Wolfe conditions hold, by doubling and bisection; take it.

        Returns the loss's slopes there, or None if no length will do.
        """
        f_step, w = self.space.outputs(step), self.w
        norm, cross, square = self._inner(w, w), self._inner(w, step), self._inner(step, step)
        low, t, high = 0.0, 1.0, math.inf
        for _ in range(MAX_TRIALS):
            f = self.f + t * f_step
            value, slopes = loss(f)
            objective = norm / 2 + t * cross + t * t * square / 2 + value
            slope = cross + t * square + row_dots(slopes, f_step).sum()
            # Where rounding hides the gain, the slope still shows it (Hager and Zhang 2005).
            is_level = abs(objective - self.objective) <= 1e-13 * self.objective
            gains = (
                slope < -descent
                if is_level
                else objective <= self.objective + DECREASE * t * descent
            )
            if not gains:
                high = t
            elif slope < FLATTENING * descent:
                low = t
            else:
                step *= t
                self.w, self.f, self.objective = w + step, f, objective
                return slopes
            t = 2 * t if high == math.inf else (low + high) / 2
        return None
