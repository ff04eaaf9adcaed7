"""Kernel ridge regression with a free intercept, whose penalty is chosen by leaving one row out."""

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax

from sslcore._base.types import Floats

EXACT_ROWS = 200
PENALTIES = np.array([0.01, 0.03, 0.1, 0.3, 1, 3])  # They multiply the mean eigenvalue.


def kernel_ridge(
    K: Floats, Y: Floats, weights: Floats, penalties: Floats = PENALTIES
) -> tuple[Floats, Floats]:
    """Minimise Σ_i weight_i ‖y_i - f(x_i)‖² + λ ‖f‖², and average the solutions over λ.

    K has the shape (n, n), Y (n, n_outputs) and `weights` (n,). Returns the coefficients, of shape
    (n_outputs, n), and the intercept. One eigendecomposition gives every λ's leave-one-out error,
    and a solution counts by a tempered Gaussian likelihood of that error.
    """
    roots, shares = np.sqrt(weights), weights / weights.sum()
    column_means, mean = shares @ K, shares @ Y
    centred = K - column_means - column_means[:, None] + column_means @ shares
    # Single precision errs by far less than the least penalty, and takes half the time.
    dtype = np.float32 if len(K) > EXACT_ROWS else np.float64
    scaled = (roots[:, None] * centred * roots).astype(dtype)
    values, U = (part.astype(np.float64) for part in eigh(scaled, driver="evd", check_finite=False))
    values, squares = np.maximum(values, 0), np.square(U)
    if values.mean() < 1e-12 * np.abs(K).max():  # All the rows are alike.
        return np.zeros((Y.shape[1], len(K))), mean
    targets = roots[:, None] * (Y - mean)
    spectrum, lambdas = U.T @ targets, penalties * values.mean()

    def leave_one_out_error(penalty: float) -> float:
        kept = values / (values + penalty)
        leverage = shares + squares @ kept
        residuals = targets - U @ (kept[:, None] * spectrum)
        return float(np.square(residuals / np.maximum(1 - leverage, 1e-12)[:, None]).sum())

    errors = np.maximum([leave_one_out_error(penalty) for penalty in lambdas], 1e-300)
    inverse = (1 / (values[:, None] + lambdas)) @ softmax(-len(K) / 4 * np.log(errors))
    coef = roots[:, None] * (U @ (inverse[:, None] * spectrum))
    coef -= np.outer(shares, coef.sum(axis=0))  # Rounding leaves a little of the constant.
    return np.ascontiguousarray(coef.T), mean - column_means @ coef
