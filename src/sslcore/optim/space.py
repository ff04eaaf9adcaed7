"""All that an optimiser knows of the rows, be they X's own or a kernel's."""

from typing import Any, Protocol

import numpy as np

from sslcore._base.types import Floats


class Space(Protocol):
    """Rows z_i, and the weight vectors w that they span.

    Every array has a row for each machine. A weight vector is `size` numbers that may be added and
    scaled; only the space knows what they mean.
    """

    @property
    def size(self) -> int: ...

    def outputs(self, w: Floats) -> Floats:
        """w·z_i for every i, in a new array."""

    def combine(self, coef: Floats) -> Floats:
        """Σ coef_i z_i."""

    def inner(self, u: Floats, v: Floats) -> Floats:
        """u·v."""

    def square_norms(self) -> Floats:
        """‖z_i‖² for every i."""


def gradient_goal(tol: float, objective: Any, square_norm: Any) -> Any:
    """The ‖gradient‖² that will do, for ½‖w‖² plus a convex loss.

    The objective is then within tol² of its minimum, relatively. Under tiny costs that holds even
    at w = 0, so w must also be within 30 tol of its own, unless the gradient is mere rounding.
    """
    return 2 * tol**2 * np.minimum(objective, 450 * square_norm + 1e-6 * objective**2)
