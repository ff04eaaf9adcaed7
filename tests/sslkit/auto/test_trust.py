"""What the default says of its own doubt."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_blobs, make_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances, roc_auc_score
from sklearn.preprocessing import normalize
from sklearn.utils import shuffle

from sslkit import SemiSupervisedClassifier, load, save
from tests.problems import blobs, hide, tickets, touching


def fitted(X, y, **settings):
    return SemiSupervisedClassifier(random_state=0, **settings).fit(X, y)


def test_a_row_far_from_all_gets_the_prior():
    model = fitted([[0], [0.1], [1], [1.1]], [0, 0, 1, 1])
    assert_allclose(model.predict_proba([[50], [-50]]), 0.5, atol=0.02)
    assert model.novelty_score([[50]]) > 0.95
    assert model.novelty_score([[0.05], [1.2]]).max() < 0.05
    assert model.predict_proba([[1.05]])[0, 1] > 0.8


@pytest.mark.parametrize("per_class", [2, 10, 40])
def test_a_far_group_is_doubted_reported_and_asked_about(per_class):
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [100, 100, 40])
    X = rng.normal(size=(240, 2)) + np.array([[0, 0], [6, 0], [10, 40]])[truth]
    model = fitted(X, np.where(truth < 2, hide(truth, per_class), -1))
    assert model.label_distributions_[200:].max() < 0.7
    assert model.novelty_[200:].min() > 0.6
    assert model.novelty_[:200].mean() < 0.05
    assert "of no labeled class" in " ".join(model.report_.advice)
    assert model.report_.accuracy.estimate < 0.87
    assert set(model.novel_groups()[0]) == set(range(200, 240))
    assert (model.suggest(10) >= 200).any()
    assert not model.confident(0.1)[200:].any()


def test_empty_texts_and_unseen_words_get_the_prior():
    texts, truth = tickets(500)
    model = fitted(texts + [""] * 100, np.append(hide(truth, 10), np.full(100, -1)))
    assert_allclose(model.label_distributions_[500:] - model.class_prior_, 0, atol=1e-6)
    # The prior is an estimate. This is under half the standard error of a share of 30 labels.
    assert_allclose(model.class_prior_, 1 / 3, atol=0.04)
    assert_allclose(model.predict_proba(["", "zzzq xxyw", None]), 1 / 3, atol=0.1)
    assert (model.suggest(10) < 500).all()
    assert np.mean(model.transduction_[:500] == truth) > 0.98


@pytest.fixture(scope="module")
def some_digits():
    X, truth = shuffle(*load_digits(return_X_y=True), random_state=0)
    y = np.where(np.isin(truth, [0, 4, 6]), -1, hide(truth, 10))
    return X, y, truth, fitted(X, y)


def test_unlabeled_classes_are_novel_and_not_sure(some_digits):
    X, y, truth, model = some_digits
    is_new = ~np.isin(truth, y)
    assert roc_auc_score(is_new, model.novelty_) > 0.97
    assert roc_auc_score(is_new, model.novelty_score(X + 0.5)) > 0.95
    assert np.mean(model.label_distributions_[is_new].max(axis=1) > 0.9) < 0.1
    assert model.report_.novel_share == pytest.approx(is_new[y < 0].mean(), abs=0.08)
    _, low, high = model.report_.accuracy
    assert low < np.mean((model.transduction_ == truth)[y < 0]) < high
    assert np.mean((model.transduction_ == truth)[~is_new]) > 0.92


@pytest.mark.parametrize("n_hidden", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_novelty_ranks_better_than_the_simple_scores_where_classes_overlap(seed, n_hidden):
    rng, truth = np.random.default_rng(seed), np.arange(900) % 12
    X = normalize(0.45 * rng.normal(size=(12, 64))[truth] + rng.normal(size=(900, 64)))
    y = np.where(truth < n_hidden, -1, hide(truth, 5))
    model, pool = fitted(X, y), y < 0
    doubt = -LogisticRegression(C=100).fit(X[~pool], y[~pool]).predict_proba(X).max(axis=1)
    distance = pairwise_distances(X, X[~pool]).min(axis=1)
    *simple, ours = (
        roc_auc_score(truth[pool] < n_hidden, score[pool])
        for score in (doubt, distance, model.novelty_)
    )
    assert ours > max(simple)
    assert_allclose(model.novelty_score(X), model.novelty_, atol=1e-6)


def test_scattered_rows_of_no_class_are_counted_and_found_among_new_rows():
    rng, truth = np.random.default_rng(0), np.arange(2000) % 20
    is_stray = rng.random(2000) < 0.1
    centres = np.where(
        is_stray[:, None], rng.normal(size=(2000, 64)), rng.normal(size=(20, 64))[truth]
    )
    X = normalize(centres + rng.normal(size=(2000, 64)))
    y = np.where(is_stray | (np.arange(2000) >= 250), -1, truth)[:1500]
    model = fitted(X[:1500], y)
    assert model.report_.novel_share == pytest.approx(is_stray[:1500][y < 0].mean(), abs=0.05)
    assert roc_auc_score(is_stray[1500:], model.novelty_score(X[1500:])) > 0.98


def test_suggested_labels_leave_nothing_novel():
    X, truth = shuffle(*load_digits(return_X_y=True), random_state=0, n_samples=600)
    y = hide(truth, 2)
    for _ in range(3):
        rows = fitted(X, y).suggest(20)
        y[rows] = truth[rows]
    assert fitted(X, y).report_.novel_share < 0.01


def test_each_novel_group_is_one_class_with_its_typical_rows_first(some_digits, tmp_path):
    _, _, truth, model = some_digits
    save(model, tmp_path / "model")
    groups = load(tmp_path / "model").novel_groups(5)
    assert len(groups) <= 5
    assert {truth[rows[0]] for rows in groups} >= {0, 4, 6}
    for rows in groups[:3]:
        assert np.mean(truth[rows[: len(rows) // 2]] == truth[rows[0]]) > 0.85
    assert len(model.novel_groups(1)) == 1


def test_with_every_class_labeled_nothing_is_novel():
    model = fitted(*touching(n=600, per_class=20)[:2])
    assert model.report_.novel_share < 0.02
    assert model.novel_groups() == []


def test_the_intervals_cover_and_confident_keeps_its_promise():
    rng, found, shares = np.random.default_rng(0), [], []
    for _ in range(8):
        truth = (rng.random(700) < 0.25).astype(int)
        X = rng.normal(size=(700, 3)) + 1.1 * truth[:, None]
        model = fitted(X, np.where(np.arange(700) < 100, truth, -1))
        report, accepted, is_wrong = (
            model.report_,
            model.confident(0.1),
            model.transduction_ != truth,
        )
        assert report.intervals_hold
        assert accepted[:100].all()
        assert not (model.confident(0.02) & ~accepted).any()
        found.append(
            [
                report.accuracy.low < 1 - is_wrong[100:].mean() < report.accuracy.high,
                report.shares[1].low < truth[100:].mean() < report.shares[1].high,
                is_wrong[100:][accepted[100:]].sum() <= 0.1 * accepted[100:].sum(),
                report.accuracy.high - report.accuracy.low < 0.2,
            ]
        )
        shares.append(accepted[100:].mean())
    assert np.sum(found, axis=0).min() >= 7
    assert np.mean(shares) > 0.3  # One unlucky draw of labels rightly vouches for fewer rows.


@pytest.mark.filterwarnings("ignore:.*collapsed")
def test_on_noise_nothing_can_be_accepted():
    X, y = np.random.default_rng(0).normal(size=(400, 3)), np.full(400, -1)
    y[:80] = np.arange(80) % 2
    assert_array_equal(fitted(X, y).confident(0.1), y >= 0)


def test_the_report_opens_with_the_accuracy_and_ends_with_the_methods():
    report = fitted(*touching(per_class=20)[:2]).report_
    lines = str(report).splitlines()
    assert f"About {report.accuracy.estimate:.0%} of the" in lines[0]
    assert str(report.shares[2]) in str(report)
    assert report.class_errors.keys() == {0, 1, 2}
    assert lines[-len(report.candidates) - 1].startswith("method tried")


@pytest.mark.parametrize("method", ["confident", "novel_groups", "suspect_labels"])
def test_the_methods_say_what_they_lack(method):
    with pytest.raises(NotFittedError):
        getattr(SemiSupervisedClassifier(), method)()
    old = load(Path(__file__).parents[1] / "persistence/format1/SemiSupervisedClassifier.sslkit")
    with pytest.raises(ValueError, match="Fit it again"):
        getattr(old, method)()
    with pytest.raises(ValueError, match="must be"):
        getattr(fitted(*blobs()[:2]), method)(-1)


@pytest.mark.parametrize("seed", [5, 6])
def test_a_class_with_one_label_is_not_novel(seed):
    X, truth = make_blobs(300, n_features=4, centers=3, cluster_std=2, random_state=seed)
    model = fitted(X, np.where(truth == 0, hide(truth, 1), hide(truth, 10)))
    assert model.novelty_[truth == 0].mean() < 0.05
    assert np.mean(model.transduction_ == truth) > 0.95
    assert not model.report_.intervals_hold


def test_copies_of_the_labels_leave_a_far_row_novel():
    model = fitted(np.tile([[0], [0.1], [1], [1.1]], (10, 1)), [0, 0, 1, 1] * 3 + [-1] * 28)
    assert model.novelty_score([[50]]) > 0.95


@pytest.mark.filterwarnings("ignore:Column . has changed")
def test_a_row_of_gaps_gets_the_prior_unless_one_is_labeled():
    X, y, truth = blobs(per_class=10)
    X[(empty := np.flatnonzero((y < 0) & (truth == 2))[:6])] = np.nan
    model = fitted(X, y)
    assert_allclose(model.predict_proba(X[empty]) - model.class_prior_, 0, atol=1e-12)
    assert_array_equal(model.novelty_[empty], 1)
    y[empty[:3]] = 2
    assert_array_equal(fitted(X, y).novelty_score(X[empty]), 0)


def test_one_unlabeled_row_does_not_set_the_prior():
    X, y = make_classification(61, n_features=5, n_informative=3, class_sep=0.7, random_state=1)
    model = fitted(X, np.append(y[:60], -1))
    assert_allclose(model.class_prior_, np.bincount(y[:60]) / 60)


def test_easy_labels_vouch_for_no_row():
    rng, truth = np.random.default_rng(0), np.arange(500) % 2
    X = rng.normal(size=(500, 12)) + 1.5 * np.eye(12)[0] * truth[:, None]
    easy = np.flatnonzero((X[:, 0] - 0.75) * (2 * truth - 1) > 0.8)[:100]
    model = fitted(X, y := np.where(np.isin(range(500), easy), truth, -1))
    assert not model.report_.intervals_hold
    assert_array_equal(model.confident(0.05), y >= 0)


def test_a_weak_classifier_does_not_move_the_shares_of_many_random_labels():
    """The pool's mean probabilities lie three deviations from the labels' by chance."""
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(3000, 1)), rng.random(3000)
    truth = (truth < 0.25 + 0.07 * X[:, 0]).astype(int)
    X[1000:] -= X[1000:].mean() - X[:1000].mean() + 0.12
    model = SemiSupervisedClassifier(random_state=0).fit(X, np.r_[truth[:1000], [-1] * 2000])
    assert model.class_prior_[1] == pytest.approx(truth[:1000].mean(), abs=0.01)
