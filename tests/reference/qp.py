"""The general QP by a primal active-set method: linear solves, where the core takes pair steps."""

import numpy as np


def solve_qp(Q, linear, lower, upper, ridge=1e-10):
    """max linear·a - ½ aᵀQa with Σ a = 0 in a box that holds 0. Returns a and the bias."""
    Q = Q + ridge * np.eye(len(Q))
    a, free = np.zeros(len(Q)), np.zeros(len(Q), dtype=bool)
    free[np.argmax(upper - lower)] = True
    for _ in range(200 * len(Q)):
        at, ones = np.flatnonzero(free), np.ones((free.sum(), 1))
        system = np.block([[Q[np.ix_(at, at)], ones], [ones.T, 0]])
        *step, bias = np.linalg.solve(system, np.append((linear - Q @ a)[at], 0))
        step = np.array(step)
        if len(at) > 1:
            limit = np.where(step > 0, upper[at], lower[at])
            reach = np.divide(limit - a[at], step, out=np.full(len(at), np.inf), where=step != 0)
            a[at] += min(1, reach.min()) * step
            if reach.min() < 1:
                a[at[reach.argmin()]], free[at[reach.argmin()]] = limit[reach.argmin()], False
                continue
        residual = linear - Q @ a - bias
        wrong = np.maximum(residual * (a < upper), -residual * (a > lower)) * ~free
        if wrong.max() < 1e-9:
            return a, bias
        free[wrong.argmax()] = True
    raise AssertionError("the reference QP solver did not converge")


def dual_value(Q, linear, a):
    return linear @ a - a @ Q @ a / 2
