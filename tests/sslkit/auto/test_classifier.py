import pickle
from dataclasses import replace
from html.parser import HTMLParser
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine, make_moons
from sklearn.svm import SVC

from bench.classifier import calibration_error
from bench.datasets import transductive
from bench.suite import across, svc_error, uniform
from sslcore.candidates import CANDIDATES
from sslcore.ensemble.candidate import FitRequest
from sslcore.ensemble.prepared import PreparedFeatures
from sslcore.ensemble.refit import refit
from sslkit import TSVM, SemiSupervisedClassifier, load, save
from sslkit._base.labels import read_labels
from sslkit.auto.pairwise import PairwiseSvm
from tests.problems import blobs, hide, topics, touching

SUPERVISED = {"kernel SVM", "pairwise SVM", "linear SVM"}


def fitted(X, y, **settings):
    return SemiSupervisedClassifier(random_state=0, **settings).fit(X, y)


def error(model, truth, y):
    return np.mean((model.transduction_ != truth)[y < 0])


def weight_on_the_pool(model):
    return sum(one.weight for one in model.report_.candidates.values() if one.uses_unlabeled)


def skewed(n=1000, per_class=20):
    """Overlapping Gaussians, 9 to 1 in the pool and even among the labels."""
    truth = (np.arange(n) % 10 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(n, 6)) + 1.3 * truth[:, None]
    return X, hide(truth, per_class), truth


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
    assert (report.n_labeled, report.n_unlabeled, report.scaling) == (100, 1697, "as given")


def test_probabilities_are_calibrated_and_agree_with_the_predictions(digits):
    task, model = digits
    probabilities = model.predict_proba(task.X_test)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(task.X_test))
    assert calibration_error(model, task) < 0.05


def test_probabilities_come_near_the_true_posteriors():
    truth = np.arange(1500) % 2
    X = np.random.default_rng(0).normal(size=(1500, 3))
    X[:, 0] += 1.5 * truth - 0.75
    found = fitted(X, hide(truth, 150)).predict_proba(X)[:, 1]
    assert np.abs(found - 1 / (1 + np.exp(-1.5 * X[:, 0]))).mean() < 0.06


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
    y = hide(truth, 200)
    with pytest.MonkeyPatch.context() as patch:  # low density finds any plane
        patch.setattr(
            "sslkit.auto.classifier.CANDIDATES", [c for c in CANDIDATES if not c.needs_prior]
        )
        model = fitted(X, y)
    assert model.report_.verdict == "hurt"
    assert weight_on_the_pool(model) == 0


def test_a_pool_of_other_things_is_set_aside():
    X, truth = load_digits(return_X_y=True)
    y = np.where(truth < 3, hide(truth, 15), -1)
    rows, new = (y >= 0) | (truth >= 3), (y < 0) & (truth < 3)
    model = fitted(X[rows], y[rows])
    assert (model.report_.verdict, set(model.report_.candidates)) == ("unused", SUPERVISED)
    assert "lie apart" in model.report_.notes[0]
    assert model.score(X[new], truth[new]) > 0.85


@pytest.mark.parametrize("n_unlabeled", [0, 4])
def test_with_no_pool_or_a_tiny_one_it_is_supervised(n_unlabeled):
    X, _, y = touching()
    y[:n_unlabeled] = -1
    report = fitted(X, y).report_
    assert (report.verdict, report.comparison, set(report.candidates)) == (
        "unused",
        None,
        SUPERVISED,
    )
    assert len(report.notes) == (n_unlabeled > 0)


@pytest.mark.parametrize("per_class", [1, 6])
def test_a_table_needs_no_scaler(per_class):
    X, truth = load_wine(return_X_y=True)
    y = hide(truth, per_class)
    model = fitted(X, y)
    assert error(model, truth, y) < error_of_svc(X, y, truth) / 2
    assert "each column" in model.report_.scaling


def test_the_labels_can_overrule_a_scaling_that_looked_likely():
    truth = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 200))
    X[:, 0] = 30 * (X[:, 0] + 3 * truth)
    assert fitted(X, hide(truth, 30)).report_.scaling == "as given"


def test_word_counts_become_tf_idf():
    X, y, truth = topics()
    model = fitted(X, y)
    assert "tf-idf" in model.report_.scaling
    assert error(model, truth, y) < error_of_svc(X.toarray(), y, truth) / 4


def test_a_contradicted_prior_is_warned_of_and_not_forced():
    X, y, truth = skewed()
    with pytest.warns(UserWarning, match="contradict.* 50% of the labels.*'estimate'") as caught:
        model = fitted(X, y)
    assert caught[0].filename == __file__
    assert_allclose(model.class_prior_, 0.5)
    assert error(model, truth, y) < error_of_svc(X, y, truth) + 0.01
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("class_prior", ["estimate", [0.92, 0.08]])
def test_an_estimated_or_given_prior_mends_that(class_prior):
    X, y, truth = skewed()
    model = fitted(X, y, class_prior=class_prior)
    assert_allclose(model.class_prior_, [0.92, 0.08], atol=0.04)
    assert_allclose(list(model.report_.class_prior.values()), model.class_prior_)
    assert_allclose(model.predict_proba(X[y < 0]).mean(axis=0), [0.92, 0.08], atol=0.05)
    assert error(model, truth, y) < 0.7 * error_of_svc(X, y, truth)


