"""Every estimator on bad input: a right answer or a clear error, and no half-fitted model."""

import gc
import re
import sys
import tracemalloc

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils import get_tags

import sslkit
from tests.estimators import CLASSIFIERS, DEFAULTS, OTHERS, blobs
from tests.problems import hide

X, Y, TRUTH = blobs(n=60)
# What NumPy and Python say when nobody has checked.
UNCLEAR = re.compile(
    "broadcast|unsupported operand|not supported between|NoneType|ambiguous|unhashable|zero-size|"
    "cannot be interpreted|could not convert|invalid literal|has no len|not iterable|ufunc"
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)


def seeded(estimator):
    return clone(estimator).set_params(random_state=0)


@pytest.fixture(params=DEFAULTS + OTHERS, ids=repr)
def estimator(request):
    return seeded(request.param)


@pytest.fixture(params=CLASSIFIERS, ids=repr)
def classifier(request):
    return seeded(request.param)


def outputs(model, rows):
    for method in ("decision_function", "predict_proba", "predict", "weights"):
        if hasattr(model, method):
            found = getattr(model, method)(rows)
            return found.toarray() if sp.issparse(found) else found
    return model(rows, rows)


def refusal(model, rows, y):
    """The message of a refusal, which must be clear and change nothing. Else None."""
    before = dict(vars(model))
    try:
        before = dict(vars(model.fit(rows, y)))
        assert np.isfinite(outputs(model, rows)).all()
        return None
    except (ValueError, TypeError) as error:
        message = str(error)
    assert not UNCLEAR.search(message), message
    assert vars(model).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(model).items())
    return message


@pytest.mark.parametrize("model", [*DEFAULTS, sslkit.Calibrated(sslkit.TSVM())], ids=repr)
def test_one_class_and_no_label_are_refused(model):
    assert "only one class" in refusal(clone(model), X, np.where(Y == 0, 0, np.nan))
    assert "no labeled row" in refusal(clone(model), X, np.full(len(X), -1))
    assert re.search("0 sample|no labeled row", refusal(clone(model), X[:0], Y[:0]))


def spoiled_csr(field, place, value):
    A = sp.csr_array(X)
    getattr(A, field)[place] = value
    return A


def with_value(value):
    return np.where(np.arange(X.size).reshape(X.shape) == 500, value, X)


BAD_ROWS = [
    (with_value(np.nan), "NaN"),
    (with_value(-np.inf), "infinity"),
    (spoiled_csr("indices", 5, 12), "corrupt"),
    (spoiled_csr("indices", 5, -1), "corrupt"),
    (spoiled_csr("indptr", 5, 0), "corrupt"),
    (spoiled_csr("indptr", -1, 0), "corrupt"),
    (spoiled_csr("indptr", -1, 10**6), "corrupt"),
    (X * 1j, "Complex"),
]


def test_bad_rows_are_refused_by_fit_and_afterwards(estimator):
    fitted = clone(estimator).fit(X, Y)
    for rows, cause in BAD_ROWS:
        if cause == "NaN" and get_tags(estimator).input_tags.allow_nan:
            assert refusal(clone(estimator), rows, Y) is None
            continue
        assert cause in refusal(estimator, rows, Y)
        with pytest.raises(ValueError, match=cause):
            outputs(fitted, rows)


ODD_ROWS = {
    "zeros": np.zeros_like(X),
    "sparse zeros": sp.csr_array(X.shape),
    "constant": np.ones_like(X),
    "two distinct": X[np.arange(60) % 2],
    "two columns": X[:, 1:3],
    "float32's largest": (X / X.max() * 3e38).astype(np.float32),
    "float32's denormals": (X * 1e-42).astype(np.float32),
    "float64's denormals": X * 1e-320,
    "a fill code": with_value(1e36),
    "a huge fill code": with_value(1e150),
    "far from 0": X + 1e14,
    "unlike columns": X * np.logspace(-100, 100, 12),
}
# These hold the clusters of X, in other units or about another origin.
SAME_CLUSTERS = {"float32's largest", "float32's denormals", "far from 0"}
# These measure the distances between neighbours, which a fill code drowns.
ON_RAW_DISTANCES = (
    sslkit.AnchorGraphClassifier,
    sslkit.GraphKernel,
    sslkit.GraphPropagation,
    sslkit.LandmarkTSVM,
    sslkit.LapRLS,
    sslkit.LapSVM,
    sslkit.LowDensitySeparation,
    sslkit.ManifoldNeighbors,
    sslkit.NeighborGraph,
    sslkit.SpectralGraphTransducer,
)


