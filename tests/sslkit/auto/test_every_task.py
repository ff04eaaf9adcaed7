"""The life cycle that classes, tags, numbers and positives share."""

import pickle
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression

import sslkit
from tests.estimators import run_scikit_learns_checks

N, N_LABELS, WRONG = 1500, 90, 3
RNG = np.random.default_rng(0)
SIDE = np.arange(N) % 2
X = pd.DataFrame({"noise": RNG.normal(size=N), "signal": 6 * SIDE + RNG.normal(size=N)})
IS_GIVEN = np.arange(N) < N_LABELS
IS_KNOWN = IS_GIVEN & (SIDE == 1)  # the known positives


@dataclass
class Case:
    """`wrong` is what row WRONG would have as a slip. Every task follows the column "signal"."""

    model: Any
    truth: np.ndarray
    y: np.ndarray
    wrong: Any
    rival: Any

    def fitted(self, X=X, y=None, weights=None, **settings):
        model = clone(self.model).set_params(random_state=0, **settings)
        return model.fit(X, self.y if y is None else y, sample_weight=weights)

    @cached_property
    def plain(self):
        """The plain fit, which the tests share and must not change."""
        return self.fitted()

    def error(self, predicted):
        return np.mean(np.abs(np.asarray(predicted, float) - self.truth) > 0.5)


def case_of(model, truth, wrong, rival=LogisticRegression, is_given=IS_GIVEN):
    return Case(model(), truth, np.where(is_given, truth.T, np.nan).T, wrong, rival())


