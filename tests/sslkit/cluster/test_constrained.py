"""ConstrainedKMeans against enumeration and scikit-learn, and its own part of the contract."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import check_estimator

from sslkit import ConstrainedKMeans
from tests.problems import blobs, topics, touching


def pairs_from(truth, count, seed=0):
    pairs = np.random.default_rng(seed).integers(len(truth), size=(count, 2))
    same = truth[pairs[:, 0]] == truth[pairs[:, 1]]
    return {"must_link": pairs[same], "cannot_link": pairs[~same]}


def obeys(labels, must_link=(), cannot_link=()):
    return all(labels[a] == labels[b] for a, b in must_link) and all(
        labels[a] != labels[b] for a, b in cannot_link
    )


def inertia(X, labels):
    return sum(np.sum(labels == c) * X[labels == c].var(axis=0).sum() for c in np.unique(labels))


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    results = check_estimator(ConstrainedKMeans(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_with_labels_it_equals_a_plain_loop_and_without_them_k_means():
    X, y, _ = touching()
    y[0], labels = 1, y
    for _ in range(50):
        centres = np.array([X[labels == c].mean(axis=0) for c in range(3)])
        labels = np.where(y < 0, np.square(X[:, None] - centres).sum(axis=2).argmin(axis=1), y)
    model = ConstrainedKMeans().fit(X, y)
    assert_array_equal(model.transduction_, labels)
    assert_allclose(model.cluster_centers_, centres)
    assert model.inertia_ == pytest.approx(inertia(X, labels))
    peer = KMeans(3, n_init=10, random_state=0).fit(X)
    assert ConstrainedKMeans(3, random_state=0).fit(X).inertia_ == pytest.approx(peer.inertia_)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("seed", range(12))
def test_it_finds_the_best_clustering_that_obeys_or_says_that_none_does(k, seed):
    rng = np.random.default_rng(seed)
    X, pairs = rng.normal(size=(8, 2)), [rng.choice(8, 2, replace=False) for _ in range(6 * k - 5)]
    links = {"must_link": pairs[:1], "cannot_link": pairs[1:]}
    every = map(np.array, itertools.product(range(k), repeat=8))
    allowed = [inertia(X, labels) for labels in every if obeys(labels, **links)]
    model = ConstrainedKMeans(k, n_init=30, random_state=0)
    if allowed:
        assert obeys(model.fit(X, **links).labels_, **links)
        assert model.inertia_ == pytest.approx(min(allowed))
    else:
        with pytest.raises(ValueError, match="contradict each other"):
            model.fit(X, **links)


@pytest.mark.parametrize("count", [300, 1500, 6000])
def test_pairs_that_come_from_real_classes_are_all_kept_and_help(count):
    X, _, truth = touching(4, n=600)
    X += np.random.default_rng(1).normal(size=X.shape)
    links, model = pairs_from(truth, count), ConstrainedKMeans(4, n_init=2, random_state=0)
    before = adjusted_rand_score(truth, model.fit_predict(X))
    assert obeys(model.fit_predict(X, **links), **links)
    assert adjusted_rand_score(truth, model.labels_) > before + 0.03
    apart = {"cannot_link": links["cannot_link"]}
    assert obeys(model.fit_predict(X, **apart), **apart)


@pytest.mark.parametrize(
    ("names", "new"), [([3, 7], [8, 9]), (["a", "cluster 1"], ["cluster 2", "cluster 3"])]
)
def test_classes_without_a_label_are_found_and_named(names, new):
    X, y, truth = blobs(4, n=200)
    model = ConstrainedKMeans(4, random_state=0).fit(X, np.array([*names, None, None, None])[y])
    assert model.classes_.tolist() == names + new
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert_array_equal(model.labels_[truth < 2], truth[truth < 2])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.transduction_)


@pytest.mark.parametrize(("n", "k", "count"), [(300, 3, 1500), (1000, 4, 6000)])
def test_dense_cannot_links_are_kept_where_the_rows_say_little(n, k, count):
    X, truth = make_blobs(n, 5, centers=k, cluster_std=5, random_state=0)
    apart = {"cannot_link": pairs_from(truth, count)["cannot_link"]}
    assert obeys(ConstrainedKMeans(k, random_state=0).fit_predict(X, **apart), **apart)


def test_a_new_label_is_never_the_marker():
    X, y = [[0], [1], [10], [11], [20], [21]], [0, 2, 1, 2, 2, 2]
    assert ConstrainedKMeans(3, unlabeled=2).fit(X, y).classes_.tolist() == [0, 1, 3]


def test_one_class_is_enough():
    X, y, truth = blobs(2)
    labels = ConstrainedKMeans(2).fit_predict(X, np.where(y == 0, 0, -1))
    assert_array_equal(labels, truth)


@pytest.mark.parametrize(
    "form", [sp.csr_array, np.float32, np.asfortranarray, lambda X: 1e40 * X, lambda X: X + 1e6]
)
def test_every_form_of_x_gives_the_same_clusters(form):
    X, y, truth = touching()
    links, model = pairs_from(truth, 60), ConstrainedKMeans(4, random_state=0)
    expected = model.fit_predict(X, y, **links), model.predict(X)
    assert_array_equal(model.fit_predict(form(X), y, **links), expected[0])
    assert_array_equal(model.predict(form(X)), expected[1])


def test_wide_texts_stay_sparse_and_the_cosine_ignores_their_lengths():
    X, y, truth = topics()
    X = sp.hstack([X, sp.csr_array((600, 300_000))], format="csr")
    longer = sp.diags_array(np.arange(1.0, 601)) @ X
    tracemalloc.start()
    model = ConstrainedKMeans(metric="cosine").fit(longer, y, **pairs_from(truth, 50))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * 300_000 * 8 / 20
    assert model.score(X, truth) > 0.95
    sums = np.eye(3)[model.labels_].T @ normalize(X)
    assert_allclose(model.cluster_centers_, normalize(sums), atol=1e-12)


@pytest.mark.parametrize(
    ("y", "links", "message"),
    [
        (
            None,
            {"must_link": [(0, 1), (1, 2)], "cannot_link": [(2, 0)]},
            "rows 2 and 0 cannot link",
        ),
        (None, {"cannot_link": [(3, 3)]}, "rows 3 and 3 cannot link"),
        ([0, 0, 1, -1], {"cannot_link": [(0, 1)]}, "rows 0 and 1 cannot link"),
        ([0, -1, 1, -1], {"must_link": [(0, 1), (1, 2)]}, "rows 0 and 2 have different labels"),
        ([0, -1, 1, -1], {"cannot_link": [(0, 1), (1, 2)]}, "no way .* with 2 clusters"),
        (None, {"must_link": [(0, 4)]}, "names row 4"),
        (None, {"must_link": [0, 1]}, "pairs of row positions"),
    ],
)
def test_bad_constraints_are_named_and_leave_no_model(y, links, message):
    model = ConstrainedKMeans(2)
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(4), y, **links)
    with pytest.raises(NotFittedError):
        model.predict(np.eye(4))


def test_troubles_are_warned_of():
    X, y, _ = touching()
    with pytest.warns(UserWarning, match="y has 3 classes"):
        ConstrainedKMeans(2).fit(X, y)
    with pytest.warns(UserWarning, match="2 clusters are empty"):
        ConstrainedKMeans(3).fit(0 * X)
    with pytest.warns(ConvergenceWarning):
        ConstrainedKMeans(max_iter=1).fit(X, y)
