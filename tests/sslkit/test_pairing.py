"""Rows meet their own labels, though Dask has reordered or regrouped them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import sslkit

N, RNG = 120, np.random.default_rng(0)
TRUTH = RNG.integers(2, size=N)
X = pd.DataFrame({"a": 9 * TRUTH + RNG.normal(size=N), "b": RNG.normal(size=N)}, range(N, 0, -1))
Y = pd.Series(TRUTH, X.index).where(np.arange(N) % 4 == 0)


@pytest.mark.parametrize(
    "estimator", [sslkit.LandmarkTSVM, sslkit.TSVM, sslkit.SemiSupervisedRegressor]
)
def test_fit_and_score_follow_the_index_that_dask_sorted(estimator):
    rows, weights = dd.from_pandas(X, npartitions=3), np.linspace(1, 2, N)
    model = estimator(random_state=0).fit(rows, Y)
    assert_array_equal(model.predict(X).round(), TRUTH)
    noisy = Y.mask(np.arange(N) < 20, 1 - Y)
    assert model.score(rows, noisy, weights) == pytest.approx(model.score(X, noisy, weights))


def test_suggest_follows_it_too():
    rows = sslkit.suggest(dd.from_pandas(X, npartitions=3), 40, Y, random_state=0)
    assert Y.sort_index().iloc[rows].isna().all()


def test_some_columns_of_parquet_files(tmp_path):
    table = X.assign(label=Y, note="unused").reset_index(drop=True)
    dd.from_pandas(table, npartitions=3).to_parquet(tmp_path)
    rows = dd.read_parquet(tmp_path)
    model = sslkit.LandmarkTSVM(random_state=0).fit(rows[["a", "b"]], rows["label"])
    assert_array_equal(model.predict(rows[["a", "b"]]).compute(), TRUTH)


PLAIN = dd.from_pandas(X.assign(label=Y).reset_index(drop=True), npartitions=3)
REORDERED = {
    "by from_pandas": dd.from_pandas(X.assign(label=Y), npartitions=3),
    "sorted": PLAIN.sort_values("b"),
    "indexed": PLAIN.assign(key=PLAIN["b"]).set_index("key"),
    "shuffled": PLAIN.shuffle("b"),
    "sampled": PLAIN.sample(frac=1, random_state=0),
    "merged": PLAIN.merge(PLAIN[["b"]], on="b"),
    "without copies": PLAIN.drop_duplicates(),
}


@pytest.mark.parametrize("how", REORDERED)
def test_positions_pair_nothing_with_a_frame_that_dask_reordered(how):
    frame, model = REORDERED[how], sslkit.LandmarkTSVM(random_state=0)
    rows, y = frame[["a", "b"]], frame["label"]
    if how not in ("by from_pandas", "sampled"):
        with pytest.raises(ValueError, match="persist"):
            model.fit(rows, y)
    kept = frame.persist()
    assert_array_equal(model.fit(kept[["a", "b"]], kept["label"]).predict(X), TRUTH)
    for arguments in (Y.to_numpy(),), (PLAIN["label"],), (y, np.linspace(1, 2, N)):
        for method in model.fit, model.score:
            with pytest.raises(ValueError, match="cannot be paired by position"):
                method(rows, *arguments)


def test_the_default_reads_a_shuffled_frame_together_with_its_column():
    frame, model = REORDERED["shuffled"], sslkit.SemiSupervisedClassifier(random_state=0)
    assert_array_equal(model.fit(frame[["a", "b"]], frame["label"]).predict(X), TRUTH)


def test_positions_pair_a_frame_that_kept_its_order():
    for rows in PLAIN[["a", "b"]].repartition(npartitions=2), dd.from_pandas(X, 3, sort=False):
        assert_array_equal(sslkit.TSVM().fit(rows, Y.to_numpy()).predict(X), TRUTH)


def test_votes_calibration_and_every_score_follow_the_index():
    rows, truth = dd.from_pandas(X, npartitions=3), pd.Series(TRUTH, X.index)
    model = sslkit.SemiSupervisedClassifier(random_state=0).fit(rows, votes=truth.to_frame("a1"))
    assert_array_equal(model.predict(X), TRUTH)
    with pytest.raises(ValueError, match="or of votes"):
        model.fit(rows, votes=TRUTH)
    calibrated = sslkit.Calibrated(sslkit.TSVM()).fit(rows, Y)
    assert_array_equal(calibrated.transduction_, truth.sort_index())
    assert sslkit.roc50_scorer(calibrated, rows, Y) == 1
    finder = sslkit.PositiveUnlabeledClassifier(class_prior=0.01, random_state=0).fit(rows, truth)
    assert finder.score(rows, truth) == finder.score(X, truth) > 0.9
