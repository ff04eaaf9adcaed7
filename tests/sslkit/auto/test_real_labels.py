"""Labels as people have them: uneven, wrong, weighted, costly, or from another source."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from sklearn.utils import shuffle

from sslkit import SemiSupervisedClassifier, load, save
from tests.problems import blobs, hide, tickets


def fitted(X, y, sample_weight=None, **settings):
    return SemiSupervisedClassifier(random_state=0, **settings).fit(X, y, sample_weight)


def error(model, truth, y):
    return np.mean((model.transduction_ != truth)[y < 0])


def skewed(n=1000, per_class=20):
    """Overlapping Gaussians, 9 to 1 in the pool and even among the labels."""
    truth = (np.arange(n) % 10 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(n, 6)) + 1.3 * truth[:, None]
    return X, hide(truth, per_class), truth


@pytest.mark.parametrize("class_prior", [None, "estimate", [0.92, 0.08]])
def test_even_labels_from_an_uneven_pool_need_no_setting(class_prior):
    X, y, truth = skewed()
    model = fitted(X, y, class_prior=class_prior)
    assert_allclose(model.class_prior_, [0.92, 0.08], atol=0.05)
    assert_allclose(list(model.report_.class_prior.values()), model.class_prior_)
    assert model.report_.shares[1].low < 0.083 < model.report_.shares[1].high
    peer = SVC(C=10).fit(X[y >= 0], y[y >= 0])
    assert error(model, truth, y) < 0.7 * (1 - peer.score(X[y < 0], truth[y < 0]))


@pytest.mark.parametrize("seed", range(3))
def test_even_labels_from_an_even_pool_of_many_classes_raise_no_alarm(seed):
    texts, truth = tickets(900, 30, seed)
    model = fitted(texts, y := hide(truth, 4))
    assert np.abs(model.class_prior_ - 1 / 30).sum() / 2 < 0.05
    assert error(model, truth, y) < 0.03


def test_lopsided_labels_are_not_forced_on_an_even_pool():
    X, _, truth = blobs(2, n=1000)
    y = np.where(truth == 0, hide(truth, 1), hide(truth, 30))
    assert error(fitted(X, y), truth, y) < 0.02


def test_the_pool_outvotes_wrong_labels_which_are_named_and_kept():
    X, truth = shuffle(*load_digits(n_class=5, return_X_y=True), random_state=0)
    y = hide(truth, 20)
    wrong = np.flatnonzero(y >= 0)[::10]
    y[wrong] = (y[wrong] + 2) % 5
    model = fitted(X, y)
    assert set(model.suspect_labels(10)) == set(wrong)
    # With no count it names only the labels that are likely wrong, so it may miss a doubtful one.
    assert set(model.suspect_labels()) <= set(wrong)
    assert len(model.suspect_labels()) >= 8
    assert_array_equal(model.transduction_[wrong], y[wrong])
    assert np.mean(model.predict(X[wrong]) == truth[wrong]) >= 0.8
    assert error(model, truth, y) < 0.02


def test_equal_rows_with_different_labels_are_suspects():
    X, _, truth = blobs(2)
    y = hide(truth, 15)
    between = X[truth == 0].mean(axis=0) / 2 + X[truth == 1].mean(axis=0) / 2
    model = fitted(np.vstack([X, between, between]), np.append(y, [0, 1]))
    assert set(model.suspect_labels()) == {150, 151}


def test_light_labels_of_a_poor_rule_give_way_to_a_few_good_ones():
    X = np.random.default_rng(0).normal(size=(900, 3))
    truth, rule = (X[:, 0] > 0).astype(int), (X[:, 0] + 1.5 * X[:, 1] > 0).astype(int)
    y = np.concatenate([truth[:40], rule[40:300], np.full(600, -1)])
    weights = np.where(np.arange(900) < 40, 1, 0.01)
    assert error(fitted(X, y, weights), truth, y) < 0.5 * error(fitted(X, y), truth, y)


def test_a_weight_of_zero_is_no_label_and_only_ratios_count():
    X, y, _ = skewed(300)
    weights = np.where(np.arange(300) % 3, 7.0, 0)
    expected = fitted(X, np.where(weights > 0, y, -1)).label_distributions_
    assert_allclose(fitted(X, y, weights).label_distributions_, expected, atol=1e-3)


@pytest.fixture(scope="module")
def chances():
    X, y, _ = skewed(400)
    return fitted(X, y).predict_proba(X)


@pytest.mark.parametrize(
    "costs",
    [
        {1: 20},
        pd.Series({1: 20, 0: 1}),
        [[0, 1], [20, 0]],
        pd.DataFrame([[0, 20], [1, 0]], [1, 0], [1, 0]),
    ],
)
def test_costs_move_the_threshold_and_leave_the_probabilities(costs, chances, tmp_path):
    X, y, _ = skewed(400)
    save(fitted(X, y, costs=costs), tmp_path / "model")
    model = load(tmp_path / "model")
    assert_allclose(model.predict_proba(X), chances)
    assert_array_equal(model.predict(X), chances[:, 1] > 1 / 21)
    assert_array_equal(model.decision_function(X) > 0, model.predict(X))
    assert_array_equal(model.transduction_, np.where(y < 0, model.predict(X), y))
    assert np.sum(model.predict(X)) > np.sum(chances[:, 1] > 0.5)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({7: 2}, "names 7"),
        ({1: -1}, "0 or more"),
        ({1: np.nan}, "finite"),
        ({0: 0, 1: 0}, "not all 0"),
        ({1: "high"}, "numbers"),
        ([1, 20], "2 by 2"),
        ([[0, 1], [2]], "2 by 2"),
        (np.ones((3, 3)), "2 by 2"),
    ],
)
def test_bad_costs_are_refused(costs, message):
    with pytest.raises(ValueError, match=message):
        fitted(*blobs(2)[:2], costs=costs)


def two_sources(is_related):
    """Each source has its own words for each class. A related pool has a few of the labels'."""
    rng, truth, is_pool = np.random.default_rng(0), np.arange(500) % 2, np.arange(500) >= 80
    rates = np.full((500, 800), 0.004)
    for c in (0, 1):
        rates[np.ix_(~is_pool & (truth == c), 60 * c + np.arange(60))] = 0.2
        if is_related:
            rates[np.ix_(is_pool & (truth == c), 60 * c + np.arange(60))] = 0.016
            rates[np.ix_(is_pool & (truth == c), 200 + 60 * c + np.arange(60))] = 0.2
    rates[is_pool, 400:] = 0.03
    X = sp.csr_array(normalize((rng.random(rates.shape) < rates).astype(float)))
    return X, np.where(is_pool, -1, truth), truth


def test_a_pool_from_another_source_is_learned_from(tmp_path):
    X, y, truth = two_sources(is_related=True)
    save(fitted(X, y), tmp_path / "model")
    model, alone = load(tmp_path / "model"), fitted(X[:80], y[:80])
    ours, theirs = (roc_auc_score(truth[80:], m.decision_function(X[80:])) for m in (model, alone))
    assert theirs < 0.9 < 0.98 < ours
    assert "another source" in str(model.report_).replace("\n", " ")
    assert not model.report_.intervals_hold


def test_an_unrelated_pool_is_not():
    X, y, _ = two_sources(is_related=False)
    assert fitted(X, y).report_.verdict == "unused"


@pytest.mark.filterwarnings("ignore:.*collapsed")
def test_a_given_prior_corrects_the_share_of_a_rare_class_that_was_searched_for():
    truth = (np.arange(3000) % 50 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(3000, 4)) + 0.8 * truth[:, None]
    y = np.full(3000, -1)
    y[0:1000:50], y[1:3000:50] = 1, 0
    share = fitted(X, y, class_prior=[0.985, 0.015]).report_.shares[1]
    assert share.low < truth[y < 0].mean() < share.high
    assert share.estimate < 0.06
