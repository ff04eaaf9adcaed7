import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from sslkit import TSVM
from sslkit._base import validation
from tests.problems import blobs, hide, overlapping
from tests.reference import kernels as reference_kernels
from tests.reference import s3vm as reference

PRIMAL = ["annealing", "gradient", "continuation"]
SOLVERS = ["cccp", "switch", *PRIMAL]


def rbf(A, B):
    return reference_kernels.rbf(A, B, 0.1)


def two_classes(n=300, n_labeled=20):
    X, signs = overlapping(n, n_labeled)
    return X, np.select([signs > 0, signs < 0], [1, 0], -1)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "rbf"},
        {"kernel": "rbf", "gamma": "auto"},
        {"kernel": "rbf", "gamma": 2.0},
        {"kernel": "linear"},
        {"kernel": "poly"},
        {"kernel": "poly", "degree": 2, "coef0": 1.5, "gamma": 0.3},
    ],
    ids=str,
)
def test_with_every_row_labeled_it_is_svc(params, form):
    X, y = two_classes(500, 500)
    X = form(2 * X + 1)
    ours = TSVM(**params, C=0.7, tol=1e-6).fit(X[:400], y[:400])
    peer = SVC(**params, C=0.7, tol=1e-6).fit(X[:400], y[:400])
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=2e-3)
    assert_allclose(ours.intercept_, peer.intercept_, atol=2e-3)
    assert_array_equal(ours.support_, np.sort(peer.support_))


@pytest.mark.parametrize("solver", SOLVERS)
def test_many_labeled_classes_are_svc_one_against_the_rest(solver):
    X, y = load_digits(n_class=5, return_X_y=True)
    ours = TSVM(solver=solver, tol=1e-6).fit(X, y)
    peer = OneVsRestClassifier(SVC(C=10, tol=1e-6)).fit(X, y)
    assert_allclose(ours.decision_function(X + 1), peer.decision_function(X + 1), atol=1e-3)


def test_a_pool_of_no_weight_is_ignored():
    X, y = two_classes()
    ours = TSVM(gamma=0.1, C_unlabeled=0, tol=1e-6).fit(X, y)
    peer = SVC(gamma=0.1, C=10, tol=1e-6).fit(X[y >= 0], y[y >= 0])
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-4)


