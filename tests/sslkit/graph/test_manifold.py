"""LapRLS, LapSVM and the deformed kernel."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.svm import SVC

from sslkit import TSVM, GraphKernel, LapRLS, LapSVM, LinearTSVM, NeighborGraph, s3vm_objective
from tests.problems import blobs, hide, touching
from tests.reference import graph as reference
from tests.reference.kernels import rbf

SETTINGS = {"gamma": 0.2, "laplacian_power": 2, "C_graph": 5.0, "n_neighbors": 6}


@pytest.fixture(params=[LapRLS, LapSVM])
def kind(request):
    return request.param


def signs_of(y, label):
    return np.where(y < 0, 0.0, np.where(y == label, 1, -1))


@pytest.mark.parametrize("power", [1, 2, 3])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_lap_rls_is_the_closed_form_under_class_mass_normalisation(n_classes, power):
    X, y, _ = touching(n_classes)
    K, M = rbf(X, X, 0.2), reference.roughness(reference.affinity(X, 6), power)
    f, objectives = zip(
        *(reference.lap_rls(K, M, signs_of(y, label), 3, 5) for label in range(n_classes)),
        strict=True,
    )
    shares = (1 + np.transpose(f)) / 2
    shares /= n_classes * shares[y < 0].clip(0, 1).mean(axis=0)
    model = LapRLS(C=3, tol=1e-10, **SETTINGS | {"laplacian_power": power}).fit(X, y)
    expected = np.diff(shares)[:, 0] if n_classes == 2 else 2 * shares - 1
    assert_allclose(model.decision_function(X), expected, atol=1e-3)
    assert model.objective_ == pytest.approx(sum(objectives[n_classes == 2 :]), rel=1e-3)


def test_lap_svm_is_the_plain_svm_on_the_deformed_kernel():
    X, y, _ = touching(2, per_class=30)
    features = GraphKernel(**SETTINGS).fit_transform(X)
    peer = LinearTSVM(C=3, tol=1e-8).fit(features[y >= 0], y[y >= 0])
    assert (np.abs(peer.decision_function(features[y >= 0])) > 1).any()
    model = LapSVM(C=3, tol=1e-10, **SETTINGS).fit(X, y)
    assert model.objective_ == pytest.approx(peer.objective_, rel=1e-3)
    assert np.corrcoef(model.decision_function(X), peer.decision_function(features))[0, 1] > 0.99999


def test_with_no_pool_they_are_ridge_regression_and_the_svm():
    X, y, truth = touching()
    for model, peer in [(LapRLS, RidgeClassifier(1 / 6)), (LapSVM, LinearTSVM(C=3, tol=1e-8))]:
        found = model("linear", C=3, tol=1e-10).fit(X, truth)
        assert_allclose(found.coef_, peer.fit(X, truth).coef_, atol=2e-3)
        assert_allclose(found.intercept_, peer.intercept_, atol=2e-3)
        found.set_params(C_graph=0).fit(X, y)
        assert_allclose(found.coef_, peer.fit(X[y >= 0], y[y >= 0]).coef_, atol=2e-3)


@pytest.mark.parametrize("n", [200, 1500])
@pytest.mark.parametrize(
    "model", [LapRLS(), LapSVM(), TSVM(GraphKernel(n_landmarks=400))], ids=repr
)
def test_the_moons_from_one_label_each(model, n):
    X, truth = make_moons(n + 200, noise=0.05, random_state=0)
    model.set_params(random_state=0).fit(X[:n], hide(truth[:n], 1))
    assert model.score(X[n:], truth[n:]) > 0.99


def test_a_precomputed_kernel_a_callable_and_a_graph_of_ones_own(kind):
    X, y, _ = touching()
    W, settings = NeighborGraph(6).fit(X).affinity_, {"C_graph": 5, "tol": 1e-9}
    expected = kind(**SETTINGS | settings).fit(X, y).decision_function(X + 0.1)
    model = kind("precomputed", graph=2 * sp.triu(W), **settings).fit(rbf(X, X, 0.2), y)
    assert_allclose(model.decision_function(rbf(X + 0.1, X, 0.2)), expected, atol=1e-3)
    model = kind(lambda A, B: rbf(A, B, 0.2), graph=W.toarray(), **settings).fit(X, y)
    assert_allclose(model.decision_function(X + 0.1), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"cache_size": 0.1}, "Raise cache_size to 1, or use GraphPropagation"),
        ({"kernel": "precomputed"}, "Pass a matrix of weights as graph"),
        ({"graph": -np.ones((240, 240))}, "Negative values"),
        ({"graph": np.full((240, 240), np.nan)}, "graph contains NaN"),
        ({"graph": np.ones((5, 5))}, r"shape \(240, 240\)"),
        ({"laplacian_power": 9}, "laplacian_power must be"),
        ({"C_graph": -1}, "C_graph must be"),
    ],
)
def test_refusals(kind, params, message):
    with pytest.raises(ValueError, match=message):
        kind(**params).fit(*touching()[:2])


def test_an_outlier_that_swamps_the_kernel_is_not_silent(kind):
    X, y, _ = touching()
    X = X.astype(np.float32)
    X[100, 2] = 1e7
    with pytest.warns() as caught:
        kind(max_iter=50).fit(X, y)
    assert any("rounding" in str(warning.message) for warning in caught)
    with pytest.raises(ValueError, match="lost in rounding"):
        GraphKernel().fit(X)


def test_rows_beyond_the_kernels_reach_are_marked(kind):
    X, y, truth = blobs()
    y[truth == 2] = -1
    with pytest.warns(UserWarning, match="No label reaches 50 "):
        assert_array_equal(kind(gamma=0.5).fit(X, y).unreached_, truth == 2)


def test_too_few_iterations_warn(kind):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        kind(max_iter=5).fit(*touching()[:2])


@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_deformed_kernel_is_sindhwanis_between_any_rows_and_the_training_ones(kernel, form):
    X = touching(n=150)[0]
    K = rbf(X, X, 0.2) if kernel == "rbf" else X @ X.T
    M = reference.roughness(reference.affinity(X[:120], 6), 2)
    expected = reference.deformed(K, M, 5, slice(120))[:, :120]
    fitted = GraphKernel(kernel, **SETTINGS).fit(form(X[:120]))
    assert_allclose(fitted(form(X), form(X[:120])), expected, atol=1e-4)


def test_with_few_landmarks_it_is_the_deformation_of_nystroms_kernel():
    X = touching()[0]
    fitted = GraphKernel(n_landmarks=40, random_state=0, **SETTINGS).fit(X)
    basis = fitted._deformation.basis
    K = rbf(X, basis, 0.2) @ np.linalg.solve(rbf(basis, basis, 0.2), rbf(basis, X, 0.2))
    M = reference.roughness(reference.affinity(X, 6), 2)
    assert fitted.transform(X).shape == (240, 40)
    assert_allclose(fitted(X, X), reference.deformed(K, M, 5, slice(None)), atol=1e-6)


def test_the_hybrid_is_tsvm_on_that_kernels_matrix_and_svc_takes_it_too():
    X, y, truth = touching(2)
    kernel = GraphKernel(**SETTINGS)
    hybrid = TSVM(kernel, tol=1e-6).fit(X, y)
    assert not hasattr(kernel, "gamma_")
    K, new = kernel.fit(X)(X, X), X + 0.1
    peer = TSVM("precomputed", tol=1e-6).fit(K, y)
    assert_allclose(
        hybrid.decision_function(new), peer.decision_function(kernel(new, X)), atol=1e-3
    )
    assert s3vm_objective(hybrid, X, y) == pytest.approx(s3vm_objective(peer, K, y), rel=1e-3)
    assert hybrid.fit(X[:100], y[:100]).kernel_._deformation is kernel._deformation
    for svc in SVC(kernel=kernel, C=100), clone(SVC(kernel=kernel.__call__, C=100)):
        assert svc.fit(X[y >= 0], y[y >= 0]).score(X, truth) > 0.9
    assert_array_equal(hybrid.support_vectors_, X[hybrid.support_])
