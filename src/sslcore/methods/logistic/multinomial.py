"""Supervised multinomial logistic regression on a few dense columns."""

import numpy as np

from sslcore.algebra.optim.lbfgs import Lbfgs
from sslcore.algebra.optim.objective import WhitenedObjective
from sslcore.base.types import Floats, Indices
from sslcore.methods.predictors.linear import Linear

TOL, MAX_ITER = 3e-3, 200


def softmax_regression(
    X: Floats, codes: Indices, weights: Floats, n_classes: int, C: float, tol: float = TOL
) -> Linear:
    """Minimise ½‖W‖² - C Σ_i weight_i log softmax(W x_i + b)[code_i].

    X has the shape (n, d), and `codes` and `weights` (n,). L-BFGS works in the eigenvectors of a
    bound on the curvature, scaled so that the bound is 1.
    """
    mean, costs = weights @ X / weights.sum(), C * weights
    scatters, axes = _principal_axes(np.sqrt(costs)[:, None] * (X - mean))
    # The softmax's Hessian is at most 1/2 in any direction.
    units = np.append(1 + scatters / 2, costs.sum() / 2) ** -0.5
    features = np.column_stack([(X - mean) @ axes, np.ones(len(X))]) * units
    penalties, rows = np.append(units[:-1] ** 2, 0), np.arange(len(X))

    def objective(V: Floats) -> tuple[float, Floats]:
        logits = V @ features.T
        logits -= logits.max(axis=0)
        slopes = np.exp(np.maximum(logits, -200))  # Subnormal numbers would be slow.
        totals = slopes.sum(axis=0)
        loss = costs @ (np.log(totals) - logits[codes, rows])
        slopes *= costs / totals
        slopes[codes, rows] -= costs
        return float(loss + np.vdot(V, V * penalties) / 2), slopes @ features + V * penalties

    solution = WhitenedObjective(np.zeros((n_classes, len(units))))
    Lbfgs(solution).minimise(objective, tol, MAX_ITER)
    coef = (solution.w * units)[:, :-1] @ axes.T
    return Linear(coef, solution.w[:, -1] * units[-1] - coef @ mean)


def _principal_axes(A: Floats) -> tuple[Floats, Floats]:
    """The k = min(n, d) largest eigenvalues of AᵀA, and their eigenvectors, of shape (d, k).

    LAPACK's fast SVD can fail to converge on the many zero singular values of one-hot columns.
    """
    span, triangle = np.linalg.qr(A.T)  # So AᵀA = span (triangle triangleᵀ) spanᵀ.
    values, vectors = np.linalg.eigh(triangle @ triangle.T)
    return np.maximum(values, 0), span @ vectors