@pytest.mark.parametrize(
    ("params", "kernel"),
    [
        ({"gamma": 0.1}, rbf),
        ({"kernel": "linear"}, lambda A, B: A @ B.T),
        ({"kernel": "poly", "gamma": 0.2, "coef0": 1}, lambda A, B: (0.2 * A @ B.T + 1) ** 3),
    ],
)
def test_the_attributes_describe_the_twins_model(params, kernel):
    X, signs = overlapping(80, 10)
    X += 0.5
    f, objectives = reference.cccp(kernel(X, X), signs, 2.0, 0.3, -0.2, -0.3)
    model = TSVM(**params, C=2, C_unlabeled=0.3, class_prior=[0.6, 0.4], unlabeled=0, tol=1e-7)
    model.fit(X, signs)
    assert model.objective_ == pytest.approx(objectives[-1], rel=1e-4)
    assert model.n_iter_ == len(objectives)
    assert_allclose(model.decision_function(X), f, atol=1e-3)
    assert_array_equal(model.support_vectors_, X[model.support_])
    expansion = model.dual_coef_ @ kernel(model.support_vectors_, X) + model.intercept_
    assert_allclose(expansion[0], f, atol=1e-3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_precomputed_and_callable_kernels_equal_the_built_in_one(solver):
    X, y = two_classes(700)
    new = X[::3] + 0.1
    params = {"solver": solver, "tol": 1e-7}
    expected = TSVM(gamma=0.1, **params).fit(X, y).decision_function(new)
    called = TSVM(rbf, **params).fit(X, y)
    assert_allclose(called.decision_function(new), expected, atol=1e-4)
    given = TSVM("precomputed", **params).fit(1e6 * rbf(X, X), y)
    assert_allclose(given.decision_function(1e6 * rbf(new, X)), expected, atol=1e-4)


def test_cross_validation_cuts_a_precomputed_kernel_both_ways():
    X, y, _ = blobs(per_class=25)
    assert cross_val_score(TSVM("precomputed"), rbf(X, X), y, cv=2).min() == 1


@pytest.mark.parametrize("solver", ["cccp", "switch"])
@pytest.mark.parametrize("form", [np.asarray, lambda X: sp.csr_array(X, dtype=np.float32)])
def test_a_tiny_cache_gives_a_large_ones_answer(solver, form):
    X, truth = load_digits(n_class=3, return_X_y=True)
    X, y = form(X), hide(truth, 4)
    # Here the two take different paths, and agree only as far as each is solved.
    tol, slack = (1e-8, 100) if (solver, form) == ("switch", np.asarray) else (1e-3, 1)
    tiny, large = (TSVM(solver=solver, tol=tol, cache_size=size).fit(X, y) for size in (1e-3, 100))
    assert_array_equal(tiny.transduction_, large.transduction_)
    assert tiny.objective_ == pytest.approx(large.objective_, rel=slack * 1e-9)
    assert_allclose(tiny.decision_function(X), large.decision_function(X), atol=slack * 1e-9)


def test_each_class_keeps_its_share_of_the_pool():
    X, y, _ = blobs()
    model = TSVM(class_prior=[0.4, 0.35, 0.25]).fit(X, y)
    assert_allclose(model.decision_function(X[y < 0]).mean(axis=0), [-0.2, -0.3, -0.5], atol=1e-5)


@pytest.mark.parametrize("solver", ["cccp", "switch", "annealing", "gradient"])
def test_unlabeled_digits_remove_a_quarter_of_svcs_errors(solver):
    X, truth = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    X, truth = X[order], truth[order]
    y = hide(truth, 5)
    supervised = SVC(C=10).fit(X[y >= 0], y[y >= 0])
    ours = TSVM(solver=solver).fit(X, y)
    assert 1 - ours.score(X, truth) < 0.75 * (1 - supervised.score(X, truth))


def test_default_costs():
    X, y = two_classes(220, 20)
    model = TSVM().fit(X, y)
    assert (model.C_, model.C_unlabeled_) == (10, pytest.approx(2))
    assert model.gamma_ == pytest.approx(1 / (5 * X.var()))
    assert TSVM().fit(X[:30], y[:30]).C_unlabeled_ == 10
    assert pytest.approx(10 / X.var(axis=0).sum()) == TSVM("linear").fit(X, y).C_


def test_a_refit_keeps_nothing_of_the_last():
    X, y = two_classes()
    model = TSVM("linear").fit(X, y)
    assert_allclose(X @ model.coef_[0] + model.intercept_, model.decision_function(X))
    assert not hasattr(model.set_params(kernel="rbf").fit(X, y), "coef_")


@pytest.mark.parametrize("solver", SOLVERS)
def test_max_iter_warns(solver):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert TSVM(solver=solver, max_iter=1).fit(*two_classes()).n_iter_ == 1


def test_a_hopeless_qp_ends_with_a_warning():
    X, y = two_classes(60, 60)
    with pytest.warns(ConvergenceWarning, match="Lower C"):
        TSVM("linear", C=1e12).fit(X[:, :1], y)


def test_float32_that_cannot_resolve_the_kernel_warns():
    X, y = two_classes()
    X[::3, 0] += 3000
    TSVM(gamma=0.1).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="float64"):
        TSVM(gamma=0.1).fit(X.astype(np.float32), y)


def test_a_minority_of_badly_rounded_rows_warns():
    X, y = two_classes(400, 100)
    X[::3, 4] += 1e4
    with pytest.warns(ConvergenceWarning, match="rounding"):
        TSVM(gamma=0.2).fit(sp.csr_array(X, dtype=np.float32), y)


@pytest.mark.parametrize("kernel", ["rbf", rbf, "precomputed"])
def test_rows_out_of_the_kernels_reach_warn(kernel):
    X, y = two_classes()
    X[-5:] += 100
    with pytest.warns(UserWarning, match="No label reaches 5 "):
        TSVM(kernel, gamma=0.1).fit(rbf(X, X) if kernel == "precomputed" else X, y)


