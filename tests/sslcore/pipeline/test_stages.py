from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import softmax, xlogy
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel

from sslcore.algebra.kernels.ridge import kernel_ridge
from sslcore.base.supervision.labels import Labels
from sslcore.base.supervision.numbers import NumericTargets
from sslcore.base.types import no_progress
from sslcore.methods.landmark.ridge import LandmarkRidge
from sslcore.methods.logistic.multinomial import softmax_regression
from sslcore.methods.mixture.class_means import (
    PrototypeSettings,
    balanced_softmax,
    fit_prototypes,
    fit_tied_gaussians,
)
from sslcore.pipeline.active.query import _cover
from sslcore.pipeline.blend import N_GROUPS, NU, TAU, Blend
from sslcore.pipeline.candidate import Candidate, CandidateFit
from sslcore.pipeline.classes.trial import ClassTrial
from sslcore.pipeline.prepared import prepare
from sslcore.pipeline.regression.trial import RegressionTrial
from sslcore.pipeline.selection import Selection
from sslcore.pipeline.validation import cross_validate
from tests.problems import hide, touching


def blend_of(logits, answers):
    outputs = softmax(logits, axis=2)
    return Blend(
        outputs, outputs - np.eye(logits.shape[2])[answers], np.linspace(0, 1, len(logits))
    )


@pytest.mark.parametrize("n", [10, 3000])
def test_the_weights_minimise_the_stated_objective(n):
    rng = np.random.default_rng(0)
    answers = rng.integers(3, size=n)
    logits = rng.normal(size=(5, n, 3)) + np.arange(5)[:, None, None] / 2 * np.eye(3)[answers]
    blend = blend_of(logits, answers)
    own_losses = np.square(blend.residuals).sum(axis=(1, 2))

    def objective(w):
        together = np.square(np.tensordot(w, blend.residuals, 1)).sum()
        return (
            (1 - NU) * together + NU * w @ own_losses + TAU * (xlogy(w, w).sum() - w @ blend.starts)
        )

    simplex = {
        "bounds": [(1e-12, 1)] * 5,
        "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1},
    }
    best = minimize(lambda w: objective(w) / n, np.full(5, 0.2), tol=1e-12, **simplex)
    assert objective(blend.weights) / n <= best.fun + 1e-9
    assert_allclose(blend.weights, best.x, atol=1e-3)


def test_a_rows_blend_has_the_weights_of_a_blend_without_its_group():
    rng = np.random.default_rng(0)
    logits, answers = rng.normal(size=(3, 20, 4)), rng.integers(4, size=20)
    for i, found in enumerate(blend_of(logits, answers).held_out):
        others = np.arange(20) % N_GROUPS != i % N_GROUPS
        weights = blend_of(logits[:, others], answers[others]).weights
        assert_allclose(found, weights @ softmax(logits[:, i], axis=1), atol=1e-6)


def test_kernel_ridge_with_one_penalty_is_weighted_ridge_regression():
    rng = np.random.default_rng(0)
    X, Y, weights = rng.normal(size=(30, 4)) + 2, rng.normal(size=(30, 2)), rng.random(30) + 0.1
    coef, intercept = kernel_ridge(X @ X.T, Y, weights, np.array([0.3]))
    scatter = weights @ np.square(X - np.average(X, axis=0, weights=weights)).sum(axis=1)
    peer = Ridge(alpha=0.3 * scatter / 30).fit(X, Y, sample_weight=weights)
    assert_allclose(X @ X.T @ coef.T + intercept, peer.predict(X), atol=1e-9)


@pytest.mark.parametrize(("noise", "best"), [(0.001, 0.01), (30, 300)])
def test_kernel_ridge_takes_the_penalty_that_suits_the_noise(noise, best):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 60))
    K, Y = X @ X.T, X[:, :1] + noise * rng.normal(size=(100, 1))
    p_by_class, alone = (
        kernel_ridge(K, Y, np.ones(100), np.array(p))[0] for p in ([0.01, 300], [best])
    )
    assert_allclose(K @ p_by_class.T, K @ alone.T, atol=0.05 * np.abs(K @ alone.T).max())


@pytest.mark.parametrize("n_copies", [1, 100])
def test_softmax_regression_is_scikit_learns(n_copies):
    X, _, truth = touching(4)
    X = np.tile(X, n_copies) / n_copies**0.5
    weights = np.random.default_rng(0).random(len(X))
    found = softmax_regression(X, truth, weights, 4, 0.5, tol=1e-7)
    peer = LogisticRegression(C=0.5, tol=1e-10, max_iter=5000).fit(X, truth, sample_weight=weights)
    assert_allclose(softmax(found(X), axis=1), peer.predict_proba(X), atol=1e-4)


def test_balancing_reaches_the_prior_by_offsets_alone():
    logits, pool = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) >= 20
    found, offsets = balanced_softmax(logits, pool, np.array([0.7, 0.2, 0.1]), 50)
    assert_allclose(found[pool].mean(axis=0), [0.7, 0.2, 0.1], atol=1e-6)
    assert_allclose(found, softmax(logits + offsets, axis=1))


def two_clouds(width):
    truth = np.arange(2000) % 2
    X = np.random.default_rng(0).normal(size=(2000, width))
    X[:, 0] += 4 * truth
    return X, truth, Labels(np.arange(2), hide(truth, 4), np.full(2, 0.5), False)


