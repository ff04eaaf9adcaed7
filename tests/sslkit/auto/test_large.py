"""The default on more rows than it holds as features. The limits are lowered to keep this quick."""

import pickle
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import sslkit
from sslkit import SemiSupervisedClassifier
from sslkit.auto import sampling
from sslkit.auto.answers import read_training_data

N, FAR = 6000, np.arange(5000, 5012)


@pytest.fixture(scope="module", autouse=True)
def low_limits():
    with pytest.MonkeyPatch.context() as patch, dask.config.set(scheduler="synchronous"):
        patch.setattr(sampling, "MOST_ROWS", 1000)
        patch.setattr("sslkit._base.rows.BLOCK_ROWS", 700)
        patch.setattr("sslkit.auto.fitted.FEW_ROWS", 100)
        patch.setattr("sslcore.pipeline.active.top_rows.N_KEPT", 50)
        yield


@pytest.fixture(scope="module")
def table():
    """Three classes, a few rows far from all, and one wrong label in row 600."""
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=N)
    numbers = rng.normal(size=(N, 3)) + 6 * np.eye(3)[codes]
    numbers[FAR] += 300
    X = pd.DataFrame(numbers, columns=["a", "b", "c"])
    X["shop"] = rng.choice(["north", "south", None], N)
    truth = np.array(["x", "y", "z"], object)[codes]
    y = np.where(np.arange(N) % 75 == 0, truth, None)
    y[600] = "x" if truth[600] != "x" else "y"
    return X, y, truth


def fitted(X, y, **arguments):
    return SemiSupervisedClassifier(random_state=0).fit(X, y, **arguments)


@pytest.fixture(scope="module")
def model(table, low_limits):
    return fitted(*table[:2])


def lazy(X, y, n_partitions=5):
    frame = dd.from_pandas(X.assign(label=y), npartitions=n_partitions)
    return frame.drop(columns="label"), frame["label"]


def test_every_row_gets_what_predict_gives_it(table, model):
    X, y, truth = table
    pool = pd.isna(y)
    assert len(model._queries.rows) < N / 5
    assert np.mean(model.transduction_ == truth) > 0.99
    assert_array_equal(model.transduction_, np.where(pool, model.predict(X), y))
    assert_allclose(model.label_distributions_[pool], model.predict_proba(X)[pool])
    assert_allclose(model.novelty_, model.novelty_score(X) * pool)
    assert_array_equal(model.label_distributions_[~pool], y[~pool, None] == model.classes_)


def test_positions_and_counts_are_those_of_all_rows(table, model):
    X, y, _ = table
    assert (model.report_.n_labeled, model.report_.n_unlabeled) == (80, N - 80)
    assert model.suspect_labels(1).tolist() == [600]
    assert set(model.novel_groups()[0]) >= set(FAR)
    assert set(model.suggest(10)) & set(FAR)
    (explanation,) = model.explain(X.iloc[[1]])
    assert explanation.neighbor_labels == tuple(y[list(explanation.neighbors)])
    assert 600 in model.report_.overview.listed
    accepted = model.confident(0.1)
    assert accepted[~pd.isna(y)].all()
    assert not accepted[FAR].any()
    assert accepted.mean() > 0.5


def test_a_model_of_many_rows_saves_whole(table, model, tmp_path):
    sslkit.save(model, tmp_path / "model")
    again = sslkit.load(tmp_path / "model")
    assert_array_equal(again.confident(0.1), model.confident(0.1))
    assert_array_equal(again.suggest(5), model.suggest(5))


@pytest.mark.parametrize("n_threads", [1, 2])
def test_blocks_and_threads_change_no_prediction(table, model, n_threads):
    X = table[0]
    with threadpool_limits(n_threads):
        whole = model.predict_proba(X)
    assert_allclose(whole[650:750], model.predict_proba(X[650:750]), atol=1e-6)
    assert_allclose(whole[[7]], model.predict_proba(X.iloc[[7]]), atol=1e-6)


