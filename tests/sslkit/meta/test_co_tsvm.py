import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from sslkit import CoTSVM, LinearTSVM
from tests.problems import touching


def test_a_fit_is_a_minimum_of_the_stated_objective():
    X, y, _ = touching(2, n=100)
    pool, signs = y < 0, 2 * y - 1
    model = CoTSVM([[0, 2], [1, 3]], C=2, C_unlabeled=0.1, C_agreement=0.3, tol=1e-7).fit(X, y)
    views = [X[:, ::2], X[:, 1::2]]
    spreads = np.sqrt([view.var(axis=0).sum() for view in views])

    def objective(w):
        pairs = zip(views, w.reshape(2, 2) / spreads[:, None], strict=True)
        f = np.array([(view - view[pool].mean(axis=0)) @ own for view, own in pairs])
        labeled = np.sum(np.maximum(1 - signs * f, 0)[:, ~pool] ** 2)
        gaussian_loss, gaps = np.exp(-3 * f[:, pool] ** 2), np.diff(f[:, pool], axis=0)
        return w @ w / 2 + 2 * labeled + 0.1 * gaussian_loss.sum() + 0.3 * np.sum(gaps**2)

    end = (2 * model.coef_.reshape(2, 2).T * spreads[:, None]).ravel()
    assert model.objective_ == pytest.approx(objective(end))
    assert minimize(objective, end).fun == pytest.approx(model.objective_)


@pytest.mark.parametrize("has_pool", [True, False])
def test_uncoupled_it_is_the_mean_of_two_machines(has_pool):
    X, y, truth = touching(2 if has_pool else 3)
    frame, y = (
        pd.DataFrame(X[:, :4] * [1, 50, 1, 50], columns=list("abcd")),
        y if has_pool else truth,
    )
    views = [["a", "c"], ["b", "d"]]
    model = CoTSVM(views, C_agreement=0, tol=1e-6).fit(frame, y)
    single = LinearTSVM(solver="gradient", tol=1e-7)
    parts = [single.fit(frame[view], y).decision_function(frame[view]) for view in views]
    assert_allclose(model.decision_function(frame), np.mean(parts, axis=0), atol=1e-4)


def test_many_classes_end_at_the_minimum_for_their_labels():
    X, y, truth = touching(3, n=60)
    X, pool = np.hstack([X + 2 * np.eye(5)[truth]] * 2)[:, :-1], y < 0
    model = CoTSVM([range(5), range(5, 9)], C=2, C_unlabeled=0.1, C_agreement=0.3, tol=1e-7)
    signs = 2 * np.eye(3)[model.fit(X, y).transduction_] - 1
    views = [(A - A[pool].mean(axis=0)) / A.var(axis=0).sum() ** 0.5 for A in np.hsplit(X, [5])]

    def objective(w):
        f = [A @ own - 1 / 3 for A, own in zip(views, np.vsplit(w.reshape(9, 3), [5]), strict=True)]
        hinges = sum(np.maximum(1 - signs * own, 0) ** 2 for own in f).sum(axis=1)
        return w @ w / 2 + hinges @ np.where(pool, 0.1, 2) + 0.3 * np.sum((f[0] - f[1])[pool] ** 2)

    assert minimize(objective, np.zeros(27)).fun == pytest.approx(model.objective_)
