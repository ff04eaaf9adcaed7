import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from sslkit import TSVM, Calibrated, LandmarkTSVM, LinearTSVM
from tests.problems import blobs, hide, touching


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    results = check_estimator(Calibrated(TSVM()), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("model", [TSVM("linear"), LinearTSVM()], ids=repr)
def test_probabilities_come_near_the_true_posteriors(model):
    truth = np.arange(1000) % 2
    X = np.random.default_rng(0).normal(size=(1000, 2))
    X[:, 0] += 2 * truth - 1
    found = Calibrated(model).fit(X, hide(truth, 150)).predict_proba(X)[:, 1]
    assert np.abs(found - expit(2 * X[:, 0])).mean() < 0.04


@pytest.mark.parametrize("class_prior", [None, [0.9, 0.1]])
def test_weak_scores_fall_back_on_the_prior(class_prior):
    truth = (np.arange(1500) % 10 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(1500, 6)) + 0.3 * truth[:, None]
    y = hide(truth, 50) if class_prior else np.where(np.arange(1500) < 300, truth, -1)
    found = (
        Calibrated(TSVM(class_prior=class_prior)).fit(X[:1000], y[:1000]).predict_proba(X[1000:])
    )
    assert found[:, 1].mean() == pytest.approx(0.1, abs=0.04)
    assert np.square(found[:, 1] - truth[1000:]).mean() < 0.1  # a constant has 0.09


def test_a_model_that_fits_noise_is_not_believed():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 300)), hide(np.arange(400) % 2, 60)
    assert Calibrated(LinearTSVM()).fit(X, y).predict_proba(X[y < 0]).max(axis=1).mean() < 0.6


@pytest.mark.parametrize("per_class", [1, 6])
@pytest.mark.parametrize("model", [TSVM(), LandmarkTSVM(random_state=0), LabelSpreading(gamma=1)])
def test_under_an_even_prior_predictions_are_the_estimators_own(model, per_class):
    X, y, _ = touching(per_class=per_class)
    calibrated = Calibrated(model).fit(X, y)
    probabilities = calibrated.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.fit(X, y).predict(X))
    assert_array_equal(calibrated.transduction_, np.where(y < 0, model.predict(X), y))


def test_a_pipeline_on_a_data_frame_with_a_named_marker():
    X, y, truth = blobs()
    frame, names = pd.DataFrame(X, columns=list("abcdef")), np.array([*"xyz?"])
    model = Calibrated(make_pipeline(StandardScaler(with_std=False), TSVM(unlabeled="?")))
    assert model.fit(frame, names[y]).score(frame, names[y]) == 1
    assert_array_equal(model.transduction_, names[truth])
    assert_array_equal(model.feature_names_in_, frame.columns)


def test_refusals_leave_it_unfitted():
    X, y, _ = blobs()
    lacking = [(np.flatnonzero(y != 0), np.flatnonzero(y == 0))]
    for model, message in [
        (Calibrated(SVC()), "learned -1"),
        (Calibrated(TSVM(), cv=lacking), "every"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, y)
        assert not hasattr(model, "estimator_")
