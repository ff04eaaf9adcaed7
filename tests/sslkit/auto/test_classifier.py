from dataclasses import replace
from html.parser import HTMLParser

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine, make_moons
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC
from sklearn.utils import shuffle

from bench.default.classifier import calibration_error
from bench.tools.datasets import transductive
from bench.tools.suite import across, svc_error, uniform
from sslcore.methods.predictors.linear import Linear
from sslcore.pipeline.candidate import Candidate, CandidateFit
from sslcore.pipeline.candidates import CANDIDATES
from sslcore.pipeline.classes.refinement import TrainingSet
from sslkit import TSVM, GraphPropagation, SemiSupervisedClassifier, TableEncoder, load, save
from tests.problems import blobs, hide, tickets, topics, touching


def fitted(X, y, **settings):
    return SemiSupervisedClassifier(random_state=0, **settings).fit(X, y)


def error(model, truth, y):
    return np.mean((model.transduction_ != truth)[y < 0])


def weight_on_the_pool(model):
    return sum(one.weight for one in model.report_.candidates.values() if one.uses_unlabeled)


def used_the_pool(model):
    return any(one.uses_unlabeled for one in model.report_.candidates.values())


@pytest.fixture(scope="module")
def digits():
    X, truth = load_digits(return_X_y=True)
    task = transductive(X, truth, np.random.default_rng(0).permutation(len(X))[:100])
    return task, fitted(task.X, task.y)


def test_it_gains_on_digits_and_says_so(digits):
    task, model = digits
    report = model.report_
    assert task.error(model) < 0.6 * svc_error(task)
    assert report.verdict == "helped"
    assert weight_on_the_pool(model) > 0.95
    assert sum(one.weight for one in report.candidates.values()) == pytest.approx(1)
    assert report.comparison.error == pytest.approx(task.error(model) / 100, abs=0.05)
    assert (report.n_labeled, report.n_unlabeled, report.scaling) == (
        100,
        1697,
        "64 number columns",
    )


def test_probabilities_are_calibrated_and_agree_with_the_predictions(digits):
    task, model = digits
    probabilities = model.predict_proba(task.X_test)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(task.X_test))
    assert calibration_error(model, task) < 0.05


def test_probabilities_come_near_the_true_posteriors():
    truth, gaps = np.arange(1500) % 2, []
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=(1500, 3))
        X[:, 0] += 1.5 * truth - 0.75
        found = fitted(X, hide(truth, 150)).predict_proba(X)[:, 1]
        gaps.append(np.abs(found - 1 / (1 + np.exp(-1.5 * X[:, 0]))).mean())
    assert np.mean(gaps) < 0.06


@pytest.mark.parametrize("per_class", [1, 5])
def test_moons_from_next_to_no_labels(per_class):
    X, truth = make_moons(600, noise=0.05, random_state=0)
    y = hide(truth, per_class)
    model = fitted(X, y)
    assert error(model, truth, y) < 0.6 * error_of_svc(X, y, truth)
    assert model.report_.verdict == "too few labels"
    assert ("It takes two classes" in str(model.report_)) == (per_class == 1)


def error_of_svc(X, y, truth):
    return np.mean(SVC(C=10).fit(X[y >= 0], y[y >= 0]).predict(X[y < 0]) != truth[y < 0])


@pytest.mark.parametrize(
    "tasks", [uniform(10, 50, 4), across(10, 2, 100, 4)], ids=["cube", "across"]
)
def test_it_does_no_harm_where_the_pool_cannot_help(tasks):
    gaps = [
        task.error(fitted(task.X, task.y))
        - task.error(fitted(task.X[task.labeled], task.y[task.labeled]))
        for task in tasks
    ]
    assert np.mean(gaps) < 1