def test_a_collapse_that_spares_one_outlier_warns():
    X, y = two_classes()
    X[-1, 4] = 99999
    with pytest.warns(UserWarning, match="collapsed to one class: 279 of 280"):
        TSVM("linear").fit(X, y)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_a_polynomial_past_float32s_range_predicts_as_it_fitted(factor):
    X, y, truth = blobs(2)
    X = (factor * X).astype(np.float32)
    model = TSVM("poly", gamma="auto", coef0=np.float32(0)).fit(X, y)
    assert_array_equal(model.predict(X), truth)


def test_a_huge_constant_column_gets_no_weight():
    X, y, truth = blobs(2)
    X = np.column_stack([X, np.full(len(X), 1.7e18)])
    model = TSVM("linear").fit(X, y)
    assert model.coef_[0, -1] == 0
    assert_array_equal(model.predict(X), truth)


def test_a_pool_too_small_to_balance_warns():
    with pytest.warns(UserWarning, match="only 2 unlabeled rows") as caught:
        TSVM().fit(*two_classes(42, 40))
    assert caught[0].filename == __file__


def test_a_cache_past_the_machines_memory_is_refused(monkeypatch):
    monkeypatch.setattr(validation, "available_memory", lambda: 2e5)
    with pytest.raises(ValueError, match="Lower cache_size"):
        TSVM().fit(*two_classes())
    assert TSVM(cache_size=0.1).fit(*two_classes()).n_iter_ > 1


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("kernel", "sigmoid", ValueError),
        ("solver", None, ValueError),
        ("gamma", 0, ValueError),
        ("gamma", "median", ValueError),
        ("gamma", 1e300, ValueError),
        ("degree", 2.5, TypeError),
        ("degree", 0, ValueError),
        ("coef0", -1, ValueError),
        ("C", np.nan, ValueError),
        ("C", np.inf, ValueError),
        ("C", 1e200, ValueError),
        ("C", [1, 2], TypeError),
        ("C_unlabeled", -1, ValueError),
        ("ramp", -1, ValueError),
        ("ramp", 0.3, ValueError),
        ("tol", 0, ValueError),
        ("max_iter", 0, ValueError),
        ("max_iter", True, TypeError),
        ("cache_size", "1GB", TypeError),
    ],
)
def test_a_bad_parameter_is_named(name, value, error):
    with pytest.raises(error, match=rf"\b{name}\b"):
        TSVM(**{name: value}).fit(*two_classes())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda K: K[:, :50], "square"), (np.triu, "symmetric"), (lambda K: 1 - K, "distances")],
)
def test_a_bad_precomputed_kernel_is_refused(spoil, message):
    X, y = two_classes()
    with pytest.raises(ValueError, match=message):
        TSVM("precomputed").fit(spoil(rbf(X, X)), y)


@pytest.mark.parametrize(
    ("kernel", "error", "message"),
    [
        (lambda A, B: (A * A).sum(axis=1), ValueError, "expected shape"),
        (lambda A, B: rbf(A, B) if A is B else rbf(A, B) * np.nan, ValueError, "NaN"),
        (lambda A, B: rbf(A, B) if A is B else {}["the user's own"], KeyError, "the user's own"),
    ],
)
def test_a_bad_callable_is_reported(kernel, error, message):
    with pytest.raises(error, match=message):
        TSVM(kernel).fit(*two_classes())


def test_far_queries_get_the_bias_and_absurd_ones_an_error():
    X, y = two_classes()
    model = TSVM().fit(X, y)
    assert_array_equal(model.decision_function(X[:3] + 1e6), np.repeat(model.intercept_, 3))
    with pytest.raises(ValueError, match="Rescale X"):
        model.predict(X * 1e200)


@pytest.mark.parametrize("solver", PRIMAL)
def test_a_primal_solver_refuses_a_kernel_matrix_beyond_the_cache(solver):
    X, y, _ = blobs(n=900)
    with pytest.raises(ValueError, match=r"cache_size to 4, .* LinearTSVM"):
        TSVM(solver=solver, cache_size=3).fit(X, y)
    assert TSVM(solver=solver, cache_size=4).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("solver", PRIMAL)
def test_a_primal_solver_refuses_an_indefinite_kernel(solver):
    X, y = two_classes()
    with pytest.raises(ValueError, match="not positive semi-definite"):
        TSVM("precomputed", solver=solver).fit(np.eye(len(X)) / 100 + 9 - X @ X.T / 9, y)
