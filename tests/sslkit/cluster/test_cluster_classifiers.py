import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from sslkit import (
    TSVM,
    BaggedKMeansKernel,
    ClusterKernelSVC,
    LowDensitySeparation,
    NeighborGraph,
    SpectralKernel,
    roc50_scorer,
)
from tests.problems import blobs, hide, touching
from tests.reference.kernels import rbf

NAMES = pytest.mark.parametrize("name", ["kmeans", "spectral", "random_walk"])


@NAMES
def test_the_machine_is_libsvms_on_the_same_kernel(name):
    X, y, _ = touching(2, per_class=10)
    model = ClusterKernelSVC(name, C=2, random_state=0).fit(X, y)
    peer = SVC(kernel=model.cluster_kernel_, C=2, tol=1e-6).fit(X[y >= 0], y[y >= 0])
    ours, theirs = model.decision_function(X), peer.decision_function(X)
    slope, shift = np.polyfit(theirs, ours, 1)  # the levelling
    assert slope > 0
    assert_allclose((ours - shift) / slope, theirs, atol=0.01)


@NAMES
def test_unlabeled_rows_halve_the_error_on_clusters_in_noise(name):
    X, truth = make_blobs(900, 200, centers=3, cluster_std=22, random_state=0)
    y = hide(truth, 3)
    alone = 1 - SVC(C=10).fit(X[y >= 0], y[y >= 0]).score(X, truth)
    assert 1 - ClusterKernelSVC(name, random_state=0).fit(X, y).score(X, truth) < alone / 2


@NAMES
def test_with_no_unlabeled_row_it_is_the_svm_on_the_base_kernel(name):
    X, _, truth = touching()
    model = ClusterKernelSVC(name, gamma=0.3).fit(X, truth)
    expected = TSVM(gamma=0.3).fit(X, truth).decision_function(X)
    assert_allclose(model.decision_function(X), expected, atol=1e-9)


@NAMES
def test_a_precomputed_kernel_can_be_cross_validated(name):
    X, y, _ = blobs(per_class=12)
    model = ClusterKernelSVC(name, kernel="precomputed", random_state=0)
    assert_array_equal(cross_val_score(model, rbf(X, X, 0.02), y, cv=3), 1)


def test_a_fitted_kernel_is_used_as_it_is():
    X, y, _ = touching()
    kernel = SpectralKernel(n_components=3).fit(X)
    model = ClusterKernelSVC(kernel).fit(X[y >= 0], y[y >= 0])
    assert_array_equal(model.cluster_kernel_.eigenvalues_, kernel.eigenvalues_)


def test_rows_in_no_cluster_with_a_label_are_reported():
    X, y, truth = blobs()
    y[truth == 2] = -1
    with pytest.warns(UserWarning, match="No label reaches 50"):
        model = ClusterKernelSVC(BaggedKMeansKernel(n_clusters=3), random_state=0).fit(X, y)
    assert_array_equal(model.unreached_, truth == 2)


@pytest.mark.parametrize(
    "shapes", [make_moons, lambda n, **rest: make_circles(n, factor=0.4, **rest)]
)
@pytest.mark.parametrize("n", [300, 2000])
def test_lds_follows_thin_shapes_from_a_label_each(shapes, n):
    X, truth = shapes(n, noise=0.05, random_state=0)
    model = LowDensitySeparation(n_landmarks=600, random_state=0).fit(X, hide(truth, 1))
    assert model.score(*shapes(500, noise=0.05, random_state=1)) > 0.99
    assert len(model.landmarks_) <= 600


def noisy_pair(n_extra):
    X, truth = make_blobs(400, 100, centers=2, cluster_std=15, random_state=0)
    return X, np.append(hide(truth, 3), np.full(n_extra, -1)), truth


@pytest.mark.filterwarnings("ignore:No label reaches")
@NAMES
@pytest.mark.parametrize(("count", "spread"), [(1, 450), (30, 75), (30, 30)])
def test_outliers_are_not_taken_for_clusters(name, count, spread):
    X, y, truth = noisy_pair(count)
    rows = np.vstack([X, spread * np.random.default_rng(0).normal(size=(count, 100))])
    assert ClusterKernelSVC(name, random_state=0).fit(rows, y).score(X, truth) > 0.9


def test_a_far_clump_does_not_hide_the_classes_from_the_spectral_kernel():
    X, y, truth = noisy_pair(5)
    with pytest.warns(UserWarning, match="No label reaches 5"):
        model = ClusterKernelSVC("spectral").fit(np.vstack([X, np.full((5, 100), 300)]), y)
    assert model.score(X, truth) > 0.9


@NAMES
def test_a_small_plain_class_is_found(name):
    X, truth = make_blobs([570, 30], 10, random_state=0)
    model = ClusterKernelSVC(name, class_prior=[0.95, 0.05], random_state=0)
    assert model.fit(X, hide(truth, 3)).transduction_[truth == 1].mean() >= 0.9
    assert roc50_scorer(model, X, truth) == 1


def test_every_part_of_a_graph_gets_an_eigenvector():
    X, parts = make_blobs(1000, 20, centers=50, random_state=0)
    y = np.where(hide(parts, 1) < 0, -1, parts % 2)
    model = ClusterKernelSVC("spectral", kernel=NeighborGraph()).fit(X, y)
    assert_array_equal(model.transduction_, parts % 2)


@pytest.mark.parametrize("length", [0, 0.3])
def test_lds_takes_no_short_cut_through_a_central_row(length):
    X, y, truth = noisy_pair(1)
    assert LowDensitySeparation().fit(np.vstack([X, length * X[50]]), y).score(X, truth) > 0.95


def test_lds_is_not_led_by_an_outlier():
    X, truth = make_moons(300, noise=0.05, random_state=0)
    X[-1] = 1e4
    assert LowDensitySeparation().fit(X, hide(truth, 1)).score(X, truth) > 0.99


def test_lds_under_the_cosine_ignores_lengths():
    X, y, _ = touching()
    model = LowDensitySeparation(metric="cosine").fit(X, y)
    assert_allclose(model.decision_function(8 * X), model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ClusterKernelSVC("k-means"), "cluster_kernel"),
        (ClusterKernelSVC(C=0), "C must"),
        (ClusterKernelSVC(kernel="sigmoid"), "kernel"),
        (ClusterKernelSVC(kernel=NeighborGraph()), "takes no graph"),
        (ClusterKernelSVC(SpectralKernel(), gamma=2), "its own kernel and gamma"),
        (LowDensitySeparation(rho=0), "rho"),
        (LowDensitySeparation(n_landmarks=1), "n_landmarks"),
        (LowDensitySeparation(metric="precomputed"), "metric"),
    ],
    ids=repr,
)
def test_bad_parameters_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*blobs()[:2])
