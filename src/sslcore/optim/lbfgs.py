"""L-BFGS, over all machines at once."""

import math
from collections import deque

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Floats
from sslcore.optim._passes import add_scaled
from sslcore.optim.objective import Loss, Objective
from sslcore.optim.space import gradient_goal

MEMORY = 6
MAX_TRIALS = 50  # of a line search
DECREASE, FLATTENING = 1e-4, 0.9  # Wolfe's constants


class Lbfgs:
    """It moves `place`. Each call of `minimise` starts where the last one ended."""

    def __init__(self, place: Objective) -> None:
        self.place, self.objective = place, math.inf
        # A step s, the change y in the gradient, and s·y. They outlive a change of the loss.
        self.pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)

    def minimise(self, loss: Loss, tol: float, max_iter: int) -> tuple[int, Status]:
        """Iterate until the gradient meets its goal; count the iterations."""
        inner, n_iter = self.place.inner, 0
        self.objective, gradient = self.place.evaluate(loss)
        while self.place.residual(gradient, step := self._direction(gradient)) > self._goal(tol):
            if n_iter == max_iter:
                return n_iter, Status.MAX_ITER
            found = self._search(loss, step, inner(gradient, step))
            if found is None:
                return n_iter, Status.UNSOLVED
            change, gradient, n_iter = found - gradient, found, n_iter + 1
            if (bend := inner(step, change)) > 0:  # as Wolfe promises, but for rounding
                self.pairs.append((step, change, bend))
        return n_iter, Status.CONVERGED

    def _goal(self, tol: float) -> float:
        return gradient_goal(tol, self.objective, self.place.inner(self.place.w, self.place.w))

    def _direction(self, gradient: Floats) -> Floats:
        """The two-loop recursion."""
        if not self.pairs:
            return self.place.first_step(gradient)
        inner = self.place.inner
        direction, each, weights = -gradient, np.ones(len(gradient)), []
        for step, change, bend in reversed(self.pairs):
            weights.append(inner(step, direction) / bend)
            add_scaled(direction, -weights[-1] * each, change)
        _, change, bend = self.pairs[-1]
        direction *= bend / inner(change, change)
        for step, change, bend in self.pairs:
            weight = weights.pop() - inner(change, direction) / bend
            add_scaled(direction, weight * each, step)
        return direction

    def _search(self, loss: Loss, step: Floats, descent: float) -> Floats | None:
        """Scale the step until the weak Wolfe conditions hold, by doubling and bisection; take it.

        Returns the gradient there, or None if no length will do.
        """
        line = self.place.line(loss, step)
        low, t, high = 0.0, 1.0, math.inf
        for _ in range(MAX_TRIALS):
            trial = line(t)
            # Where rounding hides the gain, the slope still shows it (Hager and Zhang 2005).
            is_level = abs(trial.objective - self.objective) <= 1e-13 * self.objective
            gains = (
                trial.slope < -descent
                if is_level
                else trial.objective <= self.objective + DECREASE * t * descent
            )
            if not gains:
                high = t
            elif trial.slope < FLATTENING * descent:
                low = t
            else:
                self.objective, gradient = trial.objective, trial.take()
                step *= t
                return gradient
            t = 2 * t if high == math.inf else (low + high) / 2
        return None
