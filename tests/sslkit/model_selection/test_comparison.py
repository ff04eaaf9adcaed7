import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from bench.tools.suite import across
from sslkit import (
    TSVM,
    GraphPropagation,
    LabeledKFold,
    LandmarkTSVM,
    LinearTSVM,
    SemiSupervisedClassifier,
    compare,
    plot_learning_curve,
)
from tests.problems import blobs, hide, topics, touching


@pytest.fixture(scope="module")
def digits():
    X, truth = load_digits(n_class=6, return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    return X[order], hide(truth[order], 10)


def test_both_errors_are_those_of_scikit_learns_cross_validation(digits):
    X, y = digits
    splits = list(LabeledKFold().split(X, y))
    alone = [(train[y[train] >= 0], test) for train, test in splits]
    result = compare(GraphPropagation(), X, y, cv=splits)
    for found, cv in [(result.error, splits), (result.supervised_error, alone)]:
        assert found == pytest.approx(1 - cross_val_score(GraphPropagation(), X, y, cv=cv).mean())
    assert result.gain == pytest.approx(result.supervised_error - result.error)
    assert result.interval[0] < result.gain < result.interval[1]


def test_texts_through_a_pipeline_are_helped():
    counts, _, truth = topics(3000)
    texts = [" ".join(f"w{word}" for word in row.indices[::2]) for row in counts.tocsr()]
    y = np.array([*"abc", None])[hide(truth, 20)].tolist()
    result = compare(make_pipeline(TfidfVectorizer(), LinearTSVM()), texts, y)
    assert result.verdict == "helped"
    assert str(result).startswith(f"The unlabeled rows helped.\nError {result.error:.1%}")


def test_clusters_that_cut_across_the_classes_hurt():
    (task,) = across(10, 2, 100, n_draws=1)
    assert (
        compare(
            LandmarkTSVM(100, graph_weight=20, C_unlabeled=50, random_state=0), task.X, task.y
        ).verdict
        == "hurt"
    )


def test_a_given_prior_weights_the_errors():
    X, y, _ = blobs(2, per_class=10)
    y[np.flatnonzero(y == 0)[:2]] = 1  # 2 of class 1's 12 labels are now wrong
    model = TSVM("linear", C=0.01, C_unlabeled=0)
    assert compare(model, X, y).error == pytest.approx(2 / 20)
    assert compare(model.set_params(class_prior=[0.7, 0.3]), X, y).error == pytest.approx(0.3 / 6)


def test_knowing_the_prior_is_not_put_down_to_the_unlabeled_rows():
    X, y = np.random.default_rng(0).normal(size=(600, 5)), hide(np.arange(600) % 2, 50)
    result = compare(LinearTSVM(class_prior=[0.9, 0.1]), X, y)
    assert result.supervised_error == pytest.approx(0.1, abs=0.02)
    assert result.verdict != "helped"


@pytest.mark.filterwarnings("ignore:.*collapsed")
def test_an_estimated_prior_weights_the_errors_too():
    truth = (np.arange(1200) % 10 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(1200, 4)) + truth[:, None]
    model = SemiSupervisedClassifier(class_prior="estimate", random_state=0)
    assert compare(model, X, hide(truth, 30), cv=4).error < 0.1  # at even shares, 0.16 is the least


def test_a_precomputed_kernel_is_split_both_ways():
    X, y, _ = touching(per_class=10)
    expected = compare(TSVM("linear", C=1), X, y)
    assert compare(TSVM("precomputed", C=1), X @ X.T, y) == expected


def test_repeated_folds_do_not_narrow_the_interval(digits):
    splits = list(LabeledKFold().split(*digits))
    once, thrice = (compare(GraphPropagation(), *digits, cv=n * splits) for n in (1, 3))
    assert_allclose(once.interval, thrice.interval)


def test_minus_one_stays_a_class_and_any_splitter_will_do():
    X, y, _ = blobs(per_class=10)
    with pytest.warns(UserWarning, match="-1.0 is taken as a class"):
        result = compare(TSVM(), X, np.array([-1, 0, 1, np.nan])[y], cv=StratifiedKFold(3))
    assert result.error == result.supervised_error == 0


@pytest.mark.parametrize(
    ("model", "per_class", "settings", "message"),
    [
        (SVC(), 5, {}, "learned -1 as a class"),
        (TSVM(), 1, {}, "Too few labels can be held out"),
        (TSVM(), 80, {}, "no unlabeled row"),
        (TSVM(), 5, {"cv": 1}, "cv"),
        (TSVM(), 5, {"confidence": 95}, "confidence"),
    ],
)
def test_refusals(model, per_class, settings, message):
    with pytest.raises(ValueError, match=message):
        compare(model, *touching(per_class=per_class)[:2], **settings)


@pytest.mark.parametrize(
    ("vary", "sizes"), [("labeled", [6, 24, 48]), ("unlabeled", [51, 512, 1023])]
)
def test_a_curve_ends_at_the_comparison(digits, vary, sizes):
    model, ax = GraphPropagation("poisson"), Figure().subplots()
    assert plot_learning_curve(model, *digits, vary=vary, shares=[1, 0.05, 0.5], ax=ax) is ax
    ours, theirs = (line.get_ydata() for line in ax.lines)
    result = compare(model, *digits)
    assert ax.lines[0].get_xdata().tolist() == sizes
    assert_allclose([ours[-1], theirs[-1]], [100 * result.error, 100 * result.supervised_error])
    assert (np.ptp(theirs) == 0) == (vary == "unlabeled")
    assert ours[0] > ours[-1]


def test_a_plot_names_the_extra_that_it_needs(digits, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"sslkit\[plot\]"):
        plot_learning_curve(TSVM(), *digits)


@pytest.mark.parametrize("given", [LinearTSVM, [LinearTSVM(), LinearTSVM()]])
def test_anything_but_one_estimator_is_refused(given):
    with pytest.raises(TypeError, match="one classifier or pipeline"):
        compare(given, np.eye(6), [0, 0, 1, 1, -1, -1])