def test_it_says_when_the_pool_hurts():
    """The label lies in a faint column, which neither neighbours nor margins notice."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 20))
    X[:, 2:] += 4 * rng.normal(size=(8, 18))[rng.integers(8, size=1500)]
    truth = (X[:, 0] > 0).astype(int)
    model = fitted(X, hide(truth, 200))
    assert model.report_.verdict == "hurt"
    assert weight_on_the_pool(model) == 0


def test_a_pool_of_other_things_is_set_aside():
    X, truth = load_digits(return_X_y=True)
    y = np.where(truth < 3, hide(truth, 15), -1)
    rows, new = (y >= 0) | (truth >= 3), (y < 0) & (truth < 3)
    model = fitted(X[rows], y[rows])
    assert (model.report_.verdict, used_the_pool(model)) == ("unused", False)
    assert "lie apart" in model.report_.notes[0]
    assert model.score(X[new], truth[new]) > 0.85


@pytest.mark.parametrize("n_unlabeled", [0, 4])
def test_with_no_pool_or_a_tiny_one_it_is_supervised(n_unlabeled):
    X, _, y = touching()
    y[:n_unlabeled] = -1
    report = (model := fitted(X, y)).report_
    assert (report.verdict, report.comparison, used_the_pool(model)) == ("unused", None, False)
    assert len(report.notes) == (n_unlabeled > 0)


@pytest.mark.parametrize("per_class", [1, 6])
def test_a_table_needs_no_scaler(per_class):
    errors = []
    for seed in range(3):
        X, truth = shuffle(*load_wine(return_X_y=True), random_state=seed)
        model = fitted(X, y := hide(truth, per_class))
        errors.append([error(model, truth, y), error_of_svc(X, y, truth)])
    assert np.divide(*np.sum(errors, axis=0)) < 0.5
    assert model.encoder_.transform(X).std(axis=0).max() < 2 < X.std(axis=0).max()


def test_labels_on_the_first_rows_of_a_file_make_no_class_novel():
    """The first digits are by a few writers, so the other writers' digits are all remote.

    Such labels mislead any method, so the error has the same bound, beside SVC's, as random labels.
    """
    X, truth = load_digits(return_X_y=True)
    model = fitted(X, y := hide(truth, 10))
    assert model.report_.novel_share < 0.1
    assert error(model, truth, y) < 0.6 * error_of_svc(X, y, truth)


def test_one_telling_column_among_many_is_found():
    truth = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 200))
    X[:, 0] = 30 * (X[:, 0] + 3 * truth)
    assert error(fitted(X, y := hide(truth, 30)), truth, y) < 0.08  # Bayes' rule has 0.067.


def test_it_matches_a_forest_on_a_rule_over_few_columns():
    X = np.random.default_rng(0).random((1000, 20))
    truth = ((X[:, 0] > 0.4) & (X[:, 1] > 0.3)).astype(int)
    y = np.where(np.arange(1000) < 100, truth, -1)
    forest = RandomForestClassifier(100, random_state=0).fit(X[:100], y[:100])
    assert error(fitted(X, y), truth, y) <= 1 - forest.score(X[100:], truth[100:]) + 0.005


def messy_table(n=400):
    """A category tells the class in some rows, a gap in others, and a date in the rest."""
    rng = np.random.default_rng(0)
    truth, teller = rng.integers(2, size=n), rng.integers(3, size=n)
    days = np.where(teller == 2, 600 * truth, 300) + rng.integers(40, size=n)
    columns = {
        "plan": np.where(teller == 0, np.array(["free", "paid"])[truth], "trial"),
        "spend": np.where((teller == 1) & (truth == 1), np.nan, rng.lognormal(size=n)),
        "joined": np.datetime64("2020-01-01", "us") + days.astype("m8[D]"),
        "id": np.arange(n),
    }
    return pd.DataFrame(columns), hide(truth, 50), truth


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_messy_table_is_taken_as_it_is_and_saved_whole(form, tmp_path):
    frame, y, truth = messy_table()
    save(model := fitted(form(frame), y), tmp_path / "model")
    assert error(model, truth, y) < 0.03
    kinds = {"plan": "category", "spend": "number", "joined": "date", "id": "id"}
    assert model.report_.columns == kinds
    assert "Read as date: 'joined'." in str(model.report_)
    again = load(tmp_path / "model").predict_proba(frame[frame.columns[::-1]])
    assert_allclose(again[y < 0], model.label_distributions_[y < 0], atol=1e-5)


def test_texts_are_taken_as_they_are():
    texts, truth = tickets()
    model = fitted(pd.Series(texts), y := hide(truth, 4))
    assert error(model, truth, y) < 0.03
    assert_array_equal(model.predict(texts[:20]), model.transduction_[:20])


def test_the_encoder_is_the_users_and_is_left_unfitted():
    frame, y, _ = messy_table()
    model = fitted(frame, y, encoder=(encoder := TableEncoder(kinds={"plan": "ignore"})))
    assert model.report_.columns["plan"] == "ignore"
    assert not hasattr(encoder, "kinds_")


def test_a_users_classifier_joins_the_blend_and_needs_joblib(tmp_path):
    """The classes differ only in how their columns correlate, which suits QDA."""
    rng, truth = np.random.default_rng(0), np.arange(600) % 2
    X = rng.normal(size=(600, 6))
    X[:, 3:] = np.where(truth[:, None], 1, -1) * X[:, :3] + 0.3 * X[:, 3:]
    own = [("QDA", QuadraticDiscriminantAnalysis()), ("spread", GraphPropagation("spreading"))]
    model = fitted(sp.csr_array(X), y := hide(truth, 40), estimators=own)
    found = model.report_.candidates
    # The graphs make no mistake either, and share the weight. No other supervised method is near.
    assert found["QDA"].weight == max(m.weight for m in found.values() if not m.uses_unlabeled) > 0
    assert found["QDA"].error == 0
    assert (found["QDA"].uses_unlabeled, found["spread"].uses_unlabeled) == (False, True)
    assert error(model, truth, y) < 0.04
    with pytest.raises((TypeError, ValueError), match="joblib"):
        save(model, tmp_path / "model")
    joblib.dump(model, tmp_path / "model")
    assert_array_equal(joblib.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("estimators", "message"),
    [
        (LogisticRegression(), "must be a list"),
        ([LogisticRegression()], r"\(name, classifier\)"),
        ([("line", LinearRegression())], "classifier"),
        ([("a", SVC()), ("a", SVC())], "two classifiers are named 'a'"),
    ],
)
def test_bad_estimators_are_refused(estimators, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fitted(*blobs()[:2], estimators=estimators)


def test_users_classifiers_may_give_nan_or_pairs_and_are_named_if_they_fail():
    X, y, _ = blobs(4)
    own = [("spreading", LabelSpreading()), ("pairs", SVC(decision_function_shape="ovo"))]
    model = fitted(X, y, estimators=own)
    assert model.report_.candidates["pairs"].error == 0
    assert np.isfinite(model.predict_proba(X + 100)).all()
    with pytest.raises(ValueError, match="'far' of estimators"):
        fitted(X, y, estimators=[("far", KNeighborsClassifier(25))])


def test_a_users_classifier_may_have_a_built_ins_name():
    model = fitted(*blobs()[:2], estimators=[("random forest", LogisticRegression())])
    assert {"random forest", "random forest (built in)"} <= model.report_.candidates.keys()


class NearestMean(Candidate):
    """This is the example of docs/development.md."""

    name = "nearest mean"

    def fit(self, request):
        X, labels = request.labeled_rows()
        means = np.array([X[labels.codes == c].mean(axis=0) for c in range(len(labels.classes))])
        return CandidateFit(Linear(means, -np.square(means).sum(axis=1) / 2))


def test_a_new_candidate_needs_no_word_in_the_model_file(monkeypatch, tmp_path):
    monkeypatch.setattr("sslcore.pipeline.classes.task.CANDIDATES", [NearestMean()])
    X, y, truth = blobs()
    save(fitted(X, y), tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(X), truth)


def test_the_order_of_the_candidates_means_nothing(monkeypatch):
    X, y, _ = touching()
    expected = fitted(X, y).label_distributions_
    monkeypatch.setattr("sslcore.pipeline.classes.task.CANDIDATES", CANDIDATES[::-1])
    assert_allclose(fitted(X, y).label_distributions_, expected, atol=1e-5)


def test_word_counts_become_tf_idf():
    X, y, truth = topics()
    model = fitted(X, y)
    assert_allclose(model.encoder_.transform(X).power(2).sum(axis=1), 1, rtol=1e-5)
    assert error(model, truth, y) < error_of_svc(X.toarray(), y, truth) / 4


def test_the_report_names_the_classes_that_it_could_not_test():
    X, y, truth = blobs()
    report = fitted(X, np.where(truth == 1, hide(truth, 1), y), class_prior="uniform").report_
    assert report.notes == ("The errors leave out the classes with only one label: [1].",)


@pytest.mark.filterwarnings("ignore:.*collapsed")
def test_the_report_says_when_nothing_was_learned():
    X, y = np.random.default_rng(0).normal(size=(300, 2)), np.full(300, -1)
    y[:60] = np.arange(60) % 10 == 0
    assert "always guessing the commonest class" in fitted(X, y).report_.notes[0]


def test_rare_classes_do_not_make_the_labels_lie_apart():
    truth = np.repeat(range(4), [1000, 45, 45, 45])
    X = np.random.default_rng(0).normal(size=(len(truth), 4)) + 4 * np.eye(4)[truth]
    model = fitted(X, hide(truth, 25), class_prior="estimate")
    assert "graph, any shares" in model.report_.candidates
    assert model.class_prior_[0] == pytest.approx(975 / 1035, abs=0.04)


def test_nor_do_copies_whose_first_is_labeled():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, 4)).astype(float)
    y = np.where(np.arange(2000) < 200, X.sum(axis=1) + rng.normal(size=2000) / 2 > 2, -1)
    assert fitted(X, y).report_.notes == ()


def test_the_prior_of_a_small_pool_is_estimated_too():
    X, y, truth = blobs(2, n=300, per_class=145)
    y[truth == 0] = 0
    assert fitted(X, y, class_prior="estimate").class_prior_[1] > 0.95


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_a_fill_code_outside_the_sample_does_not_spoil_the_fit(monkeypatch, form):
    monkeypatch.setattr("sslcore.pipeline.prepared.SAMPLE_ROWS", 600)
    X = np.random.default_rng(0).normal(size=(4000, 10))
    truth = (X.sum(axis=1) > 1.5).astype(int)
    y = np.where(np.arange(4000) < 200, truth, -1)
    X[-1] = -9999
    assert error(fitted(form(X), y), truth, y) < 0.07


def test_other_estimators_say_where_to_get_an_estimate():
    with pytest.raises(ValueError, match="Only SemiSupervisedClassifier"):
        TSVM(class_prior="estimate").fit(*blobs()[:2])


@pytest.fixture
def many_digits(monkeypatch):
    """More rows than the sample takes, on which the unlabeled ones earn most of the weight."""
    monkeypatch.setattr("sslcore.pipeline.prepared.SAMPLE_ROWS", 400)
    return shuffle(*load_digits(return_X_y=True), random_state=0)


@pytest.mark.parametrize("per_class", [8, 45])
def test_many_rows_are_tried_on_a_sample_and_then_all_fitted(many_digits, monkeypatch, per_class):
    monkeypatch.setattr("sslcore.methods.landmark.ridge.MOST_ROWS", 800)
    monkeypatch.setattr("sslcore.pipeline.candidates.svm.EXACT_LABELS", 300)
    monkeypatch.setattr("sslcore.pipeline.candidates.kernel_ridge.MAX_LABELS", 200)
    X, truth = many_digits
    model = fitted(X, y := hide(truth, per_class))
    assert "trial on 40" in model.report_.notes[-1]
    assert weight_on_the_pool(model) > 0.6
    assert_array_equal(model.transduction_[y < 0], model.predict(X[y < 0]))
    assert_allclose(model.label_distributions_[y < 0], model.predict_proba(X[y < 0]), atol=1e-4)
    assert_array_equal(model.label_distributions_[y >= 0], np.eye(10)[y[y >= 0]])
    assert error(model, truth, y) < 0.06
    assert calibration_error(model, transductive(X, truth, np.flatnonzero(y >= 0))) < 0.06
    assert (y[model.suggest(400)] < 0).all()


def test_many_rows_are_left_to_supervised_methods_unless_the_pool_earns_its_cost(monkeypatch):
    monkeypatch.setattr("sslcore.pipeline.prepared.SAMPLE_ROWS", 400)
    X, y, truth = touching(n=900, per_class=20)
    model = fitted(X, y)
    assert used_the_pool(model)
    assert weight_on_the_pool(model) == 0
    assert error(model, truth, y) < 0.06


def test_a_candidate_that_goes_astray_on_all_rows_keeps_its_trials_fit(
    many_digits, monkeypatch, tmp_path
):
    X, truth = many_digits

    def with_classes_swapped(data, labels):
        codes = np.where(labels.pool, -1, 9 - labels.codes)
        return TrainingSet(data, replace(labels, codes=codes) if len(data) == len(X) else labels)

    monkeypatch.setattr("sslcore.pipeline.classes.refinement.TrainingSet", with_classes_swapped)
    save(fitted(X, y := hide(truth, 20)), tmp_path / "model")
    model = load(tmp_path / "model")
    assert "went astray" in model.report_.notes[0]
    assert error(model, truth, y) < 0.06
    assert model.score(X, truth) > 0.94


def test_the_report_shows_every_figure_and_keeps_class_names_as_text():
    X, y, _ = blobs(2)
    report = fitted(X, np.array(["<script>", "a&b", None])[y]).report_
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(report._repr_html_())
    assert tags == {"div", "p", "table", "tr", "th", "td"}
    assert " ".join(texts).split() == str(report).split()
    assert {"'<script>'", "'a&b'"} <= set(texts)
    for name, one in report.candidates.items():
        assert texts[texts.index(name) + 2 :][:2] == [f"{one.weight:.2f}", f"{one.error:.1%}"]
