import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.estimator_checks import check_estimator

from sslkit import TSVM, GraphKernel, GraphPropagation, LapRLS, NeighborGraph
from sslkit.graph import neighbors
from tests.problems import touching
from tests.reference import graph as reference


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("part", [NeighborGraph(), GraphKernel()], ids=repr)
def test_scikit_learns_checks(part):
    results = check_estimator(part, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_the_weights_are_as_documented():
    X = touching()[0]
    graph = NeighborGraph(6).fit(X)
    assert_allclose(graph.affinity_.toarray(), reference.affinity(X, 6), rtol=1e-5)
    assert (graph.algorithm_, graph.recall_) == ("exact", 1)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_neighbours_and_distances_are_scikit_learns(metric):
    X = 37 * touching()[0]
    graph = NeighborGraph(4, metric=metric).fit(X)
    distances, indices = NearestNeighbors(n_neighbors=4, metric=metric).fit(X).kneighbors()
    assert_array_equal(graph.neighbors_, indices)
    assert_allclose(graph.distances_, distances, rtol=1e-6)


def test_new_rows_weigh_one_in_all_and_a_training_row_weighs_itself():
    X = touching()[0]
    graph = NeighborGraph().fit(X)
    assert_allclose(graph.weights(X).toarray(), np.eye(len(X)), atol=1e-20)
    assert_allclose(graph.weights([X[0] + 0.3, X[0] + 1e3, X[0] * 1e300]).sum(axis=1), [1, 0, 0])


def test_copies_leave_the_graph_of_the_distinct_rows_as_it_was():
    X = touching()[0]
    W = NeighborGraph().fit(np.vstack([X, np.tile(X[3], (50, 1))])).affinity_.toarray()
    assert_allclose(W[:240, :240], NeighborGraph().fit(X).affinity_.toarray(), rtol=1e-5)
    assert_array_equal(W[240:].nonzero()[1], [3] * 50)
    assert_array_equal(W, W.T)


@pytest.mark.parametrize("model", [GraphPropagation(), LapRLS()], ids=repr)
def test_a_fitted_graph_is_used_as_it_is_and_an_unfitted_one_is_copied(model, monkeypatch):
    X, y, _ = touching()
    expected = clone(model).set_params(n_neighbors=6).fit(X, y).decision_function(X + 0.1)
    graph = NeighborGraph(6)
    model = clone(model).set_params(graph=graph)
    assert_array_equal(model.fit(X, y).decision_function(X + 0.1), expected)
    assert not hasattr(graph, "affinity_")

    graph.fit(X)
    assert cross_val_score(model, *touching()[::2], cv=2).min() > 0.8
    monkeypatch.delattr(neighbors, "KnnGraph")
    assert_array_equal(model.fit(X, y).decision_function(X + 0.1), expected)
    with pytest.raises(ValueError, match="other rows than X"):
        model.fit(X[::-1], y[::-1])
    with pytest.raises(ValueError, match="other columns"):
        model.fit(X[:, :3], y)


def test_a_model_keeps_its_graph_and_a_changed_parameter_takes_effect():
    X, y, _ = touching()
    graph = NeighborGraph().fit(X)
    model = GraphPropagation(graph=graph).fit(X, y)
    graph.fit(X[::-1])
    assert_array_equal(model.predict(X), model.transduction_)
    assert model.set_params(graph__n_neighbors=20).fit(X, y).graph_.neighbors_.shape == (240, 20)


def test_parts_know_the_columns_names():
    X, y, _ = touching()
    frame = pd.DataFrame(X, columns=list("abcde"))
    assert GraphPropagation().fit(frame, y).graph_.weights(frame).shape == (240, 240)
    kernel = GraphKernel().set_output(transform="pandas").fit(frame)
    assert kernel.transform(frame).columns[0] == "graphkernel0"
    with pytest.raises(ValueError, match="another order"):
        TSVM(kernel).fit(frame[list("edcba")], y)


def test_a_sparse_offset_that_swamps_the_distances_is_refused():
    with pytest.raises(ValueError, match="lost in rounding"):
        NeighborGraph().fit(sp.csr_array(touching()[0] + 1e9))


def test_the_approximate_graph_gives_the_exact_ones_labels():
    X, y, _ = touching(n=3000)
    graph = NeighborGraph(algorithm="approximate", random_state=0)
    model = GraphPropagation(graph=graph).fit(sp.csr_array(X), y)
    assert model.graph_.algorithm_ == "approximate"
    assert np.mean(model.transduction_ == GraphPropagation().fit(X, y).transduction_) > 0.995
    assert_array_equal(model.predict(X), model.transduction_)
    assert model.is_unreached([X[0], X[0] + 100, X[0] * 1e300]).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"metric": "precomputed"}, "metric must be one of"),
        ({"algorithm": "kd_tree"}, "algorithm must be one of"),
        ({"n_neighbors": 10**6}, "Lower n_neighbors"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        NeighborGraph(**params).fit(np.zeros((10**6, 1)))
