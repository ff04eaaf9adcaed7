"""A fitted two-class kernel machine, and the supervised SVM that every other starts from."""

from dataclasses import dataclass

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Floats
from sslcore.kernels._cache import RowCache
from sslcore.svm.qp import QPSolver


@dataclass(frozen=True)
class BinaryMachine:
    """f(x) = Σ coef_i k(x_i, x) + bias, over the training rows.

    `outputs` is f on those rows, and `gap` the duality gap of the last convex problem.
    """

    coef: Floats
    bias: float
    outputs: Floats
    objective: float
    gap: float
    n_iter: int
    status: Status


def hinge(margins: Floats) -> Floats:
    return np.maximum(0, 1 - margins)


def set_hinge(solver: QPSolver, signs: Floats, costs: Floats | float) -> None:
    """Pose ½‖w‖² + Σ costs H(signs f): 0 ≤ sign · a ≤ cost. A sign of 0 leaves a variable out."""
    solver.linear[:] = signs
    solver.lower[:] = np.minimum(signs, 0) * costs
    solver.upper[:] = np.maximum(signs, 0) * costs


def fit_svm(cache: RowCache, y: Floats, C: float, tol: float) -> BinaryMachine:
    """The SVM of the rows where y is ±1."""
    labeled = np.flatnonzero(y)
    solver = QPSolver(cache, labeled)
    set_hinge(solver, y[labeled], C)
    status = solver.solve(tol)
    f = solver.outputs[: len(y)] + solver.bias
    objective = solver.half_norm + C * float(hinge(y[labeled] * f[labeled]).sum())
    return BinaryMachine(solver.coef[: len(y)], solver.bias, f, objective, solver.gap, 1, status)
