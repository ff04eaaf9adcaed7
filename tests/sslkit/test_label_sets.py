"""Rows that carry a set of possible classes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sslkit import (
    TSVM,
    Calibrated,
    ConstrainedKMeans,
    EMGaussianMixture,
    EMNaiveBayes,
    LabeledKFold,
    LandmarkTSVM,
)
from sslkit._base.labels import read_labels
from tests.problems import topics, touching


@pytest.fixture(params=[LandmarkTSVM(100), EMNaiveBayes(), EMGaussianMixture(2)], ids=repr)
def case(request):
    X, y, truth = (topics if isinstance(request.param, EMNaiveBayes) else touching)()
    return clone(request.param).set_params(random_state=0), X, y, truth


def with_a_decoy(truth):
    decoys = (truth + np.random.default_rng(0).integers(1, 3, len(truth))) % 3
    return np.array([{int(a), int(b)} for a, b in zip(truth, decoys, strict=True)])


def test_sets_are_read_beside_labels_and_markers():
    y = pd.Series(["a", {"a", "c"}, None, {"b"}, frozenset("abc"), "c", {"c", "a"}, "a"])
    before = y.copy()
    labels = read_labels(y, "auto", None)
    assert labels.codes.tolist() == [0, -1, -1, 1, -1, 2, -1, 0]
    allowed = ["".join(labels.classes[row]) for row in labels.allowed]
    assert allowed == ["a", "ac", "abc", "b", "abc", "c", "ac", "a"]
    assert_allclose(labels.prior, [0.5, 0.25, 0.25])
    assert y.equals(before)
    assert read_labels([0, -1, {0, 2}, 1, 2], "auto", None).sets.rows.tolist() == [2]


def test_a_class_may_have_only_sets_and_then_has_an_even_share():
    labels = read_labels([0, 1, 1, 1, {1, 2}, {0, 2}, -1], "auto", None)
    assert_allclose(labels.prior, np.array([1, 3, 2]) / 6)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, set()], "empty set in row 2"),
        ([0, 1, 2, {1, None}], "mark of an unlabeled row"),
        ([0, 1, 2, {1, -1}], "mark of an unlabeled row"),
        ([0, 1, {2, 3}], r"tells the classes \[2, 3\]"),
        ([0, 1, {0, 1, 2}], r"tells the classes \[2\]"),
        ([0, 1, {1, "a"}], "all strings or all numbers"),
    ],
)
def test_bad_sets(y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read_labels(y, "auto", None)


@pytest.mark.parametrize("model", [TSVM(), ConstrainedKMeans()], ids=repr)
def test_other_estimators_name_those_that_take_sets(model):
    with pytest.raises(TypeError, match="LandmarkTSVM"):
        model.fit(np.eye(4), [0, 1, 2, {0, 1}])


def test_sets_alone_teach_the_classes(case):
    model, X, _, truth = case
    assert np.mean(model.fit(X, with_a_decoy(truth)).predict(X) == truth) > 0.9


def test_a_row_stays_within_its_set_and_is_not_scored(case):
    model, X, y, truth = case
    y = y.astype(object)
    y[100] = {0, 1, 2} - {truth[100]}
    assert model.fit(X, y).transduction_[100] in y[100]
    assert model.score(X, y) == model.score(X, np.where(np.arange(len(y)) == 100, -1, y))
    assert Calibrated(model, cv=LabeledKFold(2)).fit(X, y).transduction_[100] in y[100]


def test_a_set_of_one_is_a_label_and_a_set_of_all_is_none(case):
    model, X, y, _ = case
    sets = [{0, 1, 2} if label < 0 else {label} for label in y]
    expected = clone(model).fit(X, y).decision_function(X)
    assert_array_equal(model.fit(X, sets).decision_function(X), expected)
