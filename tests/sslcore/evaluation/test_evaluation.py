import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from sslcore.ensemble.blend import Blend
from sslcore.evaluation.calibration import Calibration, by_class, span_of
from sslcore.evaluation.folds import importance, stratified_order
from sslcore.evaluation.paired import Comparison
from sslcore.evaluation.shares import LabelShiftTest, estimate_shares
from sslcore.evaluation.suggestion import QueryStrategy


def drawn_from(logits, rng):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("k", [2, 7])
def test_many_labels_recover_the_logits_that_drew_them(k):
    rng, prior = np.random.default_rng(0), softmax(np.arange(k))
    scores = by_class(rng.normal(size=(20_000, k)))
    logits = 1.7 * scores + 0.6 * np.log(prior)
    found = Calibration.of(scores, drawn_from(logits, rng), np.ones(len(scores)), prior, 1)
    assert_allclose(softmax(found(scores), 1), softmax(logits, 1), atol=0.02)


def test_a_calibration_maximises_the_weighted_posterior_and_stays_finite():
    rng, prior = np.random.default_rng(0), np.array([0.6, 0.3, 0.1])
    scores, weights = by_class(rng.normal(size=(12, 3))), rng.random(12)
    answers = scores.argmax(axis=1)
    typical = Calibration.of(scores[:0], answers[:0], weights[:0], prior, 2).factor

    def logs(point):
        return log_softmax(typical * np.exp(point[0]) * scores + point[1] * np.log(prior), 1)

    best = minimize(lambda p: p @ p / 2 - weights @ logs(p)[range(12), answers], [0, 0]).x
    found = Calibration.of(scores, answers, weights, prior, 2)
    assert_allclose(log_softmax(found(scores), 1), logs(best), atol=1e-3)


def test_an_outlier_hardly_moves_the_span():
    scores = by_class(np.random.default_rng(0).normal(size=1000))
    assert span_of(np.vstack([scores, [-1e9, 1e9]])) == pytest.approx(span_of(scores), rel=0.03)


def blend_of(logits, answers):
    truth = np.eye(logits.shape[2])[answers]
    return Blend.of(logits, np.square(softmax(logits, axis=2) - truth).sum(axis=2))


def test_a_rows_blend_has_the_weights_of_a_blend_without_it():
    rng = np.random.default_rng(0)
    logits, answers = rng.normal(size=(3, 9, 4)), rng.integers(4, size=9)
    for i, found in enumerate(blend_of(logits, answers).held_out):
        without = blend_of(np.delete(logits, i, 1), np.delete(answers, i))
        assert_allclose(found, without.weights @ logits[:, i])


def test_the_true_model_takes_the_weight_from_a_bolder_and_a_shyer_one():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(2000, 3))
    blend = blend_of(np.array([3 * logits, logits, logits / 3]), drawn_from(logits, rng))
    assert blend.weights[1] > 0.99


def test_importance_gives_the_priors_shares_and_kishs_size():
    answers = np.repeat([0, 1], 10)
    weights = importance(answers, np.array([0.9, 0.1]))
    assert_allclose(np.bincount(answers, weights) / weights.sum(), [0.9, 0.1])
    assert weights.sum() == pytest.approx(10 / (0.9**2 + 0.1**2))
    assert_allclose(importance(answers, np.array([0.5, 0.5])), 1)
    assert_allclose(importance(answers, np.array([1.0, 0.0])), 0)


def test_a_stratified_order_starts_with_every_class_and_keeps_the_shares():
    codes = np.repeat([0, 1, 2], [60, 30, 2])
    order = stratified_order(codes, np.random.default_rng(0))
    assert_array_equal(np.sort(order), range(92))
    assert set(codes[order[:3]]) == {0, 1, 2}
    assert_allclose(np.bincount(codes[order[:46]]), [30, 15, 1], atol=1)


@pytest.mark.parametrize("n", [30, 300])
def test_the_interval_covers_the_true_gain_as_often_as_it_says(n):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(2000):  # both right, only the baseline wrong, only the other, both wrong
        cells = rng.choice(4, n, p=[0.7, 0.15, 0.05, 0.1])
        gain = Comparison.of(cells >= 2, cells % 2 == 1, np.ones(n), 0.9)
        covered += gain.interval[0] <= 0.1 <= gain.interval[1]
    assert 0.87 < covered / 2000 < 0.94


@pytest.mark.parametrize(
    ("n", "mended", "spoilt", "verdict"),
    [
        (100, 20, 2, "helped"),
        (100, 2, 20, "hurt"),
        (100, 0, 0, "too few labels"),
        (100, 9, 6, "too few labels"),
        (5000, 20, 22, "no difference"),
    ],
)
def test_verdicts(n, mended, spoilt, verdict):
    rows = np.arange(n)
    assert Comparison.of(rows >= n - spoilt, rows < mended, np.ones(n), 0.95).verdict == verdict


def posteriors(n, share, rng):
    """Of two Gaussians at ±1, under equal shares."""
    p = expit(2 * rng.normal(np.where(rng.random(n) < share, 1, -1)))
    return np.column_stack([1 - p, p])


def test_em_finds_the_shares_that_counting_misses():
    pool = posteriors(20_000, 0.1, np.random.default_rng(0))
    assert pool.argmax(axis=1).mean() > 0.2
    assert_allclose(estimate_shares(pool, np.full(2, 0.5), 5000), [0.9, 0.1], atol=0.01)


def test_the_p_value_is_uniform_for_a_random_sample_and_small_for_another():
    rng, even = np.random.default_rng(0), np.full(2, 0.5)

    def chance(share):
        pool = posteriors(100, 0.2, rng)
        return LabelShiftTest.of(
            pool, even, posteriors(60, share, rng), np.array([pool, pool])
        ).chance

    fair, other = (np.array([chance(share) for _ in range(300)]) for share in (0.2, 0.6))
    assert_allclose(np.quantile(fair, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.07)
    assert np.median(other) < 1e-3


def test_picks_are_doubtful_spread_out_and_in_the_priors_shares():
    rng = np.random.default_rng(0)
    groups = np.arange(800) % 8  # the first two are predicted as class 1
    Z = (10 * np.eye(8)[groups] + rng.normal(size=(800, 8))).astype(np.float32)
    margins = rng.random(800)
    probabilities = softmax(np.where(groups < 2, 1, -1)[:, None] * margins[:, None] * [-1, 1], 1)
    picked = QueryStrategy(np.arange(800), Z, probabilities, np.array([0.75, 0.25]), 0).pick(8)
    assert np.sum(groups[picked] < 2) == 2
    assert len(set(groups[picked])) >= 7
    assert margins[picked].max() < 0.15
    assert (np.diff(margins[picked]) > 0).all()
