"""The squared-hinge SVM by dense Newton steps, and annealing on it with every step solved."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from tests.reference.s3vm import hinge


def objective(w, f, p, costs):
    return w @ w / 2 + costs @ (p * hinge(f) ** 2 + (1 - p) * hinge(-f) ** 2)


def svm(Z, p, costs, start=None):
    """w and b, end to end, for the soft labels p."""
    A, ridge = np.column_stack([Z, np.ones(len(Z))]), np.append(np.ones(Z.shape[1]), 1e-12)
    x = np.zeros(len(ridge)) if start is None else start
    for _ in range(200):
        up, down = 2 * costs * p * (A @ x < 1), 2 * costs * (1 - p) * (A @ x > -1)
        step = np.linalg.solve(np.diag(ridge) + A.T * (up + down) @ A, A.T @ (up - down)) - x
        if np.abs(step).max() < 1e-9:
            return x + step
        trials = [x + step / 2**halvings for halvings in range(12)]
        x = min(trials, key=lambda trial: objective(trial[:-1], A @ trial, p, costs))
    raise AssertionError("the reference SVM did not converge")


def annealing(Z, y, C, C_pool, n_positive):
    """Two classes: the labels that the pool freezes to, and the lowest objective on the way."""
    pool, costs = y == 0, np.where(y == 0, C_pool, C)
    p = np.where(pool, n_positive / pool.sum(), y > 0)
    x, lowest = svm(Z, p, costs), np.inf
    for temperature in 10 / 1.5 ** np.arange(16):
        for _ in range(500):
            f = (Z @ x[:-1] + x[-1])[pool]
            odds = (hinge(-f) ** 2 - hinge(f) ** 2) / temperature
            price = brentq(lambda s, odds=odds: expit(odds - s).sum() - n_positive, -1e4, 1e4)
            previous, p[pool] = p[pool], expit(odds - price)
            x = svm(Z, p, costs, x)
            f = Z @ x[:-1] + x[-1]
            lowest = min(lowest, objective(x[:-1], f, np.where(pool, f, y) > 0, costs))
            if np.abs(p[pool] - previous).max() < 1e-5:
                break
    return p[pool] > 0.5, lowest