def test_tied_gaussians_on_eight_labels_come_near_lda_on_all():
    X, truth, labels = two_clouds(4)
    best = LinearDiscriminantAnalysis().fit(X, truth).score(X, truth)
    assert np.mean(fit_tied_gaussians(X, labels)(X).argmax(axis=1) == truth) > best - 0.03


def test_the_pool_brings_prototypes_near_the_bayes_error():
    X, truth, labels = two_clouds(50)

    def accuracy(n_steps):
        settings = PrototypeSettings(n_steps, 0.1)
        linear, _, scores = fit_prototypes(X, X.mean(axis=0), labels, settings)
        assert_allclose(linear(X), scores, atol=1e-9)
        return np.mean(scores.argmax(axis=1) == truth)

    assert accuracy(1) < 0.92 < 0.965 < accuracy(10)  # Bayes' rule gets 0.977.


def test_the_lazy_cover_is_the_plain_greedy_one():
    rng = np.random.default_rng(0)
    Z, weights, nearest = rng.normal(size=(150, 3)), rng.random(150), 3 * rng.random(150)
    squares = np.square(Z[:, None] - Z).sum(axis=2)
    cover, expected = np.exp(-nearest / 1.5), []
    for _ in range(10):
        expected.append((np.maximum(np.exp(-squares / 1.5) - cover, 0) @ weights).argmax())
        cover = np.maximum(cover, np.exp(-squares[expected[-1]] / 1.5))
    assert_array_equal(_cover(squares, weights, nearest, 10, 1.5), expected)


def test_prospects_are_the_weights_when_no_row_is_left_and_come_true_on_like_rows():
    rng = np.random.default_rng(0)
    answers = rng.integers(3, size=150)
    logits = rng.normal(size=(4, 150, 3)) + np.arange(4)[:, None, None] / 2 * np.eye(3)[answers]
    whole, first = blend_of(logits, answers), blend_of(logits[:, :75], answers[:75])
    assert_allclose(np.exp(whole.prospects(0)), whole.weights, atol=1e-6)
    assert_array_equal(first.prospects(75) > np.log(0.02), [False, False, True, True])
    assert whole.weights[:2].max() < 0.02 < whole.weights[2:].min()


class Oracle(Candidate):
    """It scores the true class by `skill`, through noise, and counts its fits."""

    def __init__(self, skill, uses_unlabeled):
        self.name, self.skill, self.uses_unlabeled = str(skill), skill, uses_unlabeled
        self.n_fits = 0

    def fit(self, request):
        self.n_fits += 1
        noise = np.random.default_rng(int(10 * self.skill)).normal(size=(2000, 2))
        return CandidateFit(None, scores=self.skill * np.eye(2)[np.arange(2000) % 2] + noise)


@pytest.mark.parametrize(
    ("skills", "n_fits"), [([3, 0, 0.1, 0.8], [4, 1, 1, 4]), ([2, 0, 6, 0.1], [4, 1, 4, 1])]
)
def test_a_hopeless_candidate_stops_early_unless_it_is_the_best_of_its_kind(skills, n_fits):
    X, truth, labels = two_clouds(2)
    rng = np.random.default_rng(0)
    task = ClassTrial.of(replace(labels, codes=hide(truth, 240)), rng)
    candidates = [Oracle(skill, place >= 2) for place, skill in enumerate(skills)]
    results, dropped = cross_validate(
        candidates, [], prepare(X, np.arange(len(X)), np.empty(0, int), 0), task, no_progress
    )
    assert [one.n_fits for one in candidates] == n_fits
    assert [len(one.held_out) for one in results + dropped] == [480, 480, 120, 120]


@pytest.mark.parametrize("has_classes", [True, False])
def test_a_candidate_that_left_early_looks_no_better_for_the_hard_rows_it_missed(has_classes):
    """It erred on 3 of its 10 rows, and the blend on none of those but on 20 of the other 30."""
    truth, rng = np.arange(40) % 2, np.random.default_rng(0)
    if has_classes:
        trial = ClassTrial.of(Labels(np.arange(2), truth, np.full(2, 0.5), False), rng)
        right, power = trial.truth, 1
    else:
        trial = RegressionTrial.of(NumericTargets(1.0 * truth[:, None]), rng)
        right, power = trial.answers, 2
    place = np.arange(40)[:, None]
    own, blend = (np.where(is_wrong, 1 - right, right) for is_wrong in (place < 3, place >= 20))
    left = SimpleNamespace(candidate=Oracle(0, False), held_out=own[:10])
    stayed = SimpleNamespace(candidate=Oracle(1, False), held_out=blend)
    selection = SimpleNamespace(trial=trial, results=[stayed], dropped=[left], weights=np.ones(1))
    errors = [one.error**power for one in Selection.summaries(selection, blend).values()]
    assert_allclose(errors, [20 / 40, 20 / 40 + 3 / 10])


def test_landmark_ridge_solves_its_normal_equations():
    X, truth, _ = two_clouds(3)
    ridge, Y = LandmarkRidge.of(X[:400].astype(np.float32), 0, penalty=2), np.eye(2)[truth[:400]]
    points, gamma = ridge.landmarks.points, ridge.landmarks.gamma
    F, K = rbf_kernel(X[:400], points, gamma=gamma), rbf_kernel(points, gamma=gamma)
    F -= F.mean(axis=0)
    coef = np.linalg.solve(F.T @ F + 2 * (K + 1e-4 * np.eye(len(K))), F.T @ Y)
    assert_allclose(ridge.fit(Y)(X[:400]), F @ coef + Y.mean(axis=0), atol=2e-3)
