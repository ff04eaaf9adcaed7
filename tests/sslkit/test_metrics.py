from itertools import permutations

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sslkit import LinearTSVM, roc50_score, roc50_scorer
from tests.problems import touching


def by_counting(ranked, n):
    """Gribskov and Robinson: the positives ahead of each of the first n negatives."""
    ahead = np.cumsum(ranked)[ranked == 0][:n]
    return ahead.mean() / ranked.sum()


@pytest.mark.parametrize("n", [1, 50, 10_000])
def test_it_counts_the_positives_ahead_of_the_first_negatives(n):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=400)
    scores = truth + rng.normal(size=400)
    expected = by_counting(truth[np.argsort(-scores)], n)
    assert roc50_score(truth, scores, n_false_positives=n) == pytest.approx(expected)


def test_ties_over_the_whole_curve_count_as_the_mean_of_their_orders():
    truth, scores = np.array([1, 0, 1, 0, 0, 1]), np.array([3, 2, 2, 2, 1, 1])
    orders = [p for p in map(list, permutations(range(6))) if np.all(np.diff(scores[p]) <= 0)]
    expected = np.mean([by_counting(truth[order], 50) for order in orders])
    assert roc50_score(truth, scores) == pytest.approx(expected)


def test_it_equals_scikit_learns_partial_area_before_mcclishs_correction():
    rng = np.random.default_rng(0)
    truth = np.arange(500) % 2
    scores, end = np.round(truth + rng.normal(size=500)), 50 / 250
    area = end**2 / 2 + (2 * roc_auc_score(truth, scores, max_fpr=end) - 1) * (end - end**2 / 2)
    assert roc50_score(np.array(["ham", "spam"])[truth], scores) == pytest.approx(area / end)


def test_the_scorer_averages_the_classes_and_skips_unlabeled_rows():
    X, y, truth = touching()
    model = make_pipeline(StandardScaler(), LinearTSVM(unlabeled=9))
    scores = model.fit(X, np.where(y < 0, 9, y)).decision_function(X)[40:]
    expected = np.mean([roc50_score(truth[40:] == c, scores[:, c]) for c in range(3)])
    assert roc50_scorer(model, X, np.append(np.full(40, 9), truth[40:])) == pytest.approx(expected)


def test_the_scorer_takes_any_classifier_of_the_classes_minus_one_and_one():
    X, _, truth = touching(2)
    model = LogisticRegression().fit(X, 2 * truth - 1)
    assert roc50_scorer(model, X, 2 * truth - 1) == roc50_score(truth, model.decision_function(X))


def test_scores_for_pairs_of_classes_are_refused():
    X, _, truth = touching()
    with pytest.raises(ValueError, match="ovr"):
        roc50_scorer(SVC(decision_function_shape="ovo").fit(X, truth), X, truth)


@pytest.mark.parametrize(
    ("truth", "scores", "message"),
    [
        ([1, 1, 1], [1, 2, 3], "two classes"),
        ([0, 1, -1], [1, 2, 3], "3 classes"),
        ([0, 1, None], [1, 2, 3], "1 missing"),
        ([0, 1, 1], [1, np.nan, 3], "NaN"),
        ([0, 1, 1], [1, 2], "inconsistent"),
    ],
)
def test_what_is_no_ranking_is_refused(truth, scores, message):
    with pytest.raises(ValueError, match=message):
        roc50_score(truth, scores)
