"""Containers, empty rows, unused columns and limits that once gave wrong results without a word."""

import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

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
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import sslkit
from sslcore.base import _openmp
from sslcore.base.shards import Block
from sslcore.methods.embedding import spectrum
from tests.estimators import CLASSIFIERS, OTHERS, blobs

X, Y, TRUTH = blobs(n=60)
NAMES = np.array(["ant", "bee", "cat", None], object)[Y]
SHARDED = [sslkit.LandmarkTSVM(20), sslkit.LinearTSVM(solver="gradient")]
EVERY = pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)


def fitted(estimator, *arguments):
    return clone(estimator).set_params(random_state=0).fit(*arguments)


def null_in_dictionary(names):
    return pa.array(names).dictionary_encode(null_encoding="encode")


GAPS = {
    "arrow dictionary": lambda: pa.array(NAMES).dictionary_encode(),
    "arrow chunks": lambda: pa.chunked_array([NAMES[:9], NAMES[9:]]).dictionary_encode(),
    "a null in the dictionary": lambda: null_in_dictionary(NAMES),
    "pandas on arrow": lambda: pd.Series(pd.arrays.ArrowExtensionArray(GAPS["arrow chunks"]())),
    "polars categories": lambda: pl.Series(NAMES.tolist(), dtype=pl.Categorical),
    "dask categories": lambda: dd.from_pandas(pd.Series(NAMES, dtype="category"), npartitions=2),
    "arrow integers": lambda: pa.array(Y, mask=Y < 0),
    "polars integers": lambda: pl.Series(pa.array(Y, mask=Y < 0)),
    "masked dask": lambda: da.ma.masked_array(da.from_array(TRUTH, 25), Y < 0),
}


@pytest.mark.parametrize("form", GAPS)
@pytest.mark.parametrize(
    "estimator",
    [sslkit.SemiSupervisedClassifier(), sslkit.Calibrated(sslkit.LinearTSVM()), *OTHERS[1:2]],
    ids=repr,
)
def test_a_null_is_no_class(estimator, form):
    found = fitted(estimator, X, y := GAPS[form]())
    is_numeric = "integers" in form or "masked" in form
    expected = TRUTH if is_numeric else np.array(["ant", "bee", "cat"])[TRUTH]
    assert repr(found.transduction_.tolist()) == repr(expected.tolist())
    assert found.score(X, y) == 1


@EVERY
def test_nulls_and_masks_in_every_estimator(estimator):
    model = fitted(estimator, X, GAPS["arrow chunks"]())
    assert model.classes_.tolist() == ["ant", "bee", "cat"]
    masked = np.ma.array(X, mask=np.eye(*X.shape))
    if isinstance(estimator, sslkit.SemiSupervisedClassifier):
        expected = model.predict_proba(masked.filled(np.nan))
        assert_allclose(model.predict_proba(masked), expected)
        assert_allclose(model.predict_proba(da.from_array(masked, 25)).compute(), expected)
        return
    for rows in (masked, da.from_array(masked, 25)):
        with pytest.raises(ValueError, match="contains NaN"):
            np.asarray(model.predict(rows))
    with pytest.raises(ValueError, match="contains NaN"):
        fitted(estimator, masked, Y)


