"""The hinge objectives, less ½‖w‖², of the outputs f."""

import numpy as np

from sslcore._base.types import Floats, Indices
from sslcore.optim.balance import assign
from sslcore.s3vm.problem import Problem
from sslcore.svm.machine import hinge


def balanced_loss(f: Floats, problem: Problem) -> float:
    """C Σ_labeled H(y f) + C_unlabeled Σ_pool H(y f), for the best y that keep the class counts."""
    codes = problem.codes.copy()
    codes[problem.pool] = balanced_labels(f, problem)
    return float((hinge(problem.signs(codes) * f) @ problem.costs()).sum())


def balanced_labels(f: Floats, problem: Problem) -> Indices:
    """Those best labels of the pool."""
    pool = f.take(problem.pool, axis=1)
    return assign(problem.by_class(hinge(-pool) - hinge(pool)), problem.counts).labels


def ramp_loss(f: Floats, problem: Problem, ramp: float) -> float:
    """C Σ_labeled H(y f) + C_unlabeled Σ_pool min(1 + ramp, H(|f|))."""
    labeled = hinge(problem.signs(problem.codes[problem.labeled]) * f[:, problem.labeled])
    pool = np.minimum(1 + ramp, hinge(np.abs(f[:, problem.pool])))
    return float(problem.C * labeled.sum() + problem.C_unlabeled * pool.sum())
