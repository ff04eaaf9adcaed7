import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from sslkit import TSVM, LinearTSVM
from tests.problems import blobs, overlapping, topics

PRIMAL = ["annealing", "gradient", "continuation"]
LOCAL = ["multiswitch", *PRIMAL, "cccp"]


def two_classes(n=200):
    X, y = overlapping(n, 10)
    return X, np.where(y == 0, -1, y > 0)


@pytest.mark.parametrize("solver", [*LOCAL, "exact"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_with_no_pool_it_is_linear_svc(solver, n_classes):
    X, y = load_digits(n_class=n_classes, return_X_y=True)
    ours = LinearTSVM(0.01, solver=solver, tol=1e-7).fit(X, y)
    # A large constant feature leaves liblinear's bias all but free, as ours is.
    theirs = LinearSVC(C=0.01, dual=False, tol=1e-14, intercept_scaling=1e3, max_iter=10**5)
    theirs.fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-2)


def test_a_pool_that_costs_nothing_is_ignored():
    X, y = two_classes()
    ignored, absent = LinearTSVM(1, C_unlabeled=0).fit(X, y), LinearTSVM(1).fit(X[:10], y[:10])
    assert_allclose(ignored.decision_function(X), absent.decision_function(X), atol=0.02)


@pytest.mark.parametrize("solver", LOCAL)
def test_unlabeled_documents_remove_half_of_the_errors(solver):
    X, y, truth = topics()
    errors = [
        np.mean(model.fit(X, y).transduction_ != truth)
        for model in (LinearTSVM(C_unlabeled=0), LinearTSVM(solver=solver))
    ]
    assert errors[1] < errors[0] / 2


@pytest.mark.parametrize("solver", ["gradient", "continuation"])
def test_rare_classes_do_not_hold_the_smooth_solvers_at_the_mean(solver):
    X, y, truth = topics(1200, n_topics=12, n_words=6000)
    supervised, smooth = LinearTSVM(C_unlabeled=0).fit(X, y), LinearTSVM(solver=solver).fit(X, y)
    assert np.mean(smooth.decision_function(X).max(axis=1) > 0) > 0.5
    assert smooth.score(X, truth) > supervised.score(X, truth)


@pytest.mark.parametrize("solver", PRIMAL)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_linear_kernel_gives_the_same_model(solver, n_classes):
    X, y = two_classes() if n_classes == 2 else blobs()[:2]
    params = {"C": 0.5, "C_unlabeled": 0.03, "solver": solver, "tol": 1e-5}
    linear, kernel = LinearTSVM(**params).fit(X, y), TSVM("linear", **params).fit(X, y)
    assert kernel.objective_ == pytest.approx(linear.objective_, rel=1e-3)
    assert_allclose(kernel.coef_, linear.coef_, atol=1e-2)
    assert_allclose(kernel.intercept_, linear.intercept_, atol=1e-2)


@pytest.mark.parametrize("solver", LOCAL)
def test_long_indices_and_hashed_features_give_the_same_model(solver):
    X, y, _ = topics(150)
    expected = LinearTSVM(solver=solver).fit(X, y)
    X = sp.csr_array((X.data, X.indices * 1000, X.indptr), (150, 2**20))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    model = LinearTSVM(solver=solver).fit(X, y)
    assert model.coef_.shape == (3, 2**20)
    assert_allclose(model.coef_[:, : 900 * 1000 : 1000], expected.coef_, atol=1e-2)
    assert_array_equal(model.predict(X), expected.transduction_)


@pytest.mark.parametrize("solver", [*LOCAL, "exact"])
def test_an_offset_changes_only_the_intercept(solver):
    X, y = two_classes(24)
    plain, moved = (LinearTSVM(solver=solver).fit(X + offset, y) for offset in (0, 1e7))
    assert_allclose(moved.coef_, plain.coef_, atol=1e-2)
    assert_allclose(moved.decision_function(X + 1e7), plain.decision_function(X), atol=1e-2)


@pytest.mark.parametrize("solver", LOCAL)
def test_rescaled_sparse_rows_give_the_same_outputs(solver):
    X, y, _ = topics(150)
    plain, scaled = (LinearTSVM(solver=solver).fit(X * factor, y) for factor in (1, 1e-37))
    assert_allclose(scaled.decision_function(X * 1e-37), plain.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("solver", [*LOCAL, "exact"])
def test_rows_with_no_stored_value(solver):
    _, y = two_classes(30)
    with pytest.warns(UserWarning, match="collapsed"):
        model = LinearTSVM(solver=solver, class_prior=[0.3, 0.7]).fit(sp.csr_array((30, 5)), y)
    assert_array_equal(model.coef_, np.zeros((1, 5)))
    assert_array_equal(model.transduction_[y < 0], 1)


def test_default_costs_follow_the_variance():
    X, y = two_classes()
    model = LinearTSVM().fit(X, y)
    assert pytest.approx(10 / X.var(axis=0).sum()) == model.C_
    assert model.C_unlabeled_ == pytest.approx(2 * model.C_ * 10 / 190)


@pytest.mark.parametrize("solver", LOCAL)
def test_max_iter_warns(solver):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert LinearTSVM(solver=solver, max_iter=1).fit(*two_classes(2000)).n_iter_ == 1


def test_only_the_weights_of_used_columns_must_fit_in_memory(monkeypatch):
    X, y, _ = topics(30)
    wide = sp.csr_array((X.data, X.indices.astype(np.int64), X.indptr), (30, 2**45))
    assert (LinearTSVM().fit(wide, y).predict(wide) == LinearTSVM().fit(X, y).predict(X)).all()
    monkeypatch.setattr("sslkit._base.validation.available_memory", lambda: 1e4)
    with pytest.raises(ValueError, match="fewer features"):
        LinearTSVM().fit(X, y)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("solver", "switch", ValueError),
        ("max_switch", 0, ValueError),
        ("max_switch", 1.5, TypeError),
        ("time_limit", 0, ValueError),
        ("time_limit", None, TypeError),
        ("C", 1e200, ValueError),
    ],
)
def test_bad_parameters_are_named(name, value, error):
    with pytest.raises(error, match=name):
        LinearTSVM(**{name: value}).fit(*two_classes())


@pytest.mark.parametrize("solver", LOCAL)
@pytest.mark.parametrize("estimator", [LinearTSVM, TSVM])
def test_tiny_costs_still_give_a_direction(solver, estimator):
    X, y, truth = blobs(2)
    solver = "switch" if (solver, estimator) == ("multiswitch", TSVM) else solver
    with warnings.catch_warnings(action="ignore"):  # the intercept may outweigh it
        scores = estimator(C=1e-9, solver=solver).fit(X, y).decision_function(X)
    assert scores[truth == 0].max() < scores[truth == 1].min()


@pytest.mark.parametrize("solver", [*LOCAL, "exact"])
def test_a_constant_sparse_matrix_has_no_variance(solver):
    _, y = two_classes(18)
    with pytest.warns(UserWarning, match="collapsed"):
        model = LinearTSVM(solver=solver).fit(sp.csr_array(np.full((18, 3), 3.3)), y)
    assert model.C_ == 10
    assert not model.coef_.any()