def test_an_only_label_does_not_let_lopsided_shares_be_forced_unseen():
    X, _, truth = blobs(2, n=1000)
    y = np.where(truth == 0, hide(truth, 1), hide(truth, 30))
    with pytest.warns(UserWarning, match="contradict"):
        model = fitted(X, y)
    assert error(model, truth, y) < 0.02
    assert {one.error for one in model.report_.candidates.values()} == {None}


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
    assert "graph" in model.report_.candidates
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
    monkeypatch.setattr("sslcore.ensemble.fit.SAMPLE_ROWS", 600)
    X = np.random.default_rng(0).normal(size=(4000, 10))
    truth = (X.sum(axis=1) > 1.5).astype(int)
    y = np.where(np.arange(4000) < 200, truth, -1)
    X[-1] = -9999
    assert error(fitted(form(X), y), truth, y) < 0.07


def test_other_estimators_say_where_to_get_an_estimate():
    with pytest.raises(ValueError, match="Only SemiSupervisedClassifier"):
        TSVM(class_prior="estimate").fit(*blobs()[:2])


@pytest.mark.parametrize("n_labels", [8, 150])
def test_many_rows_are_tried_on_a_sample_and_then_all_fitted(monkeypatch, n_labels):
    monkeypatch.setattr("sslcore.ensemble.fit.SAMPLE_ROWS", 400)
    monkeypatch.setattr("sslcore.candidates.graph_margin.CACHED_ROWS", 800)
    for module in ("svm", "clusters"):
        monkeypatch.setattr(f"sslcore.candidates.{module}.EXACT_LABELS", 300)
    X, y, truth = touching(n=900, per_class=n_labels)
    model = fitted(X, y)
    assert "trial on 40" in model.report_.notes[0]
    assert ("clusters" in model.report_.candidates) == (n_labels == 8)
    assert_array_equal(model.transduction_[y < 0], model.predict(X[y < 0]))
    assert_allclose(model.label_distributions_[y < 0], model.predict_proba(X[y < 0]), atol=1e-4)
    assert_array_equal(model.label_distributions_[y >= 0], np.eye(3)[y[y >= 0]])
    assert error(model, truth, y) < 0.06
    assert calibration_error(model, transductive(X, truth, np.flatnonzero(y >= 0))) < 0.06
    assert (y[model.suggest(400)] < 0).all()


def test_a_candidate_that_goes_astray_on_all_rows_keeps_its_trials_fit(monkeypatch, tmp_path):
    def with_classes_swapped(result, task, sample, data, labels, progress):
        codes = np.where(labels.pool, -1, 2 - labels.codes)
        return refit(result, task, sample, data, replace(labels, codes=codes), progress)

    monkeypatch.setattr("sslcore.ensemble.fit.SAMPLE_ROWS", 400)
    monkeypatch.setattr("sslcore.ensemble.fit.refit", with_classes_swapped)
    X, y, truth = touching(n=900, per_class=20)
    save(fitted(X, y), tmp_path / "model")
    model = load(tmp_path / "model")
    assert "went astray" in model.report_.notes[0]
    assert error(model, truth, y) < 0.06
    assert model.score(X, truth) > 0.94


def test_pairs_give_the_margins_of_scikit_learns_machines():
    X, _, truth = touching(4)
    margins = SVC(C=10, decision_function_shape="ovo").fit(X, truth).decision_function(X + 1)
    losses = np.zeros((len(X), 4))
    for margin, (first, second) in zip(margins.T, combinations(range(4), 2), strict=True):
        losses[:, first] += np.maximum(1 - margin, 0) ** 2
        losses[:, second] += np.maximum(1 + margin, 0) ** 2
    data = PreparedFeatures.of(X, np.random.default_rng(0))
    fit = PairwiseSvm().fit(FitRequest(data, read_labels(truth, None, None)))
    assert_allclose(fit.predictor(X + 1), -np.sqrt(losses), atol=5e-3)


def test_suggestions_are_distinct_unlabeled_rows_that_the_model_tends_to_miss(digits):
    task, model = digits
    rows = model.suggest(60)
    assert len(set(rows)) == 60
    assert (task.y[rows] < 0).all()
    assert_array_equal(rows, model.suggest(60))
    assert np.mean(model.transduction_[rows] != task.truth[rows]) > 2 * task.error(model) / 100
    assert_array_equal(np.sort(model.suggest(1697)), np.flatnonzero(task.y < 0))


@pytest.mark.parametrize(("n", "message"), [(0, "n must be"), (1698, "only 1,697 unlabeled")])
def test_suggest_refuses_what_it_cannot_give(digits, n, message):
    with pytest.raises(ValueError, match=message):
        digits[1].suggest(n)


def test_the_report_shows_every_figure_and_keeps_class_names_as_text():
    X, y, _ = blobs(2)
    report = fitted(X, np.array(["<script>", "a&b", None])[y]).report_
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(report._repr_html_())
    assert tags == {"div", "p", "table", "tr", "th", "td"}
    assert " ".join(texts).split() == str(report).split()
    assert "'<script>': 50%, 'a&b': 50%" in str(report)
    for name, one in report.candidates.items():
        assert texts[texts.index(name) + 2 :][:2] == [f"{one.weight:.2f}", f"{one.error:.1%}"]