def test_a_dask_frame_gives_the_same_model_and_lazy_results(table, model):
    X, y = lazy(*table[:2])
    found = fitted(X, y)
    for name in ("transduction_", "label_distributions_", "novelty_"):
        assert getattr(found, name).chunks[0] == (1200,) * 5
    assert_array_equal(found.transduction_.compute(), model.transduction_)
    assert_allclose(found.label_distributions_.compute(), model.label_distributions_, atol=1e-6)
    assert_array_equal(found.confident(0.1).compute(), model.confident(0.1))
    assert_array_equal(found.suggest(5), model.suggest(5))
    assert_array_equal(X.assign(guess=found.predict(X))["guess"].compute(), model.predict(table[0]))
    assert found.score(X, y) == model.score(*table[:2])

    stored = pickle.loads(pickle.dumps(found))
    assert not hasattr(stored, "transduction_")
    assert_array_equal(stored.predict(table[0]), model.predict(table[0]))
    with pytest.raises(ValueError, match="fitted on Dask"):
        stored.confident()


@pytest.mark.parametrize("method", ["predict_proba", "decision_function", "novelty_score"])
def test_a_lazy_prediction_reads_nothing_and_finds_columns_by_name(table, model, method):
    X, read = table[0], []
    frame = dd.from_pandas(X[X.columns[::-1]], npartitions=3).query("a > -1")
    frame = frame.map_partitions(lambda part: read.append(1) or part, meta=frame._meta)
    result = getattr(model, method)(frame)
    assert not read
    assert_allclose(result.compute(), getattr(model, method)(X[X["a"] > -1]), atol=1e-6)
    with pytest.raises(ValueError, match=r"lacks columns.*'b'"):
        getattr(model, method)(frame.drop(columns="b"))


def sample_of(X, y):
    rows, answers, task = read_training_data(X, y, None, SemiSupervisedClassifier()._read_labels)
    return sampling.draw_sample(rows, answers, task.strata)


CONTAINERS = {
    "array": lambda X: X,
    "list": lambda X: X.tolist(),
    "sparse": sp.coo_array,
    "polars": pl.DataFrame,
    "arrow": lambda X: pa.table({str(at): column for at, column in enumerate(X.T)}),
    "dask array": lambda X: da.from_array(X, chunks=((0, 1000, 0, 5000), 2)),
    "dask frame": lambda X: dd.from_array(X, 900),
}
LABELS = {
    "array": lambda y: y,
    "list": lambda y: y.tolist(),
    "polars": pl.Series,
    "arrow": pa.array,
    "dask array": lambda y: da.from_array(y, chunks=1700),
    "dask series": lambda y: dd.from_pandas(pd.Series(y), npartitions=7),
}


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_the_sample_is_the_same_in_any_container(container, labels):
    X = np.arange(3.0 * N).reshape(N, 3) + 1
    y = np.where(np.arange(N) % 100, -1, np.arange(N) % 3)
    expected = sample_of(X, y).positions
    found = sample_of(CONTAINERS[container](X), LABELS[labels](y))
    assert (found.n_unlabeled, found.n_labeled) == (N - 60, 60)
    assert_array_equal(found.positions, expected)
    rows = found.X
    assert_array_equal(rows.toarray() if sp.issparse(rows) else np.asarray(rows), X[expected])
    assert_array_equal(found.annotations.rows, np.flatnonzero(y >= 0))
    assert_array_equal(found.annotations.codes, y[y >= 0])


def test_very_many_labels_are_sampled_in_their_shares_and_keep_the_rare_class():
    y = np.repeat([0, 1, 2, -1], [90_000, 10_000, 3, 1])
    drawn = np.bincount(y[sample_of(np.zeros((len(y), 1)), y).positions] + 1)
    assert drawn[[0, 3]].tolist() == [1, 3]
    assert drawn.sum() < 5000
    assert 7.5 < drawn[1] / drawn[2] < 10.5


