"""Where a descent stands, and what it can see from there."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from sslcore._base.types import Floats
from sslcore.optim._passes import row_dots
from sslcore.optim.space import Space

# A value and its derivative: of the loss in the outputs f, or of the whole objective in w.
Loss: TypeAlias = Callable[[Floats], tuple[float, Floats]]


@dataclass(frozen=True)
class LinePoint:
    """A point on a line. `take` moves there, and returns the gradient."""

    objective: float
    slope: float
    take: Callable[[], Floats]


class Objective(ABC):
    w: Floats

    @abstractmethod
    def inner(self, u: Floats, v: Floats) -> float: ...

    @abstractmethod
    def evaluate(self, loss: Loss) -> tuple[float, Floats]:
        """The objective at w, and its gradient."""

    @abstractmethod
    def line(self, loss: Loss, step: Floats) -> Callable[[float], LinePoint]:
        """w + t step, for any t."""

    def first_step(self, gradient: Floats) -> Floats:
        """With nothing known of the curvature, it is of length 1 at most."""
        return -gradient / math.sqrt(1 + self.inner(gradient, gradient))

    def residual(self, gradient: Floats, step: Floats) -> float:
        """Twice what is left to gain. Where the curvature is 1 or more, this is a bound."""
        return self.inner(gradient, gradient)


class CachedObjective(Objective):
    """½‖w‖² + loss(f), where f = w·z + a fixed bias is held for every row.

    A line moves the outputs alone, so an iteration takes one product with the rows in each
    direction, however many lengths it tries.
    """

    def __init__(self, space: Space, bias: Floats, w: Floats | None = None) -> None:
        self.space, self.w = space, np.zeros((len(bias), space.size)) if w is None else w
        self.f = space.outputs(self.w) + bias[:, None]

    def inner(self, u: Floats, v: Floats) -> float:
        return float(self.space.inner(u, v).sum())

    def evaluate(self, loss: Loss) -> tuple[float, Floats]:
        value, slopes = loss(self.f)
        return self.inner(self.w, self.w) / 2 + value, self.w + self.space.combine(slopes)

    def line(self, loss: Loss, step: Floats) -> Callable[[float], LinePoint]:
        f_step, w = self.space.outputs(step), self.w
        norm, cross, square = self.inner(w, w), self.inner(w, step), self.inner(step, step)

        def trial(t: float) -> LinePoint:
            f = self.f + t * f_step
            value, slopes = loss(f)

            def take() -> Floats:
                self.w, self.f = w + t * step, f
                return self.w + self.space.combine(slopes)

            objective = norm / 2 + t * cross + t * t * square / 2 + value
            return LinePoint(objective, cross + t * square + row_dots(slopes, f_step).sum(), take)

        return trial


class StreamedObjective(Objective):
    """Nothing is held for any row: the loss is the whole objective, and each trial is a pass."""

    def __init__(self, w: Floats) -> None:
        self.w = w

    def inner(self, u: Floats, v: Floats) -> float:
        return float(row_dots(u, v).sum())

    def evaluate(self, loss: Loss) -> tuple[float, Floats]:
        return loss(self.w)

    def line(self, loss: Loss, step: Floats) -> Callable[[float], LinePoint]:
        def trial(t: float) -> LinePoint:
            w = self.w + t * step
            objective, gradient = loss(w)

            def take() -> Floats:
                self.w = w
                return gradient

            return LinePoint(objective, self.inner(gradient, step), take)

        return trial


class WhitenedObjective(StreamedObjective):
    """In coordinates where the curvature is about 1 at most."""

    def first_step(self, gradient: Floats) -> Floats:
        return -gradient

    def residual(self, gradient: Floats, step: Floats) -> float:
        """The curvature may be far less, so the quasi-Newton step must promise little too."""
        return max(self.inner(gradient, gradient), -self.inner(gradient, step))