def reason_to_refuse(estimator, name):
    """Words of the error that these odd rows must raise, or None if they must be fitted."""
    if name == "float64's denormals":
        return "Rescale X"
    if name == "a huge fill code" and not isinstance(estimator, sslkit.SemiSupervisedClassifier):
        return "Rescale X"
    if name == "a fill code" and isinstance(estimator, ON_RAW_DISTANCES):
        return "fill codes"
    if name in ("zeros", "sparse zeros") and isinstance(estimator, sslkit.EMNaiveBayes):
        return "only zeros"
    return None


@pytest.mark.parametrize("name", ODD_ROWS)
def test_odd_rows_are_fitted_or_refused_for_a_known_reason(estimator, name):
    message, reason = refusal(estimator, ODD_ROWS[name], Y), reason_to_refuse(estimator, name)
    if reason:
        assert reason in (message or "accepted")
        return
    assert message is None
    if name == "far from 0" and isinstance(estimator, sslkit.EMNaiveBayes):
        return  # it reads X as counts, which an offset drowns
    if name in SAME_CLUSTERS and hasattr(estimator, "predict"):
        assert_array_equal(estimator.predict(ODD_ROWS[name]), TRUTH)


def test_new_rows_of_any_size_give_finite_outputs_or_a_clear_error(estimator):
    estimator.fit(X, Y)
    for factor in 1e-30, 1e30, 1e300:
        try:
            found = outputs(estimator, X * factor)
        except ValueError as error:
            assert "Rescale X" in str(error)  # noqa: PT017
        else:
            assert np.isfinite(found).all()


def test_copies_strides_and_read_only_arrays_give_the_right_answer(classifier):
    rows = np.tile(X, (3, 1)).repeat(2, axis=1)[::-1, ::2]
    rows.flags.writeable = False
    y = np.append(Y, np.full(120, -1))[::-1]
    assert_array_equal(classifier.fit(rows, y).predict(rows), np.tile(TRUTH, 3)[::-1])


def test_two_rows_are_enough(estimator):
    assert refusal(estimator, X[[Y.argmax(), np.argmax(Y == 0)]], [0, 1]) is None


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_two_hundred_classes(model):
    rng, truth = np.random.default_rng(0), np.arange(600) % 200
    rows = (rng.random((200, 32)) < 0.4)[truth] + 0.02 * rng.random((600, 32))
    found = seeded(model).fit(rows.repeat(2, axis=1), hide(truth, 1)).transduction_
    assert np.mean(found == truth) > 0.8


NEVER_VALID = [-1, np.nan, "text", np.eye(2), object()]
SELDOM_VALID = [0, 1e-300, 10**30, 1e300, np.inf, None, [1, 2]]
ANY_VALUE = {"verbose", "unlabeled"}


def names_the_parameter(message, name):
    if name == "random_state":  # the messages are NumPy's and scikit-learn's
        return re.search(r"\b[sS]eed\b", message)
    return re.search(rf"\b{name}\b", message)


def test_an_absurd_parameter_is_refused_by_name_or_does_no_harm(estimator):
    accepted, unnamed = [], []
    for name in sorted(estimator.get_params(deep=False).keys() - ANY_VALUE):
        for value in NEVER_VALID + SELDOM_VALID:
            message = refusal(seeded(estimator).set_params(**{name: value}), X, Y)
            if message is None:
                if any(value is bad for bad in NEVER_VALID):
                    accepted.append((name, value))
            elif not names_the_parameter(message, name):
                unnamed.append((name, value, message))
    assert accepted == []
    assert unnamed == []


def test_memory_does_not_grow_with_the_fits(estimator):
    """bench.scale.endurance watches the whole process over more fits."""
    if "n_rounds" in estimator.get_params():  # Each round is a fit, so a leak shows in two.
        estimator.set_params(n_rounds=2)

    def held_after_a_fit():
        outputs(estimator.fit(X, Y), X)
        gc.collect()
        # Python's cache of types holds on to some thousands of names.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0]

    gc.freeze()  # so that a collection need not walk all that the other tests have left
    tracemalloc.start()
    try:
        held = [held_after_a_fit() for _ in range(3)]
    finally:
        gc.unfreeze()
        tracemalloc.stop()
    assert np.diff(held).min() < X.nbytes  # a leak shows both times; a table that grows, once


def test_fits_in_joblibs_processes_are_those_here():
    models = list(map(seeded, DEFAULTS + OTHERS))
    with joblib.parallel_config("loky", n_jobs=2, max_nbytes=1000):
        found = joblib.Parallel()(joblib.delayed(type(one).fit)(one, X, Y) for one in models)
    for there, here in zip(found, models, strict=True):
        assert_allclose(outputs(there, X), outputs(here.fit(X, Y), X), atol=1e-6)