def test_a_weight_of_zero_is_no_label_and_a_bad_one_is_named_by_its_row(table, model):
    X, y, truth = table
    weights = 1.0 * ~pd.isna(y)
    found = fitted(X, np.where(weights, y, truth[::-1]), sample_weight=weights)
    assert found.report_.n_labeled == 80
    assert np.mean(found.transduction_ == model.transduction_) > 0.99
    weights[5925] = -1
    with pytest.raises(ValueError, match="in row 5925"):
        fitted(X, y, sample_weight=weights)


@pytest.mark.parametrize("is_lazy", [False, True])
def test_labels_of_another_length_are_refused(table, is_lazy):
    X, y, _ = table
    with pytest.raises(ValueError, match="an entry for every"):
        fitted(lazy(X, y)[0] if is_lazy else X, y[:-1])


def test_a_failure_outside_the_sample_leaves_the_old_fit(table, model):
    X, y, _ = table
    again, outside = pickle.loads(pickle.dumps(model)), np.setdiff1d(range(N), model._queries.rows)
    with pytest.raises(ValueError, match="infinity, in column 'b'"):
        again.fit(X.assign(b=np.where(np.arange(N) == outside[-1], np.inf, X["b"])), y)
    assert_array_equal(again.transduction_, model.transduction_)


def test_the_first_suggestions_come_from_a_lazy_pool(table):
    X, y, truth = table
    assert set(truth[sslkit.suggest(lazy(X, y)[0], 6, random_state=0)]) == {"x", "y", "z"}


def rare_flags():
    """Two classes along wide columns, and three of a few rows that only a small column tells."""
    rng = np.random.default_rng(0)
    truth = np.arange(N) % 2
    X = np.hstack([rng.normal(size=(N, 4)) + 4 * truth[:, None], rng.normal(size=(N, 3)) / 1000])
    outside = np.setdiff1d(
        range(100, N), sample_of(X, np.where(np.arange(N) < 30, truth, -1)).positions
    )
    for column, rows in enumerate(np.split(rng.permutation(outside)[:7], [1, 3]), 4):
        X[rows, column], truth[rows] = 0.2, column - 2
    return X, truth


@pytest.mark.parametrize("n_labels", [0, 1, 30])
@pytest.mark.parametrize("container", ["array", "sparse", "dask array"])
def test_each_rare_group_outside_the_sample_is_asked_about(container, n_labels):
    X, truth = rare_flags()
    y = np.where(np.arange(N) < n_labels, truth, -1)
    asked = sslkit.suggest(CONTAINERS[container](X), 40, y, random_state=0)
    assert set(truth[asked]) == set(range(5))


def test_a_block_of_equal_rows_does_not_crowd_out_a_small_novel_group(table):
    X, y, _ = table
    X = X.copy()
    X.loc[np.flatnonzero(pd.isna(y))[1000:1400], ["a", "b", "c", "shop"]] = (
        -900,
        -900,
        -900,
        "north",
    )
    assert set(np.concatenate(fitted(X, y).novel_groups())) >= set(FAR)


def test_a_memory_map_is_not_read_whole(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float64, (40_000, 200))
    truth = np.arange(len(X)) % 2
    X[:] = np.random.default_rng(0).normal(size=X.shape) + 2 * truth[:, None]
    y = np.where(np.arange(len(X)) < 20, truth, -1)
    tracemalloc.start()
    found = fitted(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert np.mean(found.transduction_ == truth) > 0.99


@pytest.mark.parametrize("is_linear", [True, False])
def test_slow_candidates_predict_many_rows_only_if_they_are_better(monkeypatch, is_linear):
    monkeypatch.setattr("sslkit.auto.sampling.MOST_ROWS", 3000)
    monkeypatch.setattr("sslcore.pipeline.prepared.SAMPLE_ROWS", 1000)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4))
    margin = X.sum(axis=1) + rng.logistic(size=4000) if is_linear else X[:, 0] * X.sum(axis=1) - 0.5
    y = np.where(np.arange(4000) < 400, margin > 0, -1)
    tried = SemiSupervisedClassifier(random_state=0).fit(X, y).report_.candidates
    slow = [name for name in tried if name.startswith(("kernel", "extra", "random"))]
    assert (sum(tried[name].weight for name in slow) == 0) == is_linear
