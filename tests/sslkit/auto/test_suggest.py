"""Choosing the rows to label, and warm rounds."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from sslkit import SemiSupervisedClassifier, TableEncoder, load, save, suggest
from tests.problems import blobs, hide, tickets, touching


def fitted(X, y, **settings):
    return SemiSupervisedClassifier(random_state=0, **settings).fit(X, y)


@pytest.mark.parametrize(
    ("form", "y"),
    [
        (list, None),
        (pd.DataFrame, [None] * 600),
        (TableEncoder().fit_transform, [-1] * 600),
        (list, ["first"] + [None] * 599),
    ],
)
def test_with_no_label_or_one_class_every_class_is_met(form, y):
    texts, truth = tickets(600, 10)
    rows = suggest(form(texts), 10, y, audit=0, random_state=0)
    assert set(truth[rows]) | ({0} if y and y[0] == "first" else set()) == set(range(10))


def test_the_function_is_the_models_method():
    X, y, _ = touching()
    names = np.array(["a", "b", "c", None])[y]
    assert_array_equal(suggest(X, 7, names, random_state=0), fitted(X, y).suggest(7))


def test_rounds_beat_random_picks_and_the_audit_judges_them():
    X, truth = load_digits(return_X_y=True)
    y, rows = np.full(len(X), -1), suggest(X, 20, random_state=0)
    model, gains = SemiSupervisedClassifier(warm_start=True, random_state=0), []
    for _ in range(3):
        assert (y[rows] < 0).all()
        y[rows] = truth[rows]
        rows = model.fit(X, y).suggest(20)
        gains.append(model.report_.next_gain)
    drawn = np.where(np.random.default_rng(0).permutation(len(X)) < 60, truth, -1)
    errors = [np.mean(one.transduction_ != truth) for one in (model, fitted(X, drawn))]
    assert errors[0] < 0.7 * errors[1]
    assert 0 < gains[-1] < min(gains[0], 0.02)
    assert 15 <= model.report_.n_random < 20
    assert model.report_.accuracy.low < 1 - errors[0] < model.report_.accuracy.high


def test_no_row_comes_twice_nor_its_copy_nor_a_labels_copy():
    X, y, truth = touching(2)
    doubtful = X[truth == 0].mean(axis=0) / 2 + X[truth == 1].mean(axis=0) / 2
    X = np.vstack([X, np.tile(doubtful, (200, 1)), X[y >= 0]])
    model = fitted(X, y := np.append(y, np.full(len(X) - len(y), -1)))
    rows = model.suggest(20)
    assert len(np.unique(X[np.append(rows, np.flatnonzero(y >= 0))], axis=0)) == 20 + np.sum(y >= 0)
    assert_array_equal(rows, model.suggest(20))
    with pytest.warns(UserWarning, match="others are copies"):
        assert len(model.suggest(np.sum(y < 0))) == np.sum(y[: len(truth)] < 0) + 1


def test_the_picks_drawn_from_an_uneven_table_pass_over_copies():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = np.where(np.arange(600) < 60, np.resize(X[:, 0] > 1, 600), -1)
    rows = fitted(pd.DataFrame(np.vstack([X, X])), y).suggest(240, audit=0)
    assert sorted(rows) == list(range(60, 300))


def test_a_small_group_in_a_large_pool_is_asked_about(monkeypatch):
    monkeypatch.setattr("sslcore.pipeline.prepared.SAMPLE_ROWS", 500)
    truth = np.append(np.arange(30_000) % 2, np.full(30, 2))
    X = np.random.default_rng(0).normal(size=(len(truth), 3)) + 12 * np.eye(3)[truth]
    model = fitted(X, np.where(truth < 2, hide(truth, 15), -1))
    assert 2 in truth[model.suggest(10)]


@pytest.mark.parametrize(("n", "message"), [(0, "n must be"), (139, "only 138 unlabeled")])
def test_suggest_refuses_what_it_cannot_give(n, message):
    X, y, _ = blobs()
    with pytest.raises(ValueError, match=message):
        suggest(X, n, y)


def test_a_y_of_another_length_is_refused():
    with pytest.raises(ValueError, match="inconsistent"):
        suggest(blobs()[0], 3, [None] * 10)


def edit(X):
    if sp.issparse(X):
        X.data[7] += 1
    elif isinstance(X, list):
        X[7] += " now"
    elif isinstance(X, pd.DataFrame):
        X.iloc[7, -1] = "other"
    else:
        X[7, 0] += 1


@pytest.mark.parametrize("form", ["array", "sparse", "texts", "frame"])
def test_a_warm_start_gives_the_cold_fit_and_notices_an_edit(form):
    X, _, truth = touching(n=150)
    frame = pd.DataFrame(X).assign(kind=np.resize(["a", "b"], 150))
    X = {"array": X, "sparse": sp.csr_array(X), "texts": tickets(150)[0], "frame": frame}[form]
    truth = np.arange(150) % 3 if form == "texts" else truth
    model = fitted(X, np.where(truth < 2, hide(truth, 6), -1), warm_start=True)
    encoder, y = model.encoder_, hide(truth, 8)
    y[np.flatnonzero(y == 0)[0]] = 1
    assert_allclose(model.fit(X, y).label_distributions_, fitted(X, y).label_distributions_)
    assert model.encoder_ is encoder
    edit(X)
    assert_allclose(model.fit(X, y).label_distributions_, fitted(X, y).label_distributions_)
    assert model.encoder_ is not encoder


def test_a_warm_start_notices_another_encoder_and_stores_nothing_more(tmp_path):
    X, y, _ = blobs()
    model = fitted(X, y, warm_start=True)
    assert len(pickle.dumps(model)) == len(pickle.dumps(fitted(X, y)))
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").fit(X, y).transduction_, model.transduction_)
    model.set_params(encoder=TableEncoder(kinds={0: "ignore"})).fit(X, y)
    assert model.report_.columns[0] == "ignore"
    encoder = model.encoder_
    assert model.set_params(random_state=5).fit(X, y).encoder_ is not encoder


def test_a_warm_round_on_many_rows_tries_the_leaders_until_the_labels_have_changed(monkeypatch):
    monkeypatch.setattr("sslcore.pipeline.prepared.SAMPLE_ROWS", 400)
    X, y, truth = touching(n=900, per_class=20)
    model = fitted(X, y, warm_start=True)
    tried = [len(model.report_.candidates)]
    for per_class in (22, 40):
        tried.append(len(model.fit(X, hide(truth, per_class)).report_.candidates))
        assert np.mean(model.transduction_ == truth) > 0.93
    assert tried[1] < min(tried[0], tried[2])
