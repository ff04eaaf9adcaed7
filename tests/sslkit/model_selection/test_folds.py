import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sslkit import TSVM, LabeledKFold
from tests.problems import blobs, hide


@pytest.mark.parametrize("settings", [{}, {"shuffle": True, "random_state": 0}])
def test_each_label_is_tested_once_in_even_folds_and_the_pool_always_trains(settings):
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2, 3, -1], [20, 7, 2, 1, 50]))
    splits = list(LabeledKFold(4, **settings).split(y, y))
    tests = [test for _, test in splits]
    assert_array_equal(np.sort(np.concatenate(tests)), np.flatnonzero((y >= 0) & (y < 3)))
    assert np.ptp([np.bincount(y[test], minlength=3) for test in tests], axis=0).max() == 1
    assert np.ptp([len(test) for test in tests]) <= 1
    for train, test in splits:
        assert_array_equal(np.sort(np.append(train, test)), range(80))
        assert set(y[train]) == {-1, 0, 1, 2, 3}


def test_a_marker_that_it_was_not_told_of_gets_a_warning():
    with pytest.warns(UserWarning, match="no unlabeled row"):
        LabeledKFold(2).split([*"aabb___"], [*"aabb___"])


def test_shuffling_follows_the_seed():
    y = hide(np.arange(100) % 2, 20)
    first, again, other = (
        next(LabeledKFold(shuffle=True, random_state=seed).split(y, y))[1] for seed in (0, 0, 1)
    )
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize("scoring", [None, "f1_macro"])
@pytest.mark.parametrize(
    ("names", "unlabeled"),
    [
        ([0, 1, 2, -1], "auto"),
        ([-1, 0, 1, np.nan], None),
        ([*"abc", None], "auto"),
        ([*"abc?"], "?"),
    ],
)
def test_in_a_search_and_in_cross_val_score_with_any_marker_and_scorer(names, unlabeled, scoring):
    X, y, _ = blobs()
    y, cv = pd.Series(names).iloc[y], LabeledKFold(4, unlabeled=unlabeled)
    pipeline = make_pipeline(StandardScaler(with_std=False), TSVM(unlabeled=unlabeled))
    assert cross_val_score(pipeline, X, y, cv=cv, scoring=scoring).tolist() == [1] * 4
    search = GridSearchCV(pipeline, {"tsvm__C": [1, 10]}, cv=cv, scoring=scoring).fit(X, y)
    assert search.best_score_ == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda y: LabeledKFold(1), "n_splits must be"),
        (lambda y: LabeledKFold(random_state=0), "shuffle=True"),
        (lambda y: LabeledKFold().split(y), "needs y"),
        (lambda y: LabeledKFold(2).split(y, y, groups=y), "groups"),
        (lambda y: LabeledKFold(2).split(y[1:], y), "inconsistent"),
        (lambda y: LabeledKFold(3).split(y, y), "only 2 labels"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make([0, 0, 1, -1])
