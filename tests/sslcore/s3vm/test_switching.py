import numpy as np
import pytest
from numpy.testing import assert_allclose

from sslcore._base.status import Status
from sslcore.s3vm._switching import switch_until_stable
from sslcore.s3vm.problem import Problem
from sslcore.s3vm.switching import fit_switching
from sslcore.svm.machine import set_hinge
from sslcore.svm.qp import Solver
from tests.problems import overlapping, rbf_cache
from tests.reference import s3vm as reference


@pytest.mark.parametrize(("seed", "share"), [(0, 0.5), (1, 0.5), (2, 0.3)])
def test_the_result_equals_the_twins(seed, share):
    X, y = overlapping(110, 4, seed)
    cache, K = rbf_cache(X)
    f, objective, n_swaps = reference.switching(K, y, 5.0, 2.0, share)
    machine = fit_switching(cache, Problem(y, 5.0, 2.0, share, 0), 1e-7, 1000)
    assert n_swaps > 0
    assert machine.status is Status.CONVERGED
    assert machine.objective == pytest.approx(objective, rel=1e-5)
    assert_allclose(machine.outputs, f, atol=1e-4)
    assert_allclose(K @ machine.coef + machine.bias, f, atol=1e-4)


def test_swaps_keep_the_shares_lower_the_objective_and_leave_no_pair():
    X, y = overlapping(600, 10)
    cache, K = rbf_cache(X)
    pool, costs = np.flatnonzero(y == 0), np.where(y == 0, 0.2, 10.0)
    start = np.where(y == 0, np.random.default_rng(0).choice([-1.0, 1.0], len(y)), y)
    objectives, stable = [], False
    while not stable:
        solver = Solver(cache, np.arange(len(y)))
        set_hinge(solver, start, costs)
        _, solved, stable = switch_until_stable(solver.smo, pool, 1e-6, len(objectives) + 1)
        signs, f = solver.linear, K @ solver.coef + solver.bias
        objectives.append(solver.coef @ K @ solver.coef / 2 + costs @ reference.hinge(signs * f))
        assert solved
        assert signs.sum() == start.sum()
        assert (signs == y)[y != 0].all()
    assert len(objectives) > 2
    assert (np.diff(objectives) < 0).all()
    assert f[pool][signs[pool] > 0].min() > f[pool][signs[pool] < 0].max() - 1e-5