CASES = {
    "classes": case_of(sslkit.SemiSupervisedClassifier, SIDE, 0),
    "tags": case_of(sslkit.MultiLabelClassifier, np.eye(2)[SIDE], [1, 0]),
    "number": case_of(
        sslkit.SemiSupervisedRegressor, X["signal"].to_numpy() / 3, -1.5, LinearRegression
    ),
    # The share is given, as 45 positives estimate it only to within some points.
    "positives": case_of(
        partial(sslkit.PositiveUnlabeledClassifier, class_prior=SIDE[~IS_KNOWN].mean()),
        SIDE,
        1,
        is_given=IS_KNOWN,
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr("sslkit.auto.sampling.MOST_ROWS", 600)
    monkeypatch.setattr("sslkit._base.rows.BLOCK_ROWS", 400)
    monkeypatch.setattr("sslkit.auto.fitted.FEW_ROWS", 100)
    monkeypatch.setattr("sslcore.pipeline.active.top_rows.N_KEPT", 50)
    with dask.config.set(scheduler="synchronous"):
        yield


def is_labeled(y):
    return ~np.isnan(y.reshape(N, -1)[:, 0])


@pytest.mark.parametrize("kind", [sslkit.SemiSupervisedRegressor, sslkit.MultiLabelClassifier])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(kind):
    assert len(run_scikit_learns_checks(kind())) > 40


def test_suggest_changes_nothing_and_a_refit_forgets(case):
    model = case.fitted()
    before, rows = pickle.dumps(model), model.suggest(20)
    assert pickle.dumps(model) == before
    assert not is_labeled(case.y)[rows].any()
    y = case.y.copy()
    y[rows] = case.truth[rows]
    assert model.fit(X, y).report_ == case.fitted(y=y).report_


def test_the_report_counts_the_rows_and_words_its_findings(case):
    report = case.plain.report_
    assert (report.n_labeled, report.n_unlabeled) == (n := is_labeled(case.y).sum(), N - n)
    assert sum(summary.weight for summary in report.candidates.values()) == pytest.approx(1)
    assert f"{n} labeled" in str(report)
    silent = report.worded({finding.code: "" for finding in report.findings})
    assert silent.advice == silent.notes == ()


def test_an_explanation_names_the_column_that_decides(case):
    (why,) = case.plain.explain(X.iloc[[101]])
    assert why.reasons[0].column == "signal"
    assert why.reasons[0].effect > 0
    assert len(why.neighbors) == 3
    assert SIDE[list(why.neighbors)].all()
    assert "signal = " in repr(why)


def test_a_numbers_effect_is_in_its_own_unit():
    model = CASES["number"].plain
    (why,) = model.explain(X.iloc[[100]])
    assert why.reasons[0].effect == pytest.approx(why.label - 1, abs=0.15)  # The mean is 1.


def test_any_tag_can_be_explained():
    model = CASES["tags"].plain
    (why,) = model.explain(X.iloc[[101]], tag=0)
    assert (why.label, why.neighbor_labels[0]) == (0, {1})
    assert why.probability < 0.2
    assert why.reasons[0].effect < 0
    with pytest.raises(ValueError, match="no tag 'urgent'"):
        model.explain(X[:1], tag="urgent")


def test_a_slip_is_the_first_suspect_and_a_weight_of_zero_removes_it(case):
    y, row = case.y.copy(), WRONG - (case is CASES["positives"])
    y[row] = case.wrong
    model = case.fitted(y=y)
    assert model.suspect_labels()[0] == row
    assert row in next(f for f in model.report_.findings if "suspect" in f.code).values["rows"]
    without = y.copy()
    without[row] = np.nan
    weighted = case.fitted(y=y, weights=np.arange(N) != row)
    assert_array_equal(weighted.transduction_, case.fitted(y=without).transduction_)


def test_a_warm_start_keeps_the_encoder_and_gives_the_cold_fit(case):
    model = case.fitted(warm_start=True)
    encoder, y = model.encoder_, case.y.copy()
    y[101] = case.truth[101]
    assert_allclose(model.fit(X, y).transduction_, case.fitted(y=y).transduction_)
    assert model.encoder_ is encoder


def test_a_users_estimator_earns_a_weight(case):
    model = pickle.loads(pickle.dumps(case.fitted(estimators=[("mine", case.rival)])))
    candidates = model.report_.candidates
    assert candidates["mine"].weight > 0.1 / len(candidates)
    assert case.error(model.predict(X)) < 0.02


def test_the_table_of_results_agrees_with_the_methods(case):
    model = case.plain
    for table, predicted in (
        (model.results(), model.transduction_),
        (model.results(X), model.predict(X)),
    ):
        if case is CASES["tags"]:
            predicted = [set(np.flatnonzero(row).tolist()) for row in predicted]
        assert table["predicted"].tolist() == list(predicted)
    assert model.results(rows=slice(5, 9)).equals(model.results()[5:9].reset_index(drop=True))


def test_a_stored_copy_does_all_that_the_model_does(case, tmp_path):
    sslkit.save(model := case.plain, tmp_path / "model")
    again = sslkit.load(tmp_path / "model")
    assert again.report_ == model.report_
    assert again.results().equals(model.results())
    assert_array_equal(again.suggest(5), model.suggest(5))
    assert_array_equal(again.suspect_labels(5), model.suspect_labels(5))
    assert again.explain(X[:2]) == model.explain(X[:2])


class CountingSource(sslkit.RowSource):
    shape = X.shape

    def __init__(self):
        self.sizes = []

    def __getitem__(self, rows):
        self.sizes.append(len(part := X.iloc[rows]))
        return part


@pytest.mark.usefixtures("low_limits")
def test_many_rows_give_one_result_from_memory_dask_and_a_source(case):
    model, source = case.fitted(), CountingSource()
    assert "The methods saw" in model.report_.notes[-1]
    # The positives' share of a sample of 400 rows is some points off the given one.
    assert case.error(model.transduction_) < (0.05 if case is CASES["positives"] else 0.02)
    is_given = is_labeled(case.y)
    assert (model.report_.n_labeled, model.report_.n_unlabeled) == (n := is_given.sum(), N - n)
    assert_allclose(model.transduction_[is_given], case.y[is_given])
    assert_allclose(model.transduction_[~is_given], model.predict(X)[~is_given], atol=1e-5)
    assert not is_given[model.suggest(10)].any()

    from_source = case.fitted(source)
    assert sum(source.sizes) < N / 3
    assert from_source.results(rows=slice(80, 120)).equals(model.results(rows=slice(80, 120)))
    y = dd.from_pandas(pd.DataFrame(case.y).squeeze(), npartitions=4)
    lazy = case.fitted(rows := dd.from_pandas(X, npartitions=3), y)
    assert_allclose(lazy.predict(rows).compute(), model.predict(X), atol=1e-5)
    for other in from_source, lazy:
        assert_allclose(np.asarray(other.transduction_), model.transduction_, atol=1e-5)
        assert_array_equal(other.suggest(5), model.suggest(5))
    assert_allclose(model.predict(source), model.predict(X), atol=1e-5)
    assert max(source.sizes[1:]) <= 400  # The first read is the sample's.


@pytest.mark.usefixtures("low_limits")
def test_a_pandas_y_follows_the_index_that_dask_sorted(case):
    index = np.arange(N)[::-1]
    y = pd.DataFrame(case.y, index).squeeze()
    model = case.fitted(dd.from_pandas(X.set_axis(index), npartitions=3), y)
    assert case.error(model.predict(X)) < 0.02
    with pytest.raises(ValueError, match="cannot be paired"):
        case.fitted(dd.from_pandas(X.set_axis(index // 2), npartitions=3), y.set_axis(index // 2))


def test_a_users_class_weights_name_the_users_classes():
    weights_seen, y = [], CASES["classes"].y + 1

    class Spy(LogisticRegression):
        def fit(self, X, y):
            weights_seen.append(self.class_weight)
            return super().fit(X, y)

    sslkit.SemiSupervisedClassifier(estimators=[("spy", Spy(class_weight={1: 50}))]).fit(X, y)
    assert weights_seen[0] == {0: 50}  # Class 1 is the first, and so has the code 0.
    with pytest.raises(ValueError, match="names the class 0"):
        sslkit.SemiSupervisedClassifier(estimators=[("spy", Spy(class_weight={0: 50}))]).fit(X, y)
