"""What the three cluster kernels promise, over every kind of base kernel."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from sslkit import (
    TSVM,
    BaggedKMeansKernel,
    ClusterKernelSVC,
    NeighborGraph,
    RandomWalkKernel,
    SpectralKernel,
)
from tests.problems import blobs, hide, touching
from tests.reference.cluster import shared_runs, transferred
from tests.reference.kernels import poly, rbf

KINDS = pytest.mark.parametrize("kind", [BaggedKMeansKernel, SpectralKernel, RandomWalkKernel])
BASES = {
    "rbf": ({"gamma": 0.2}, partial(rbf, gamma=0.2)),
    "linear": ({"kernel": "linear"}, partial(poly, gamma=1, degree=1, coef0=0)),
    "poly": (
        {"kernel": "poly", "gamma": 0.1, "degree": 2, "coef0": 1},
        partial(poly, gamma=0.1, degree=2, coef0=1),
    ),
    "callable": ({"kernel": partial(rbf, gamma=0.1)}, partial(rbf, gamma=0.1)),
    "precomputed": ({"kernel": "precomputed"}, partial(rbf, gamma=0.1)),
}
ALL = touching(n=200)[0]
X, NEW = ALL[:170], ALL[170:]


@pytest.fixture(params=BASES)
def base(request):
    """The parameters, the base kernel's twin, and the training and new rows as they are passed."""
    params, twin = BASES[request.param]
    is_precomputed = request.param == "precomputed"
    return params, twin, *((twin(X, X), twin(NEW, X)) if is_precomputed else (X, NEW))


@KINDS
def test_the_matrix_is_symmetric_and_positive_semi_definite(kind, base):
    params, _, rows, _ = base
    K = kind(**params, random_state=0).fit(rows)(rows, rows.copy())
    assert_allclose(K, K.T, atol=1e-12)
    assert np.linalg.eigvalsh(K).min() > -1e-10 * K.trace()


@KINDS
def test_a_training_row_passed_as_a_new_one_gets_the_same_values(kind, base):
    params, _, rows, new = base
    kernel = kind(**params, random_state=0).fit(rows)
    K = kernel(rows, rows)
    assert_allclose(kernel(rows[[5]].copy(), rows), K[[5]], atol=1e-10)
    assert_allclose(kernel(rows[:9], np.vstack([new, rows[[7]]]))[:, -1], K[:9, 7], atol=1e-10)


@pytest.mark.parametrize(
    ("kernel", "transfer"),
    [
        (SpectralKernel(n_components=4), lambda values: np.ones(4)),
        (
            RandomWalkKernel(n_steps=3, n_components=5),
            lambda values: values[[1, 1, 2, 3, 4]] ** 3,
        ),
    ],
    ids=["spectral", "walk"],
)
def test_a_reshaped_spectrum_equals_its_dense_twin(kernel, transfer, base):
    params, twin, rows, new = base
    kernel = clone(kernel).set_params(**params).fit(rows)
    assert_allclose(kernel(rows, rows), transferred(twin(X, X), transfer), atol=1e-7)
    assert_allclose(kernel(new, rows), transferred(twin(X, X), transfer, twin(NEW, X)), atol=1e-7)


def test_the_spectrum_of_a_graph_equals_its_dense_twin():
    kernel = SpectralKernel(NeighborGraph(), n_components=6).fit(X)
    expected = transferred(kernel.kernel_.affinity_.toarray(), lambda values: np.ones(6))
    assert_allclose(kernel(X, X), expected, atol=1e-7)


def test_the_bagged_kernel_equals_its_dense_twin(base):
    params, twin, rows, new = base
    kernel = BaggedKMeansKernel(**params, n_runs=37, random_state=0).fit(rows)
    ids = kernel.cluster_ids(rows)
    assert_allclose(kernel(rows, rows), twin(X, X) * shared_runs(ids, ids), atol=1e-12)
    expected = twin(NEW, X) * shared_runs(kernel.cluster_ids(new), ids)
    assert_allclose(kernel(new, rows), expected, atol=1e-12)
    assert_allclose(kernel(rows, new), expected.T, atol=1e-12)


def test_each_run_is_a_k_means_clustering_of_its_own():
    kernel = BaggedKMeansKernel(n_clusters=6, n_runs=10, random_state=0).fit(X)
    runs = kernel.cluster_ids(X).T
    assert_array_equal(kernel.n_clusters_, 6)
    assert len(np.unique(runs, axis=0)) == 10
    for ids in runs:
        means = [X[ids == c].mean(axis=0) for c in range(6)]
        assert np.mean(cdist(X, means).argmin(axis=1) == ids) > 0.97


def test_under_the_cosine_a_rows_length_does_not_move_it():
    kernel = BaggedKMeansKernel(metric="cosine", random_state=0).fit(X)
    assert_array_equal(kernel.cluster_ids(64 * NEW), kernel.cluster_ids(NEW))


def test_landmarks_come_near_the_exact_kernel():
    rows = touching(n=1500)[0]
    exact, rough = (
        SpectralKernel(n_components=3, n_landmarks=m, random_state=0).fit(rows)(rows[:99], rows)
        for m in (1500, 150)
    )
    assert np.abs(rough - exact).mean() < 0.03