def test_nulls_in_a_table_of_one_column_and_among_tags_and_numbers():
    with pytest.warns(match="column-vector"):
        model = fitted(sslkit.LinearTSVM(), X, pa.table({"y": GAPS["arrow chunks"]()}))
    assert len(model.classes_) == 3
    regressor = fitted(sslkit.SemiSupervisedRegressor(), X, GAPS["masked dask"]())
    tags = pa.table({"a": pa.array(TRUTH // 2, mask=Y < 0).dictionary_encode(), "b": Y.clip(max=1)})
    tagger = fitted(sslkit.MultiLabelClassifier(), X, tags)
    assert regressor.report_.n_labeled == tagger.report_.n_labeled == np.sum(Y >= 0)


@EVERY
def test_a_dask_frames_columns_are_known_by_name(estimator):
    frame = dd.from_pandas(pd.DataFrame(X).add_prefix("x"), npartitions=3)
    model, reversed_ = fitted(estimator, frame.compute(), Y), frame[frame.columns[::-1]]
    assert_array_equal(np.asarray(model.predict(frame)), model.predict(frame.compute()))
    if isinstance(estimator, sslkit.SemiSupervisedClassifier):
        assert_array_equal(model.predict(reversed_).compute(), model.predict(frame).compute())
    else:
        with pytest.raises(ValueError, match="feature names"):
            model.predict(reversed_)


@pytest.mark.parametrize("estimator", SHARDED, ids=repr)
def test_a_dask_frame_is_read_by_partitions(estimator, monkeypatch):
    frame = dd.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=NAMES), npartitions=3)
    rows = frame.drop(columns="y")
    monkeypatch.setattr(dd.DataFrame, "compute", None)
    model = fitted(estimator, rows, frame["y"])
    assert model.feature_names_in_.tolist() == list(rows.columns)
    assert model.predict(rows).numblocks == (3,)
    assert_array_equal(model.predict(rows).compute(), model.classes_[TRUTH])
    with pytest.raises(ValueError, match="the column 'y' does not"):
        fitted(estimator, frame, Y)


@pytest.mark.skipif(_openmp.n_processors() < 2, reason="there is no thread to limit")
@pytest.mark.parametrize("estimator", [*SHARDED, sslkit.SemiSupervisedClassifier()], ids=repr)
def test_dasks_threads_obey_a_limit(estimator, monkeypatch):
    read, counts, at_once = Block.read, set(), threading.Lock()

    def watched(block):
        assert at_once.acquire(blocking=False)
        counts.add(_openmp.n_threads())
        try:
            return read(block)
        finally:
            at_once.release()

    monkeypatch.setattr(Block, "read", watched)
    unlimited = ThreadPoolExecutor(2, initializer=_openmp.set_n_threads, initargs=[2])
    with unlimited, dask.config.set(pool=unlimited), threadpool_limits(1):
        fitted(estimator, da.from_array(X, (10, -1)), Y)
    assert counts == {1}


@pytest.mark.parametrize("is_sparse", [False, True])
def test_every_copy_of_a_repeated_eigenvalue_is_found(is_sparse, monkeypatch):
    monkeypatch.setattr(spectrum, "DIRECT_ROWS", 0)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 2)) + 30 * (np.arange(400) % 40)[:, None]
    K = rbf_kernel(rows, gamma=0.05)
    model = sslkit.SpectralKernel("precomputed", n_components=40)
    assert_allclose(model.fit(sp.csr_array(K) if is_sparse else K).eigenvalues_, np.ones(40))


POINTS, POINT_TRUTH = np.random.default_rng(0).normal(size=(300, 5)), np.arange(300) % 3
POINTS[:, :3] += 4 * np.eye(3)[POINT_TRUTH]
POINT_Y = np.where(np.arange(300) < 15, POINT_TRUTH, -1)
DISTANCES = {
    "euclidean": cdist(POINTS, POINTS),
    "squared": cdist(POINTS, POINTS, "sqeuclidean").astype(np.float32),
    "cosine": cdist(POINTS, POINTS, "cosine").clip(0),
    "neighbours": kneighbors_graph(POINTS, 10, mode="distance"),
}
SIMILARITIES = {
    "kernel": rbf_kernel(POINTS),
    "no diagonal": rbf_kernel(POINTS, gamma=0.01) - np.eye(300),
    "links": kneighbors_graph(POINTS, 10),
    "ours": sslkit.NeighborGraph().fit(POINTS).affinity_,
    "random weights": kneighbors_graph(POINTS, 10).multiply(np.random.default_rng(0).random(300)),
}


