"""Global optima, by solving the convex problem of every labeling of the pool."""

from functools import partial
from itertools import permutations

import numpy as np
from scipy.optimize import linprog

from tests.reference.s3vm import hinge, svm


def labelings(codes, counts):
    """Every way to fill the -1s of codes with so many of each class."""
    for labels in set(permutations(np.repeat(range(len(counts)), counts).tolist())):
        filled = codes.copy()
        filled[codes < 0] = labels
        yield filled


def best_with_kernel(K, codes, counts, C, C_pool):
    """The least ½‖w‖² + Σ cost H(y f)."""

    def objective(y, costs):
        f, half_norm = svm(K, y, costs)
        return half_norm + costs @ hinge(y * f)

    return best(objective, codes, counts, C, C_pool)


def one_norm_svm(X, y, costs):
    """The least ‖w‖₁ + Σ cost H(y f), as the value of its dual."""
    sides = np.vstack([X.T * y, -X.T * y])
    box = np.column_stack([np.zeros(len(y)), costs])
    return -linprog(-np.ones(len(y)), sides, np.ones(len(sides)), [y], [0], box).fun


def best_with_one_norm(X, codes, counts, C, C_pool):
    return best(partial(one_norm_svm, X), codes, counts, C, C_pool)


def best(objective, codes, counts, C, C_pool):
    """The least sum over the machines."""
    costs, targets = np.where(codes < 0, C_pool, C), range(len(counts) == 2, len(counts))
    return min(
        sum(objective(np.where(filled == target, 1.0, -1.0), costs) for target in targets)
        for filled in labelings(codes, counts)
    )
