from collections import Counter
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import chisquare
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from sslcore.geometry.clustering._lloyd import Lloyd
from sslcore.geometry.clustering.kmeans import kmeans_labels, kmeans_landmarks
from sslcore.geometry.clustering.lloyd import iterate, seed_centres
from sslcore.geometry.neighbors.points import Metric, Points
from tests.reference.kernels import dense

FORMS = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


def kmeans(X, start, is_spherical=False, max_iter=300):
    """Lloyd's steps from these centres, or from so many seeds, with the results in X's units."""
    metric = Metric.of(X, is_cosine=is_spherical)
    state = Lloyd(metric.points(X), len(start) if np.ndim(start) else start, is_spherical)
    if np.ndim(start):
        state.place(dense(metric.points(start).matrix()))
    else:
        seed_centres(state, start, np.random.default_rng(0))
    n_iter, has_converged = iterate(state, max_iter)
    state.assign()
    unit = 1 if is_spherical else metric.scale
    return SimpleNamespace(
        centres=state.centres[:, : X.shape[1]] / unit,
        labels=state.labels,
        inertia=state.square_distances().sum() / unit**2,
        n_iter=n_iter,
        has_converged=has_converged,
    )


def rows(n=3000, d=20, density=1.0):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)) * (rng.random((n, d)) < density)


@FORMS
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("k", "d", "density"), [(1, 3, 1), (7, 1, 1), (300, 20, 1), (70, 200, 0.1)]
)
@pytest.mark.parametrize("max_iter", [1, 4, 300])
def test_iterations_equal_scikit_learns_from_the_same_start(form, dtype, k, d, density, max_iter):
    X = rows(d=d, density=density).astype(dtype)
    start = dense(X[: 3 * k]).reshape(k, 3, d).mean(axis=1)
    peer = KMeans(k, init=start, max_iter=max_iter, tol=0).fit(dense(X))
    found = kmeans(form(X), start, max_iter=max_iter)
    assert_array_equal(found.labels, peer.labels_)
    assert_allclose(dense(found.centres), peer.cluster_centers_, atol=1e-12)
    assert found.inertia == pytest.approx(peer.inertia_)
    assert found.n_iter == peer.n_iter_
    assert found.has_converged == (kmeans(X, start).n_iter <= max_iter)


@FORMS
def test_spherical_iterations_equal_a_slow_twins(form):
    X = rows(500, 30, 0.5) * np.geomspace(1e-3, 1e3, 500)[:, None]
    directions, centres = normalize(X), normalize(X[:9])
    for _ in range(6):
        labels = np.argmax(directions @ centres.T, axis=1)
        centres = normalize([directions[labels == c].sum(axis=0) for c in range(9)])
    found = kmeans(form(X), X[:9], is_spherical=True, max_iter=6)
    assert_allclose(dense(found.centres), centres, atol=1e-12)
    assert_array_equal(found.labels, np.argmax(directions @ centres.T, axis=1))


@pytest.mark.parametrize("offset", [0, 1e5])
def test_labels_are_the_nearest_centres_where_float32_products_could_not_tell(offset):
    X = rows(d=70)
    X[::2] += offset
    found = kmeans(X, 40)
    distances = cdist(X, found.centres, "sqeuclidean")
    assert_array_equal(found.labels, distances.argmin(axis=1))
    assert found.inertia == pytest.approx(distances.min(axis=1).sum())


@FORMS
def test_an_empty_cluster_takes_the_farthest_row(form):
    X = np.array([[1.0], [2], [3], [20]])
    found = kmeans(form(X), np.array([[2.0], [-100]]))
    assert_array_equal(found.labels, [0, 0, 0, 1])
    assert_allclose(dense(found.centres), [[2], [20]])


@FORMS
def test_there_are_no_more_centres_than_distinct_rows(form):
    found = kmeans(form(np.tile(rows(5), (40, 1))), 12)
    assert found.centres.shape[0] == 5
    assert found.inertia == pytest.approx(0, abs=1e-9)


def test_seeds_have_the_distribution_of_k_means_plus_plus():
    x, n_draws = np.array([0.0, 1, 2.5, 4.5, 6]), 6000
    rng, seen = np.random.default_rng(0), Counter()
    for _ in range(n_draws):
        state = Lloyd(Points.of(x[:, None]), 3)
        seed_centres(state, 3, rng)
        seen[tuple(state.centres[:, 0])] += 1

    def chance(earlier, then):
        squares = np.min((x[:, None] - earlier) ** 2, axis=1)
        return squares[x == then][0] / squares.sum()

    orders = list(permutations(x, 3))
    expected = [n_draws / 5 * chance([a], b) * chance([a, b], c) for a, b, c in orders]
    assert chisquare([seen[order] for order in orders], expected).pvalue > 0.01


@FORMS
def test_threads_change_nothing(form):
    X = form(rows(6000, 80, 0.5))
    with threadpool_limits(1):
        one = kmeans(X, 30, max_iter=10)
    with threadpool_limits(3):
        assert_array_equal(dense(kmeans(X, 30, max_iter=10).centres), dense(one.centres))


def test_hashed_columns_cost_nothing():
    X = sp.csr_array(rows(200, 10, 0.5))
    wide = sp.csr_array((X.data, X.indices.astype(np.int64) << 36, X.indptr), shape=(200, 1 << 40))
    assert_array_equal(kmeans_labels(wide, 5, 300, 0), kmeans(X, 5).labels)
    assert kmeans_landmarks(wide, 5, is_cosine=False, seed=0)[0].shape == (5, 1 << 40)


@FORMS
@pytest.mark.parametrize("d", [5, 100])
def test_a_cover_has_the_means_and_shares_of_plain_clusters(form, d):
    X, truth = make_blobs([8, 16, 24], d, cluster_std=0.01, random_state=0)
    centres, shares = kmeans_landmarks(form(X), 3, is_cosine=False, seed=0)
    assert_allclose(np.sort(shares), [1 / 6, 2 / 6, 3 / 6])
    assert_allclose(dense(centres)[np.argsort(shares)], [X[truth == c].mean(0) for c in range(3)])


def test_under_the_cosine_a_cover_has_mean_directions():
    X = np.array([[100.0, 0], [0.6, 0.8], [0, 0]])
    assert_allclose(kmeans_landmarks(X, 1, is_cosine=True, seed=0)[0], [[0.8, 0.4]])