@pytest.mark.parametrize("name", DISTANCES)
def test_distances_in_place_of_similarities_are_named(name):
    D = DISTANCES[name]
    for kind in sslkit.GraphPropagation, sslkit.SpectralGraphTransducer, sslkit.ManifoldNeighbors:
        with pytest.raises(UserWarning, match="X seems to hold distances"):
            kind(metric="precomputed").fit(D, POINT_Y)
    with pytest.raises(UserWarning, match="graph seems to hold distances"):
        sslkit.LapRLS(graph=D).fit(POINTS, POINT_Y)
    for kind in sslkit.TSVM, sslkit.SpectralKernel, sslkit.BaggedKMeansKernel:
        with pytest.raises(ValueError, match="if these are distances"):
            kind(kernel="precomputed").fit(D + 1e-16 * sp.eye_array(300), POINT_Y)


@pytest.mark.parametrize("name", SIMILARITIES)
def test_similarities_pass_without_a_word(name):
    model = sslkit.GraphPropagation(metric="precomputed").fit(SIMILARITIES[name], POINT_Y)
    assert np.mean(model.transduction_ == POINT_TRUTH) > 0.9


@pytest.fixture(scope="module")
def texts():
    """Unit rows that share so few words that the origin is nearer to each than its neighbours."""
    rng, truth, weights = np.random.default_rng(0), np.arange(240) % 3, np.ones((3, 1500))
    weights[:, :150] += 24 * np.eye(3).repeat(50, axis=1)
    counts = [rng.multinomial(25, weights[c] / weights[c].sum()) for c in truth]
    return normalize(counts), np.where(np.arange(240) < 15, truth, -1), truth


@EVERY
@pytest.mark.filterwarnings("ignore:No label reaches")
def test_empty_rows_do_not_harm_the_others(estimator, texts):
    rows, y, truth = texts
    whole = fitted(estimator, sp.csr_array(rows), y).transduction_
    for empty in [0], range(220, 240):  # labeled, and unlabeled
        emptied = rows * ~np.isin(np.arange(240), empty)[:, None]
        found = fitted(estimator, sp.csr_array(emptied), y).transduction_
        assert np.mean((found == truth)[15:220]) > np.mean((whole == truth)[15:220]) - 0.03, empty


def test_an_empty_row_is_no_neighbour_and_distances_keep_their_unit(texts):
    rows = 3 * texts[0]
    graph, without = (
        sslkit.NeighborGraph().fit(one) for one in (np.vstack([rows, 0 * rows[0]]), rows)
    )
    assert graph.neighbors_.max() < 240
    assert_allclose(graph.distances_[:240], without.distances_, rtol=1e-4)


@pytest.mark.parametrize("estimator", [*CLASSIFIERS, sslkit.TSVM("linear")], ids=repr)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_unused_columns_cost_nothing(estimator, texts, tmp_path):
    narrow, y, step = sp.csr_array(texts[0][:60]), texts[1][:60], 10_001
    if "views" in estimator.get_params():  # A view lists its columns, used or not.
        step = 101
    wide = sp.csr_array((narrow.data, step * narrow.indices, narrow.indptr), (60, 1500 * step))
    tracemalloc.start()
    model = fitted(estimator, wide, y)
    sslkit.save(model, tmp_path / "model")
    found, peak = sslkit.load(tmp_path / "model").predict(wide), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    assert (tmp_path / "model").stat().st_size < 3e6
    expected = fitted(estimator, narrow, y)
    assert np.mean(found == expected.predict(narrow)) > 0.9
    for name in ("coef_", "cluster_centers_"):
        if hasattr(expected, name):
            assert_allclose(getattr(model, name)[:, ::step], getattr(expected, name), atol=0.05)


UNDER_A_LIMIT = """
import resource, numpy as np, sslkit
X, y = np.random.default_rng(0).normal(size=(16_000, 2)), np.resize([0, 1] + [-1] * 99, 16_000)
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + (600 << 20),) * 2)
for model in sslkit.TSVM(), sslkit.LapSVM():
    try:
        model.fit(X, y)
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_fit_beyond_the_processs_limit_is_refused():
    result = subprocess.run([sys.executable, "-c", UNDER_A_LIMIT], capture_output=True, text=True)
    assert result.stdout.count("leaves the process 0.6 GB") == 2, result.stderr
