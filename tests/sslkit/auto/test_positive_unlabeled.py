"""PositiveUnlabeledClassifier. The shared suites leave it out, as its y names no classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import sslkit
from sslkit import PositiveUnlabeledClassifier
from tests.estimators import run_scikit_learns_checks

GAP, SHARE = 3, 0.25
# Their y holds 2 or strings, which name neither a known positive nor an unlabeled row.
EXEMPT = [
    "check_classifier_data_not_an_array",
    "check_classifiers_classes",
    "check_estimators_dtypes",
    "check_fit2d_1feature",
    "check_sample_weights_not_an_array",
    "check_sample_weights_not_overwritten",
    "check_sample_weights_pandas_series",
    "check_sample_weights_shape",
]


def gaussians(n_known=30, n_pool=300, seed=0):
    """X, y and the truth, for normal classes that lie GAP apart in the first column."""
    rows = np.arange(n_known + n_pool)
    truth, X = (
        rows < n_known + SHARE * n_pool,
        np.random.default_rng(seed).normal(size=(len(rows), 3)),
    )
    X[:, 0] += GAP * truth
    return X, rows < n_known, truth


def fitted(X, y, **settings):
    return PositiveUnlabeledClassifier(random_state=0, **settings).fit(X, y)


X, Y, TRUTH = gaussians()


@pytest.fixture(scope="module")
def model():
    return fitted(X, Y)


@pytest.mark.filterwarnings("ignore")  # Its noise earns our warning.
def test_scikit_learns_checks(monkeypatch):
    monkeypatch.setattr("sslcore.pipeline.positive.bags.BAGS_PER_FOLD", 1)  # for quick fits
    passed = run_scikit_learns_checks(PositiveUnlabeledClassifier(), EXEMPT)
    assert "check_classifiers_train" in passed


@pytest.mark.parametrize("class_prior", [None, SHARE])
def test_two_gaussians_give_their_posterior_in_the_pool_and_beyond(class_prior):
    X, y, _ = gaussians(200, 3000)
    model = fitted(X, y, class_prior=class_prior)
    assert model.class_prior_[1] == pytest.approx(SHARE, abs=0.05)
    for rows in (X[~y], gaussians(0, 3000, seed=1)[0]):
        posterior = expit(GAP * rows[:, 0] - GAP**2 / 2 + logit(SHARE))
        found = model.predict_proba(rows)[:, 1]
        assert np.abs(found - posterior).mean() < 0.05
        assert found.mean() == pytest.approx(model.class_prior_[1], abs=0.02)


def test_what_a_fit_leaves(model):
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities[~Y].mean(axis=0), model.class_prior_)
    assert_allclose(model.label_distributions_[~Y], probabilities[~Y], atol=1e-9)
    assert_array_equal(model.label_distributions_[Y], [[0, 1]] * Y.sum())
    assert_array_equal(model.transduction_, model.predict(X) | Y, strict=True)
    assert_allclose(expit(model.decision_function(X)), probabilities[:, 1])
    assert model.score(X, TRUTH) > 0.9


@pytest.mark.parametrize(
    ("y", "dtype"),
    [
        (Y.astype(int), np.int64),
        (np.where(Y, 1, np.resize([-1, 0, np.nan], len(Y))), np.int64),
        ([True if known else None for known in Y], bool),
        (pd.Series(Y, dtype="boolean").where(Y), bool),
    ],
)
def test_every_mark_of_the_pool_gives_the_same_fit(model, y, dtype):
    other = fitted(X, y)
    assert_array_equal(other.classes_, np.array([0, 1], dtype), strict=True)
    assert_array_equal(other.label_distributions_, model.label_distributions_)


@pytest.mark.parametrize("prior", [0.4, [0.6, 0.4], {1: 0.4, 0: 0.6}, {False: 0.6, True: 0.4}])
def test_a_given_share_moves_the_probabilities_but_not_the_ranking(model, prior):
    other = fitted(X, Y, class_prior=prior)
    assert_allclose(other.class_prior_, [0.6, 0.4])
    assert_allclose(other.label_distributions_[~Y].mean(axis=0), [0.6, 0.4])
    assert_array_equal(other.decision_function(X).argsort(), model.decision_function(X).argsort())


def rows_in(form):
    rng = np.random.default_rng(0)
    if form == "frame":
        return pd.DataFrame({"size": X[:, 0], "kind": rng.choice(["a", "b", None], len(X))})
    if form == "gaps":
        return np.where(rng.random(X.shape) < [0.02, 0.3, 0.3], np.nan, X)
    if form == "sparse":
        return sp.hstack([X, sp.random(len(X), 2000, 0.001, random_state=0)], format="csr")
    if form == "embedding":
        return normalize(rng.normal(size=(len(X), 64)) + 0.6 * TRUTH[:, None]).astype(np.float32)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghijklmnop"), (300, 5))]
    topics = words[:30], words[30:60]
    return [" ".join([*rng.choice(words, 6), *rng.choice(topics[int(t)], 4)]) for t in TRUTH]


@pytest.mark.parametrize("form", ["frame", "gaps", "sparse", "embedding", "texts"])
def test_every_form_of_rows_is_ranked_and_stored(form, tmp_path):
    model = fitted(rows := rows_in(form), Y)
    probabilities = model.predict_proba(rows)
    assert roc_auc_score(TRUTH[~Y], probabilities[~Y, 1]) > 0.93
    assert_array_equal(model.transduction_[~Y], model.predict(rows)[~Y])
    sslkit.save(model, tmp_path / "model")
    for copy in (sslkit.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_allclose(copy.predict_proba(rows), probabilities, atol=1e-12)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (2 * Y, r"holds \['2'\].*True or 1"),
        (Y / 2, r"holds \['0.5'\]"),
        (np.where(Y, "1", ""), r"holds \['1'\], of type str"),
        (np.zeros(len(Y)), "no known positive"),
        (np.arange(len(Y)) == 0, "only one known positive"),
        (np.ones(len(Y)), "no unlabeled row"),
        (Y[1:], "an entry for every row"),
    ],
)
def test_a_bad_y_is_refused_and_the_last_fit_stays(model, y, message):
    before = dict(vars(model))
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


@pytest.mark.parametrize(
    "prior", [0, 1, -0.1, np.nan, True, "a", [0.2], [0.5, 0.7], [1, 0], {1: 1}]
)
def test_a_bad_share_is_refused(prior):
    with pytest.raises((ValueError, TypeError), match="class_prior"):
        fitted(X, Y, class_prior=prior)


@pytest.mark.parametrize("rows", [X[:, 1:], np.resize([[0.0], [1.0]], (len(X), 1))])
def test_positives_like_the_pool_get_a_warning(rows):
    with pytest.warns(UserWarning, match="cannot tell the known positives"):
        fitted(rows, Y)


@pytest.mark.filterwarnings("ignore:.*cannot tell the known positives")
@pytest.mark.parametrize(("n_known", "n_pool"), [(2, 1), (2, 100), (100, 2)])
def test_the_smallest_problems_have_probabilities(n_known, n_pool):
    X, y, _ = gaussians(n_known, n_pool)
    model = fitted(X, y)
    assert_allclose(model.predict_proba(X[~y]).mean(axis=0), model.class_prior_, atol=1e-6)


def test_verbose_shows_progress(capsys):
    fitted(X, Y, verbose=True)
    assert "100%" in capsys.readouterr().err


def test_the_refusal_of_one_class_names_it():
    with pytest.raises(ValueError, match="use PositiveUnlabeledClassifier"):
        sslkit.SemiSupervisedClassifier().fit(X, np.where(Y, 1, np.nan))
