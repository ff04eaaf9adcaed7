"""A warm round judges the last round's folds on the new labels, and fits only the winners."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sslcore.pipeline.candidates.kernel_ridge import KernelRidge
from sslkit import SemiSupervisedClassifier

N_CLASSES = 50


@pytest.fixture(scope="module")
def rows():
    """Rows times classes reach the size from which folds are kept."""
    rng, truth = np.random.default_rng(0), np.arange(2000) % N_CLASSES
    X = 1.6 * rng.normal(size=(N_CLASSES, 8))[truth] + rng.normal(size=(2000, 8))
    return X, truth


@pytest.fixture
def folds_fitted(monkeypatch):
    """The number of labels in each fold that kernel ridge is fitted on."""
    counts, fit = [], KernelRidge.fit

    def counted(self, request):
        counts.extend([request.labels.n_labels] * request.is_fold)
        return fit(self, request)

    monkeypatch.setattr(KernelRidge, "fit", counted)
    return counts


def first(truth, count):
    return np.where(np.arange(len(truth)) < count, truth, -1)


def warm(X, y):
    return SemiSupervisedClassifier(warm_start=True, random_state=0).fit(X, y)


def test_new_labels_are_judged_by_fits_that_never_saw_them(rows, folds_fitted):
    X, truth = rows
    model, y = warm(X, first(truth, 200)), first(truth, 230)
    assert folds_fitted
    folds_fitted.clear()
    model.fit(X, y)
    assert not folds_fitted
    accuracy = model.report_.accuracy
    assert model.report_.n_random == 230
    assert accuracy.low < np.mean((model.transduction_ == truth)[y < 0]) < accuracy.high

    y[230:235] = (truth[230:235] + 7) % N_CLASSES
    assert set(range(230, 235)) <= set(model.fit(X, y).suspect_labels(25))
    assert not folds_fitted


@pytest.mark.parametrize("change", ["many", "corrected", "withdrawn", "prior"])
def test_any_other_change_gives_the_result_of_a_cold_fit(rows, change):
    X, truth = rows
    model, y = warm(X, first(truth, 200)), first(truth, 250 if change == "many" else 205)
    y[0] = {"corrected": 1, "withdrawn": -1}.get(change, y[0])
    prior = "uniform" if change == "prior" else None
    cold = SemiSupervisedClassifier(class_prior=prior, random_state=0).fit(X, y)
    model.set_params(class_prior=prior).fit(X, y)
    assert_array_equal(model.label_distributions_, cold.label_distributions_)
