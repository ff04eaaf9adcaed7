"""Fits on Dask: with `client` on a real cluster of two processes, on loopback; else on threads."""

import os
import signal
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from sslcore.methods.landmark.budget import MemoryBudget
from sslcore.methods.s3vm import sharded_fit
from sslkit import LandmarkTSVM, LinearTSVM, SemiSupervisedClassifier
from sslkit._base.distributed import Chunks
from sslkit.auto import sampling
from tests.problems import topics, touching

MODELS = pytest.mark.parametrize(
    "model", [LandmarkTSVM(60, random_state=0), LinearTSVM(solver="gradient")], ids=repr
)
X, Y, TRUTH = touching(n=3000, per_class=10)


@pytest.fixture(scope="module")
def cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),  # it moves small chunks
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(n_workers=2, silence_logs=60, **options) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2):
        yield


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(MemoryBudget, "sample_rows", lambda *_: 1000)


def assert_same(found, expected):
    assert found.objective_ == pytest.approx(expected.objective_, rel=1e-3)
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=0.02)
    assert np.mean(found.transduction_ == expected.transduction_) > 0.998


@MODELS
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_result_is_the_one_in_memory_and_predictions_are_lazy(model, form, request):
    if form is sp.csr_array:  # test_rows_stay_on_their_workers gives the cluster dense chunks.
        request.getfixturevalue("client")
    rows = da.from_array(X, chunks=((700, 0, 1299, 1, 1000), -1)).map_blocks(form)
    found = clone(model).fit(rows, da.from_array(Y, chunks=500))
    assert_same(found, clone(model).fit(form(X), Y))
    predicted, scores, expected = (
        found.predict(rows),
        found.decision_function(rows),
        found.predict(X),
    )
    assert isinstance(predicted, da.Array)
    assert_allclose(scores.compute(), found.decision_function(X), atol=1e-6)
    assert found.score(rows, TRUTH) == np.mean(expected == TRUTH)
    found.fit(X[:90], 2 - TRUTH[:90])
    assert_array_equal(predicted.compute(), expected)


@pytest.mark.slow
@MODELS
def test_a_fit_survives_a_killed_worker(client, model, monkeypatch):
    expected, plain_sum, passes = clone(model).fit(X, Y), Chunks.sum, []

    def sum_after_a_kill(chunks, work):
        passes.append(work)
        if len(passes) == 5:
            busiest = max(client.has_what().items(), key=lambda held: len(held[1]))[0]
            os.kill(pids[busiest], signal.SIGKILL)
        return plain_sum(chunks, work)

    pids = client.run(os.getpid)
    monkeypatch.setattr(Chunks, "sum", sum_after_a_kill)
    assert_same(clone(model).fit(da.from_array(X, chunks=(750, -1)), Y), expected)
    client.wait_for_workers(2)
    assert len(set(client.run(os.getpid).values()) - set(pids.values())) == 1


@MODELS
def test_rows_stay_on_their_workers(client, model):
    def received():
        sizes = client.run(
            lambda dask_worker: [t["total"] for t in dask_worker.transfer_incoming_log]
        )
        return [size for log in sizes.values() for size in log]

    rows = (
        da.from_array(np.tile(X, (8, 1)), chunks=(6000, -1))
        .map_blocks(np.tile, 200, chunks=(6000, 1000))
        .persist()
    )
    wait(rows)
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    clone(model).set_params(tol=0.1).fit(rows, np.tile(Y, 8))
    assert 0 < max(received()) < rows.nbytes / 4 / 10  # a chunk's few features are cheap to move


@MODELS
@pytest.mark.parametrize("y", [TRUTH, Y], ids=["all labeled", "no cost"])
def test_without_a_pool_it_is_the_supervised_model(model, y):
    model = clone(model).set_params(C=0.5, C_unlabeled=0, tol=1e-5)
    assert_same(clone(model).fit(da.from_array(X, chunks=(1500, -1)), y), model.fit(X, y))


def test_many_chunks_of_split_columns_and_unknown_sizes_and_two_named_classes():
    rows, y = da.from_array(X, chunks=(150, 2)), np.array(["a", "b", "a", None])[Y]
    model = LandmarkTSVM(60, random_state=0)
    found = clone(model).fit(rows[rows[:, 0] > -99], y)
    assert_same(found, model.fit(X, y))
    assert found.decision_function(rows).compute().shape == (3000,)
    assert_array_equal(found.predict(rows).compute(), found.predict(X))


def test_rare_classes_are_rescued_from_a_sample(monkeypatch):
    monkeypatch.setattr(sharded_fit, "SAMPLE_VALUES", 25_000)
    rows, y, truth = topics(1200, n_topics=12, n_words=6000)
    model = LinearTSVM(solver="gradient").fit(da.from_array(rows, (600, -1), asarray=False), y)
    assert np.mean(model.decision_function(rows).max(axis=1) > 0) > 0.5
    assert model.score(rows, truth) > LinearTSVM(C_unlabeled=0).fit(rows, y).score(rows, truth)


@MODELS
@pytest.mark.parametrize(
    ("rows", "message"),
    [(np.where(X > 6, np.nan, X), "NaN"), (X[:, 0], "2D array"), (X[1:], "inconsistent")],
    ids=["nan", "vector", "short"],
)
def test_bad_rows_are_refused(model, rows, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(da.from_array(rows, chunks=1000), Y)


def test_other_solvers_and_other_columns_are_refused():
    with pytest.raises(ValueError, match="solver='gradient'"):
        LinearTSVM().fit(da.from_array(X), Y)
    with pytest.raises(ValueError, match="4 features"):
        LinearTSVM().fit(X, Y).predict(da.from_array(X[:, 1:]))


def test_a_program_that_never_imports_distributed():
    program = """
import sys, dask.array as da, sslkit
assert "distributed" not in sys.modules
X = da.arange(12.0).reshape(6, 2)
model = sslkit.LinearTSVM(solver="gradient").fit(X, [0, 0, 0, 1, 1, 1])
print(*model.predict(X).compute())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0 0 0 1 1 1\n"


def test_the_default_on_a_frame_with_strings_survives_a_killed_worker(
    client, monkeypatch, tmp_path
):
    monkeypatch.setattr(sampling, "MOST_ROWS", 1000)
    table = pd.DataFrame(X).add_prefix("x").assign(shop=np.array(["a", "b", None])[TRUTH % 3])
    table["label"] = np.array(["u", "v", "w", None])[Y]
    dd.from_pandas(table, npartitions=4).to_parquet(tmp_path)
    frame, model = dd.read_parquet(tmp_path), SemiSupervisedClassifier(random_state=0)
    expected = clone(model).fit(table.drop(columns="label"), table["label"])
    model.fit(frame.drop(columns="label"), frame["label"])

    probabilities, pids = model.label_distributions_.persist(), client.run(os.getpid)
    wait(probabilities)
    os.kill(pids[max(client.has_what().items(), key=lambda held: len(held[1]))[0]], signal.SIGKILL)
    assert_allclose(probabilities.compute(), expected.label_distributions_, atol=1e-6)
    assert_array_equal(model.transduction_.compute(), expected.transduction_)
    assert_array_equal(model.suggest(5), expected.suggest(5))
    client.wait_for_workers(2)
    assert len(set(client.run(os.getpid).values()) - set(pids.values())) == 1
