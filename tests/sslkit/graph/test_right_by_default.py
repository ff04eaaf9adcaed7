"""Where label propagation is known to fail, every graph method must not."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits

from sslcore.geometry.graph.propagation import METHODS
from sslkit import AnchorGraphClassifier, GraphPropagation, LapRLS, LapSVM
from tests.problems import blobs, chain, hide, touching

VOTERS = [
    *map(GraphPropagation, METHODS),
    GraphPropagation("spreading", n_steps=2000),
    AnchorGraphClassifier(),
]


@pytest.fixture(params=VOTERS, ids=repr)
def voter(request):
    return clone(request.param).set_params(random_state=0)


@pytest.fixture(params=[*VOTERS, LapSVM(), LapRLS()], ids=repr)
def model(request):
    return clone(request.param).set_params(random_state=0)


@pytest.mark.parametrize("n", [60, 1000])
def test_a_chain_with_its_ends_labeled_splits_near_the_middle(model, n):
    X, y, _ = chain(n)
    labels = model.fit(X, y).transduction_
    assert (np.diff(labels) >= 0).all()
    assert abs(labels.sum() - n / 2) <= n / 30


def test_raw_digits_need_no_scaler(model):
    """The contract's tests check that the scale of X changes no label."""
    X, truth = load_digits(return_X_y=True)
    y = np.where(np.arange(len(X)) < 50, truth, -1)
    labels = model.fit(X, y).transduction_
    assert np.mean(labels[50:] != truth[50:]) < 0.12


def test_a_component_with_no_label(voter):
    X, y, truth = blobs(3, n=240)
    y[truth == 2] = -1
    y[np.flatnonzero(y == 0)[0]] = -1
    with pytest.warns(UserWarning, match=r"No label reaches 80 .*unreached_") as caught:
        voter.fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    assert_array_equal(voter.unreached_, truth == 2)
    assert_array_equal(voter.is_unreached(X + 0.01), truth == 2)
    assert_array_equal(voter.transduction_[truth < 2], truth[truth < 2])
    with pytest.warns(UserWarning, match="No label reaches 80 "):
        probabilities = voter.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(probabilities[truth == 2], [[3 / 7, 4 / 7]] * 80)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("call", ["predict", "predict_proba", "decision_function"])
def test_a_query_far_from_all_data(voter, call, dtype):
    X, y, _ = touching()
    queries = np.array([X[0], X[1] + 50, X[2] * 1e30, X[3] * 1e300, X[4] + 0.5])
    voter.fit(X.astype(dtype), y)
    assert voter.is_unreached(queries).tolist() == [False, True, True, True, False]
    with pytest.warns(UserWarning, match="No label reaches 3 ") as caught:
        answer = getattr(voter, call)(queries)
    assert [warning.filename for warning in caught] == [__file__]
    if call != "predict":
        assert_allclose(answer.sum(axis=1), 1)
        assert_allclose(answer[1:4], 1 / 3)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_every_row_twenty_times_over(model, form):
    X, y, truth = blobs(n=60, per_class=1)
    y = np.append(np.full(19 * 60, -1), y)
    model.fit(form(np.tile(X, (20, 1))), y)
    assert_array_equal(model.transduction_, np.tile(truth, 20))


def test_equal_rows_share_their_labels():
    X, y, _ = touching()
    X, y = np.vstack([X, [X[-1]] * 3]), np.append(y, [0, 0, 1])
    model = GraphPropagation().fit(X, y)
    assert_allclose(model.label_distributions_[-4:], [[2 / 3, 1 / 3, 0]] * 4)
    assert model.transduction_[-4:].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_rows_of_zeros(voter, form):
    X, y, truth = blobs()
    X, y = form(np.vstack([X, np.zeros((30, 6))])), np.append(y, np.full(30, -1))
    assert_array_equal(voter.fit(X, y).transduction_[:150], truth)
    assert len(set(voter.transduction_[150:])) == 1
    with pytest.warns(UserWarning, match="No label reaches 30 "):
        voter.set_params(metric="cosine").fit(X, y)
    assert_array_equal(voter.transduction_[:150], truth)
    assert_array_equal(voter.is_unreached(X), np.arange(180) >= 150)


def test_fewer_rows_than_neighbours(model):
    X = np.array([[0.0], [0.1], [0.2], [5], [5.1]])
    assert model.fit(X, [0, -1, -1, -1, 1]).transduction_.tolist() == [0, 0, 0, 1, 1]
    assert model.fit(X[[0, 4]], [0, 1]).predict(X).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("gap", [3, 20])
def test_equal_clusters_labeled_nine_to_one_come_out_equal_under_a_uniform_prior(model, gap):
    truth = np.arange(400) % 2
    X = np.random.default_rng(0).normal(size=(400, 2)) + np.outer(truth, [gap, 0])
    y = hide(truth, 9)
    y[np.flatnonzero(y == 1)[1:]] = -1
    labels = model.set_params(class_prior="uniform").fit(X, y).transduction_
    assert labels[y < 0].mean() == pytest.approx(0.5, abs=0.03)
    assert np.mean(labels == truth) > 0.85


@pytest.mark.parametrize(
    "voter", [GraphPropagation(), AnchorGraphClassifier(random_state=0)], ids=repr
)
def test_uneven_clusters_labeled_evenly_stay_uneven(voter):
    truth = (np.arange(1000) % 10 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(1000, 2)) + np.outer(truth, [6, 0])
    assert voter.fit(X, hide(truth, 5)).score(X, truth) > 0.98


def test_a_block_of_copies_does_not_push_its_class_out(model):
    X, y, truth = touching(n=450, per_class=12)
    y[np.flatnonzero(y == 0)[2:]] = y[np.flatnonzero(y == 1)[5:]] = -1
    expected = model.fit(X, y).transduction_
    model.fit(np.vstack([X, np.tile(X[100], (450, 1))]), np.append(y, np.full(450, -1)))
    assert np.mean(model.transduction_[:450] == expected) > 0.9
    assert len(set(model.transduction_[[100, *range(450, 900)]])) == 1
    assert np.sum(model.transduction_[:450] == truth[100]) > 0.9 * np.sum(expected == truth[100])


def test_a_fill_code_that_swamps_the_distances_is_refused(model):
    X, y, _ = touching()
    X[100, 2] = 9.97e36
    with pytest.raises(ValueError, match="lost in rounding"):
        model.fit(X, y)


def test_hashed_features(model):
    X, y, truth = blobs()
    X = sp.csr_array(X)
    X = sp.csr_array((X.data, X.indices.astype(np.int64) << 35, X.indptr), shape=(150, 1 << 40))
    assert_array_equal(model.fit(X, y).predict(X), truth)
