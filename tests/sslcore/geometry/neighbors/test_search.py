"""Both searches, against brute force."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from sslcore.geometry.neighbors import _forest, approximate, index
from sslcore.geometry.neighbors.index import NeighborIndex
from sslcore.geometry.neighbors.lists import Neighbors, empty_lists
from tests.reference.graph import square_distances

FORMS = {
    "float64": np.asarray,
    "float32": np.float32,
    "fortran": np.asfortranarray,
    "sparse": sp.csr_array,
    "sparse float32": lambda X: sp.csr_array(X, dtype=np.float32),
}


def sheet(n, d=130, seed=0):
    """Non-negative rows, half of whose values are 0, near a curved sheet of six dimensions."""
    latent = np.random.default_rng(seed).normal(size=(n, 6))
    return np.maximum(latent @ np.random.default_rng(99).normal(size=(6, d)), 0)


def brute_force(X, k, is_cosine=False, queries=None):
    D = square_distances(X if queries is None else queries, X, is_cosine)
    if queries is None:
        np.fill_diagonal(D, np.inf)
    nearest = np.argsort(D, axis=1, kind="stable")[:, :k]
    return nearest, np.take_along_axis(D, nearest, axis=1)


def recall(found, truth):
    return (found[:, :, None] == truth[:, None]).any(axis=1).mean()


@pytest.mark.parametrize("is_cosine", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_the_exact_search_for_its_own_rows_and_new_ones_of_any_form(form, is_cosine):
    X, new = sheet(700, 45), sheet(30, 45, seed=1)
    built, found = NeighborIndex.of(FORMS[form](X), is_cosine=is_cosine).link(7, is_exact=True)
    indices, distances = brute_force(X, 7, is_cosine)
    assert_allclose(found.square_distances, distances, rtol=1e-4)
    assert np.mean(found.indices == indices) > 0.999
    for other in FORMS.values():
        assert_array_equal(built.query(other(new), 7).indices, brute_force(X, 7, is_cosine, new)[0])


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_that_share_lists_lose_no_neighbour(threads):
    X = np.random.default_rng(0).normal(size=(3300, 3))
    with threadpool_limits(threads):
        found = NeighborIndex.of(X).link(5, is_exact=True)[1]
    assert_array_equal(found.indices, NearestNeighbors(n_neighbors=5).fit(X).kneighbors()[1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_that_lose_every_digit_change_no_list(dtype):
    X = np.random.default_rng(0).normal(size=(600, 8))
    X = (
        X + np.where(np.arange(600) < 300, 0.1, -0.1)[:, None] / np.finfo(dtype).eps ** 0.7
    ).astype(dtype)
    assert_array_equal(NeighborIndex.of(X).link(5)[1].indices, brute_force(X, 5)[0])


@pytest.mark.parametrize("factor", [1, 1e-4, 1e4])
def test_ties_go_to_the_lower_index_at_any_scale(factor):
    X = np.indices((25, 25)).reshape(2, -1).T.astype(float)
    expected = np.argsort(((X[:, None] - X) ** 2).sum(axis=2), axis=1, kind="stable")[:, 1:7]
    assert_array_equal(NeighborIndex.of(factor * X).link(6)[1].indices, expected)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_equal_rows_count_once_and_parallel_ones_under_the_cosine(form):
    X = np.array([[1.0, 0], [1, -0.0], [0, 0], [3, 0], [1, 1], [0, 0], [-1, 0]])
    built, found = NeighborIndex.of(form(X)).link(2)
    assert built.original.tolist() == [0, 0, 2, 3, 4, 2, 6]
    assert found.indices[:3].tolist() == [[2, 4], [2, 4], [0, 6]]
    built, found = NeighborIndex.of(form(X), is_cosine=True).link(2)
    assert built.original.tolist() == [0, 0, 2, 0, 4, 5, 6]
    assert found.indices[:, 0].tolist() == [4, 4, -1, 4, 0, -1, -1]
    assert np.isinf(found.square_distances[:, 1]).all()


@pytest.mark.parametrize("is_exact", [True, False])
def test_hashed_features_and_a_query_with_unseen_ones(is_exact):
    X = sheet(1100, 20)
    narrow = sp.csr_array(X)
    arrays = narrow.data, narrow.indices.astype(np.int64) << 35, narrow.indptr
    wide = sp.csr_array(arrays, shape=(1100, 1 << 40))
    built, _ = NeighborIndex.of(wide).link(5, is_exact)
    unseen = sp.csr_array(([0.3, 0.4], [1, 2], [0, 2]), shape=(1, 1 << 40))
    found = built.query(wide[[7]] + unseen, 1)
    assert found.indices.tolist() == [[7]]
    assert_allclose(built.metric.distances(found.square_distances), 0.5, rtol=1e-6)


@pytest.mark.parametrize(("dense", "is_cosine"), [("float64", False), ("float32", True)])
def test_the_approximate_search_finds_nearly_all_and_knows_it(dense, is_cosine):
    X, new = sheet(3000), sheet(200, seed=1)
    distances = square_distances(X, X, is_cosine)
    nearest = np.argpartition(distances + np.diag(np.full(3000, np.inf)), 10)[:, :10]
    for form in dense, "sparse":
        built, found = NeighborIndex.of(FORMS[form](X), is_cosine=is_cosine).link(
            10, is_exact=False
        )
        achieved = recall(found.indices, nearest)
        assert achieved > 0.98
        assert built.approximate.recall == pytest.approx(achieved, abs=0.01)
        listed = np.take_along_axis(distances, found.indices, axis=1)
        assert_allclose(found.square_distances, listed, rtol=1e-3)
        assert (np.diff(np.sort(found.indices)) > 0).all()
        answers = built.query(new, 10).indices
        assert recall(answers, brute_force(X, 10, is_cosine, new)[0]) > 0.98
        assert_array_equal(built.query(new[17:18], 10).indices, answers[17:18])
        assert_array_equal(pickle.loads(pickle.dumps(built)).query(X, 3).indices[:, 0], range(3000))


def test_hard_data_gets_more_rounds_or_else_the_exact_search(monkeypatch):
    X = np.random.default_rng(0).normal(size=(3000, 150))
    truth, rows = brute_force(X, 10)[0], NeighborIndex.of(X)
    assert recall(rows.link(10, is_exact=False)[1].indices, truth) > 0.93
    monkeypatch.setattr(approximate, "LIST_GROWTH", (1,))
    built, found = rows.link(10, is_exact=False)
    assert built.approximate.recall == pytest.approx(recall(found.indices, truth), abs=0.03)
    assert built.approximate.recall < index.HARD
    monkeypatch.setattr(index, "CHEAP_DENSE", 1e9)
    assert rows.link(10)[0].approximate is None
    assert NeighborIndex.of(sheet(3000, 150)).link(10)[0].approximate is not None


def test_the_approximate_search_depends_on_its_seed_alone():
    X = np.random.default_rng(0).normal(size=(5000, 16))

    def found(threads, seed=0, factor=1):
        with threadpool_limits(threads):
            return NeighborIndex.of(factor * X).link(5, False, seed)[1].indices

    expected = found(1)
    assert_array_equal(found(3), expected)
    assert np.mean(found(1, factor=1000) == expected) > 0.999
    assert not np.array_equal(found(1, seed=1), expected)


def test_an_outlier_and_an_offset_cost_the_approximate_search_nothing():
    X = 1e6 + sheet(2000, 20)
    X[5] = 1e15
    found = NeighborIndex.of(X).link(5, is_exact=False)[1]
    assert recall(found.indices, brute_force(X, 5)[0]) > 0.98


@pytest.mark.parametrize("n_values", [1, 3, 1000])
def test_a_tree_halves_its_points_however_they_tie(n_values):
    sketch = np.random.default_rng(0).integers(n_values, size=(1001, 32)).astype(np.float32)
    planes, order = _forest.grow(sketch, 0)
    assert len(planes) == 8
    assert_array_equal(np.sort(order), range(1001))
    heights = (sketch @ planes[1, :32] - planes[1, 32])[order] / (np.abs(planes[1, 32]) + 1)
    assert heights[:500].max() < 1e-4
    assert heights[500:].min() > -1e-4


def test_a_leaf_offers_each_member_all_the_others():
    sketch = np.random.default_rng(0).normal(size=(90, 32)).astype(np.float32)
    keys = empty_lists(90, 4)
    for _ in range(2):
        _forest.join_leaves(sketch, np.arange(90, dtype=np.int32)[::-1].copy(), 1, keys)
    assert_array_equal(Neighbors.from_keys(keys).indices, brute_force(sketch, 4)[0])


def test_an_indexed_row_is_found_by_its_hash_and_any_other_by_search():
    X = np.random.default_rng(0).normal(size=(1500, 4))
    X[7] = X[3]
    index, _ = NeighborIndex.of(X[:1400]).link(5, is_exact=False)
    found, searched = index.equal_or_nearest(X, 5), index.query(X, 5)
    assert found.indices[:1400].tolist() == [[row, -1, -1, -1, -1] for row in index.original]
    assert not found.square_distances[:1400, 0].any()
    assert found.indices[1400:].tolist() == searched.indices[1400:].tolist()
