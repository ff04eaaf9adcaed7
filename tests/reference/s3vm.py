"""CCCP and label switching on an explicit kernel matrix, each step solved from scratch."""

import numpy as np

from tests.reference.qp import solve_qp


def hinge(t):
    return np.maximum(0, 1 - t)


def svm(K, y, costs):
    """Outputs on all rows and ½‖w‖² of the SVM on the rows where y is not 0."""
    at = np.flatnonzero(y)
    box = (y * costs)[at]
    a, bias = solve_qp(K[np.ix_(at, at)], y[at], np.minimum(box, 0), np.maximum(box, 0))
    return K[:, at] @ a + bias, a @ K[np.ix_(at, at)] @ a / 2


def objective(half_norm, f, y, C, C_pool, ramp):
    pool_loss = np.minimum(1 + ramp, hinge(abs(f[y == 0])))
    return half_norm + C * hinge(y * f)[y != 0].sum() + C_pool * pool_loss.sum()


def cccp(K, y, C, C_pool, mean_label, ramp, start=None):
    """The outputs at the end, and the objective after each step; by default from the SVM's."""
    labeled, pool = np.flatnonzero(y), np.flatnonzero(y == 0)
    rows = np.eye(len(y))
    points = np.vstack([rows[labeled], rows[pool], rows[pool], rows[pool].mean(axis=0)])
    signs = np.concatenate([y[labeled], np.ones(len(pool)), -np.ones(len(pool))])
    is_copy = np.arange(len(signs)) >= len(labeled)
    costs = np.where(is_copy, C_pool, C)
    Q = points @ K @ points.T

    f, beta, objectives = svm(K, y, C)[0] if start is None else start, None, []
    while True:
        previous, beta = beta, C_pool * (is_copy & (signs * (points[:-1] @ f) < ramp))
        if np.array_equal(previous, beta):
            return f, objectives
        ends = np.sort([-beta * signs, (costs - beta) * signs], axis=0)
        lower, upper = np.append(ends[0], -np.inf), np.append(ends[1], np.inf)
        a, bias = solve_qp(Q, np.append(signs, mean_label), lower, upper)
        f = K @ points.T @ a + bias
        objectives.append(objective(a @ Q @ a / 2, f, y, C, C_pool, ramp))


def switching(K, y, C, C_pool, positive_share):
    """The outputs, the objective and the number of swaps."""
    pool = np.flatnonzero(y == 0)
    f, _ = svm(K, y, C)
    signs = np.where(y == 0, -1.0, y)
    signs[pool[np.argsort(-f[pool])[: round(positive_share * len(pool))]]] = 1
    cost, n_swaps = 1e-5 * C_pool, 0
    while True:
        costs = np.where(y == 0, cost, C)
        f, half_norm = svm(K, signs, costs)
        positives = sorted((i for i in pool if signs[i] > 0), key=lambda i: f[i])
        negatives = sorted((j for j in pool if signs[j] < 0), key=lambda j: -f[j])
        pairs = [(i, j) for i, j in zip(positives, negatives, strict=False) if f[i] < f[j] - 1e-6]
        for i, j in pairs:
            signs[i], signs[j] = -1, 1
        n_swaps += len(pairs)
        if not pairs and cost == C_pool:
            return f, half_norm + costs @ hinge(signs * f), n_swaps
        if not pairs:
            cost = min(1.5 * cost, C_pool)