@pytest.mark.parametrize("n_centres", [2, 3, 6])
def test_the_number_of_eigenvectors_is_that_of_the_clusters_in_noise(n_centres):
    rows = make_blobs(900, 200, centers=n_centres, cluster_std=15, random_state=0)[0]
    assert SpectralKernel().fit(rows).n_components_ == n_centres


@KINDS
def test_sparse_and_float32_rows_give_the_same_kernel(kind):
    rows = blobs()[0]
    expected = kind(random_state=0).fit(rows)(rows, rows)
    for given in (sp.csr_array(rows), rows.astype(np.float32)):
        assert np.abs(kind(random_state=0).fit(given)(given, rows) - expected).mean() < 0.01


@KINDS
def test_tsvm_solves_the_problem_of_the_kernels_own_matrix(kind, base):
    params, _, rows, new = base
    y, kernel = hide(np.arange(170) % 3, 5), kind(**params, random_state=0).fit(rows)
    model = TSVM(kernel, C=3, C_unlabeled=0, tol=1e-6).fit(rows, y)
    peer = TSVM("precomputed", C=3, C_unlabeled=0, tol=1e-6).fit(kernel(rows, rows), y)
    assert_allclose(
        model.decision_function(new), peer.decision_function(kernel(new, rows)), atol=1e-3
    )


@KINDS
def test_scikit_learns_svc_takes_it_even_in_a_grid_search(kind):
    rows, y, truth = blobs()
    kernel, known = kind(random_state=0).fit(rows), y >= 0
    assert SVC(kernel=kernel).fit(rows[known], y[known]).score(rows, truth) == 1
    search = GridSearchCV(SVC(kernel=kernel.__call__), {"C": [1, 10]}, cv=2)
    assert search.fit(rows[known], y[known]).score(rows, truth) == 1


def shared_pairs(A, B):
    """The spectrum kernel of strings, over pairs of letters."""
    pairs = [a + b for a in "ACGT" for b in "ACGT"]
    left, right = (np.array([[s.count(p) for p in pairs] for s in side]) for side in (A, B))
    return left @ right.T


@KINDS
@pytest.mark.parametrize("estimator", [ClusterKernelSVC, TSVM])
@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_a_string_kernel_reads_strings(kind, estimator, form):
    rng, truth = np.random.default_rng(0), np.arange(120) % 2
    shares = [[0.4, 0.4, 0.1, 0.1], [0.1, 0.1, 0.4, 0.4]]
    texts = ["".join(rng.choice(list("ACGT"), rng.integers(50, 70), p=shares[c])) for c in truth]
    model = estimator(kind(shared_pairs), random_state=0).fit(form(texts[:90]), hide(truth[:90], 3))
    assert_array_equal(model.predict(form(texts[90:])), truth[90:])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("ACGT", "list or a Series"),
        (pd.DataFrame({"sequence": ["ACGT"]}), "list or a Series"),
        (["ACGT", None], "missing"),
        (X, "must hold strings"),
    ],
    ids=["one", "frame", "missing", "numbers"],
)
def test_what_is_no_list_of_strings_is_refused(rows, message):
    with pytest.raises(TypeError, match=message):
        SpectralKernel(shared_pairs).fit(["ACGT", "AACC", "GGTT"]).transform(rows)


@KINDS
def test_a_fitted_kernel_survives_a_pickle_and_changes_to_x(kind):
    rows = X.copy()
    kernel = kind(random_state=0).fit(rows)
    expected = kernel(NEW, X)
    rows[:] = 0
    assert_array_equal(pickle.loads(pickle.dumps(kernel))(NEW, X), expected)


@KINDS
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(kind):
    results = check_estimator(kind(random_state=0), on_fail=None)
    assert len(results) > 30
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (BaggedKMeansKernel(n_clusters=0), "n_clusters"),
        (BaggedKMeansKernel(n_clusters=70_000), "n_clusters"),
        (BaggedKMeansKernel(n_runs=2.5), "n_runs"),
        (BaggedKMeansKernel(metric="manhattan"), "metric"),
        (BaggedKMeansKernel(NeighborGraph()), "kernel"),
        (BaggedKMeansKernel("precomputed"), "square"),
        (SpectralKernel("precomputed"), "square"),
        (SpectralKernel(n_components=0), "n_components"),
        (SpectralKernel(lambda A, B: cdist(A, B)), "not distances|distances, convert"),
        (RandomWalkKernel(n_steps=-1), "n_steps"),
        (RandomWalkKernel(gamma="wide"), "gamma"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_bad_parameters_are_refused(kernel, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kernel.fit(X)
    with pytest.raises(NotFittedError):
        kernel(X, X)


def test_a_precomputed_bag_has_no_value_between_new_rows():
    kernel, new = BaggedKMeansKernel("precomputed").fit(rbf(X, X, 0.1)), rbf(NEW, X, 0.1)
    with pytest.raises(ValueError, match="between two new rows"):
        kernel(new, new)
