"""The figures stay true in the labeling loop, and with labels that are no random sample."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom

from bench.default.promises import against_the_truth, brier_loss, made_up, rounds, simulated
from bench.tools import jobs
from bench.tools.datasets import data_path
from sslcore.pipeline.active.audit import audit_keys
from sslkit import (
    MultiLabelClassifier,
    SemiSupervisedClassifier,
    SemiSupervisedRegressor,
    load,
    save,
    suggest,
)
from tests.problems import hide, tickets

pytestmark = pytest.mark.filterwarnings("ignore:.*collapsed")
ORDER = np.argsort(audit_keys(np.arange(1000)))


def fitted(X, y, weights=None, **settings):
    return SemiSupervisedClassifier(random_state=0, **settings).fit(X, y, weights)


def last_of(job, sizes):
    *_, (model, y) = rounds(job, sizes, 0)
    return model, y


@pytest.fixture(scope="module")
def loop():
    return (job := made_up(3)), *last_of(job, [40] * 3)


def test_each_promise_is_kept_at_its_rate_in_many_loops():
    """Of 70 loops, 62 or more keep a promise with the chance 0.04 if its rate is 80%."""
    assert binom.sf(61, 70, 0.8) < 0.05 < 0.98 < binom.sf(61, 70, 0.95)
    table = simulated(70, [80, 80], n_rows=600).query("labels == 160")
    assert table["covered"].sum() >= 62
    assert table["shares covered"].sum() >= 62
    assert np.sum(table["error 0.1"] <= 0.1) >= 62
    assert table["width"].mean() < 0.23
    assert table["accepted 0.1"].mean() > 0.2


@pytest.mark.parametrize(("audit", "slots"), [(None, [1, 5, 9]), (1, range(12)), (0, [])])
def test_the_audit_takes_its_share_of_a_batch_in_the_fixed_order(audit, slots):
    rows = suggest(made_up(0).X, 12, audit=audit, random_state=0)
    assert_array_equal(rows[list(slots)], ORDER[: len(slots)])
    assert not np.isin(np.delete(rows, list(slots)), ORDER[:6]).any()


@pytest.mark.parametrize("is_audit", [True, False])
def test_only_an_audit_vouches_that_no_class_is_left(is_audit):
    """A user may bring random labels of only the classes that they know."""
    truth = np.arange(1000) % 2
    X = np.random.default_rng(0).normal(size=(1000, 2)) + 12 * truth[:, None]
    y = np.where(np.isin(np.arange(1000), ORDER[:100] if is_audit else ORDER[-100:]), truth, -1)
    text = " ".join(str(fitted(X, y).report_).split())
    assert "could stop" in text
    assert ("has no label is very likely under 3%" in text) == is_audit


def test_batches_of_one_have_an_audit_too():
    job, rows = made_up(0), []
    for _ in range(8):
        y = np.where(np.isin(np.arange(1000), rows), 0, np.nan)
        rows += suggest(job.X, 1, y, random_state=0).tolist()
    assert rows[1::4] == ORDER[:2].tolist()


def test_a_later_fit_finds_the_audit(loop, tmp_path):
    job, model, y = loop
    n = model.report_.n_random
    assert 30 <= n <= 38  # A picked row that comes up in the order counts too.
    assert f"rest on the {n} labels that are random" in " ".join(model.report_.notes)
    model.suggest(20)
    save(model, tmp_path / "model")
    assert load(tmp_path / "model").fit(job.X, y).report_ == fitted(job.X, y).report_

    wider = np.column_stack([job.X, np.random.default_rng(0).normal(size=1000)])
    assert fitted(wider, y).report_.n_random == n
    longer = np.vstack([job.X, job.X[:500] + 0.01])
    assert fitted(longer, np.append(y, [-1] * 500)).report_.n_random == n
    skipped = ORDER[[0, 7, 8, 20]]
    with_gaps = fitted(job.X, np.where(np.isin(np.arange(1000), skipped), -1, y))
    assert with_gaps.report_.n_random == n - 4
    assert not np.isin(with_gaps.suggest(8, audit=1), skipped).any()


def test_appended_rows_of_another_kind_are_not_vouched_for_until_the_audit_has_met_them(loop):
    job, _, y = loop
    X, truth = np.vstack([job.X, job.X + 4]), np.tile(job.truth, 2)
    model = fitted(X, y := np.append(y, [-1] * 1000))
    assert (model.report_.n_random or 0) < 5
    assert_array_equal(model.confident(0.1), y >= 0)
    rows = model.suggest(25, audit=1)
    assert (rows >= 1000).mean() > 0.9
    y[rows] = truth[rows]
    assert fitted(X, y).report_.n_random >= 40


def test_suggest_leaves_no_trace_and_passes_over_skipped_rows(loop):
    job, model, _ = loop
    rows = model.suggest(10)
    assert not np.isin(model.suggest(10, skip=rows), rows).any()
    drawn = job.random_labels(100, 0)
    used = fitted(job.X, job.random_labels(30, 1))
    used.suggest(50)
    assert used.fit(job.X, drawn).report_ == fitted(job.X, drawn).report_


def test_brought_labels_judge_beside_an_audit_of_them():
    counts = []
    for job in map(made_up, range(4, 10)):
        model = fitted(job.X, y := job.random_labels(100, 0))
        rows = model.suggest(50, audit=1)
        y[rows] = job.truth[rows]
        counts.append((model.report_.n_random, fitted(job.X, y).report_.n_random))
    assert counts.count((100, 150)) >= 5  # Beside an audit, the tests raise a few false alarms.


def test_labels_chosen_by_class_do_not_judge_beside_an_audit():
    rng = np.random.default_rng(0)
    truth = (rng.random(2000) < 0.1).astype(int)
    X = rng.normal(size=(2000, 3)) + 0.7 * truth[:, None]
    rows = suggest(X, 60, y := hide(truth, 30), audit=1, random_state=0)
    y[rows] = truth[rows]
    report = fitted(X, y).report_
    assert 60 <= report.n_random < 70
    assert report.shares[1].low < truth[y < 0].mean() < report.shares[1].high


def test_picked_labels_alone_get_no_figure_but_a_request_for_an_audit():
    job = made_up(3)
    model = fitted(job.X, y := job.labeling(suggest(job.X, 40, audit=0, random_state=0)))
    report = model.report_
    assert (report.accuracy, report.shares, report.next_gain) == (None, {}, None)
    assert not report.intervals_hold
    assert "audit=1" in report.advice[0]
    assert_array_equal(model.confident(0.3), y >= 0)


def test_the_answers_that_the_report_asks_for_are_enough_if_they_are_all_right():
    truth = np.arange(1000) % 2
    X = np.random.default_rng(0).normal(size=(1000, 3)) + 5 * truth[:, None]
    model, y = last_of(jobs.Job("apart", X, truth), [20, 20])
    assert_array_equal(model.confident(), y >= 0)
    needed = model.report_.answers_needed
    assert f"suggest({needed}, audit=1)" in " ".join(model.report_.advice)
    rows = model.suggest(needed, audit=1)
    y[rows] = truth[rows]
    assert model.fit(X, y).report_.answers_needed == 0
    assert model.confident().mean() > 0.95


def test_nobody_is_told_to_stop_while_a_class_is_missed():
    rng = np.random.default_rng(0)
    truth = (rng.random(2000) < 0.1).astype(int)
    X = rng.normal(size=(2000, 2)) + 0.5 * truth[:, None]
    report = fitted(X, np.where(np.arange(2000) < 600, truth, -1)).report_
    assert report.next_gain < 0.005
    assert "stop" not in str(report)
    assert "Most rows of the classes [1] get another label" in " ".join(report.advice)


def test_labels_of_low_weight_teach_but_do_not_judge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 6))
    truth = (X[:, :3].sum(axis=1) + rng.normal(size=2000) > 0).astype(int)
    y = np.select([np.arange(2000) < 60, np.arange(2000) < 400], [truth, X[:, 0] > 0], -1)
    model = fitted(X, y, np.where(np.arange(2000) < 60, 1, 0.2))
    figures = against_the_truth(model, jobs.Job("rule", X, truth), y)
    assert model.report_.n_random == 60
    assert figures["covered"]
    assert figures["error 0.05"] <= 0.05


def test_weights_that_balance_the_classes_doubt_no_label():
    job = made_up(4)
    y = job.random_labels(100, 0)
    assert fitted(job.X, y, 1 + 4.0 * (y == 0)).report_.n_random == 100


def test_labeled_rows_that_stand_twice_count_once():
    texts, truth = tickets(600, 6)
    y = np.where(np.arange(600) < 90, truth, -1)
    once, twice = fitted(texts, y), fitted(texts + texts[:90], np.append(y, y[:90]))
    assert twice.report_.n_random == 90
    assert_allclose(tuple(twice.report_.accuracy), tuple(once.report_.accuracy), atol=0.02)
    assert np.mean(twice.transduction_[:600] == once.transduction_) > 0.99
    assert_array_equal(twice.transduction_[600:], y[:90])
    assert twice.confident(0.1)[:600].mean() == pytest.approx(once.confident(0.1).mean(), abs=0.05)


def test_rows_that_are_equal_by_chance_are_separate_draws():
    X = np.random.default_rng(0).integers(2, size=(1000, 4))
    truth = X.sum(axis=1) % 2
    model = fitted(X, np.where(np.arange(1000) < 200, truth, -1))
    assert model.report_.n_random == 200
    assert_array_equal(model.transduction_, truth)


def noisy_numbers(n=1000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, 2 * X[:, 0] + X[:, 1] ** 2 + rng.normal(size=n)


def coverage(model, X, truth):
    low, high = model.predict_interval(X).T
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("n_rows", [100, 1000])
def test_a_repeated_number_does_not_give_its_copy_away(n_rows):
    X, truth = noisy_numbers()
    rows, y = np.r_[:100, :n_rows], np.where(np.arange(1000) < 100, truth, np.nan)
    model = SemiSupervisedRegressor(random_state=0).fit(X[rows], y[rows])
    assert 0.8 < coverage(model, X[100:], truth[100:]) < 0.97
    assert model.report_.r2 == pytest.approx(model.score(X[100:], truth[100:]), abs=0.1)


def test_the_intervals_of_an_exact_formula_allow_for_rounding():
    X = np.random.default_rng(0).normal(size=(600, 3))
    truth = 3 * X[:, 0] + 10
    y = np.where(np.arange(600) < 150, truth, np.nan)
    model = SemiSupervisedRegressor(random_state=0).fit(X, y)
    assert coverage(model, X[150:], truth[150:]) > 0.9
    assert np.ptp(model.predict_interval(X), axis=1).max() < 1e-3


def test_the_intervals_of_numbers_hold_in_the_loop():
    coverages, is_covered = [], []
    for seed in range(8):
        X, truth = noisy_numbers(600, seed)
        y, rows = np.full(600, np.nan), suggest(X, 60, random_state=seed)
        model = SemiSupervisedRegressor(warm_start=True, random_state=seed)
        for _ in range(2):
            y[rows] = truth[rows]
            rows = model.fit(X, y).suggest(60)
        pool = np.isnan(y)
        coverages.append(coverage(model, X[pool], truth[pool]))
        is_covered.append(model.report_.mean.low < truth[pool].mean() < model.report_.mean.high)
        assert 30 <= model.report_.n_random < 45
    assert 0.86 < np.mean(coverages) < 0.97
    assert sum(is_covered) >= 7


def test_the_f1_of_tags_holds_in_the_loop():
    is_covered = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(600, 5))
        truth = 1.0 * (X[:, :3] + 0.4 * rng.normal(size=(600, 3)) > [0, 0.5, 1])
        Y, rows = np.full((600, 3), np.nan), suggest(X, 60, random_state=seed)
        model = MultiLabelClassifier(warm_start=True, random_state=seed)
        for _ in range(2):
            Y[rows] = truth[rows]
            rows = model.fit(X, Y).suggest(60)
        pool, (_, low, high) = np.isnan(Y[:, 0]), model.report_.f1_interval
        is_covered.append(low < model.score(X[pool], truth[pool]) < high)
        assert high - low < 0.35
    assert sum(is_covered) >= 7


@pytest.mark.usefixtures("real_data")
class TestOnRealSets:
    @pytest.mark.parametrize("name", ["bike_sharing", "beijing_pm25"])
    def test_the_first_rows_of_a_dated_file_promise_nothing(self, name):
        X = pd.read_parquet(data_path("regression") / f"{name}.parquet")[:6000]
        truth = X.pop("target")
        model = SemiSupervisedRegressor(random_state=0).fit(X, truth.where(X.index < 100))
        assert (model.report_.r2, model.report_.mean) == (None, None)
        assert "audit=1" in model.report_.advice[0]
        with pytest.warns(UserWarning, match="random sample"):
            assert np.isinf(model.predict_interval(X[:5])).all()
        known = X.index.isin([*range(100), *model.suggest(50, audit=1)])
        assert coverage(model.fit(X, truth.where(known)), X[~known], truth[~known]) > 0.8

    def test_picked_labels_do_not_bend_the_model_on_an_uneven_table(self):
        job = jobs.table("churn", 5000)
        model, y = last_of(job, [40] * 5)
        figures = against_the_truth(model, job, y)
        assert figures["covered"]
        assert figures["shares covered"] == 1
        assert figures["error 0.05"] <= 0.05
        assert model.class_prior_[1] == pytest.approx(job.truth[y < 0].mean(), abs=0.06)
        assert not figures["could stop"] or figures["least recall"] > 0.5
        drawn = job.random_labels(200, 0)
        by_chance = fitted(job.X, drawn)
        assert figures["brier"] < 1.05 * brier_loss(by_chance, job, drawn)
        assert figures["least recall"] > against_the_truth(by_chance, job, drawn)["least recall"]

    def test_picks_that_could_pass_for_random_do_not_judge(self):
        job = jobs.table("credit_default")
        model, y = last_of(job, [20] * 5)
        assert 25 <= model.report_.n_random < 30
        assert against_the_truth(model, job, y)["covered"]

    @pytest.mark.parametrize("name", ["stackoverflow", "banking77"])
    def test_two_rounds_vouch_for_no_row(self, name):
        model, y = last_of(jobs.embedding(name).shuffled(2000), [20, 20])
        assert_array_equal(model.confident(0.1), y >= 0)
        needed = model.report_.answers_needed
        assert needed is None or needed > 20  # None says that the model is sure of no row.
