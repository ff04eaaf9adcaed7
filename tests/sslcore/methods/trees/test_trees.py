from dataclasses import astuple, replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from threadpoolctl import threadpool_limits

from sslcore.base.schema import Mismatch, Sizes, part
from sslcore.methods.trees.boosting import boost
from sslcore.methods.trees.ensemble import TreeEnsemble
from sslcore.methods.trees.forest import grow_forest
from tests.reference.trees import leaf_table, least_cost, leaves_of, predict


def check(trees, n_columns):
    part(TreeEnsemble, shares="d")(trees, Sizes({"d": [n_columns]}))


def problem(n=80, d=6, n_classes=3, seed=0):
    """Rows with tied values and zeros, their classes, and two numbers for each."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)).round(1) * (rng.random((n, d)) < 0.8)
    Y = X[:, :2] + X[:, 1:2] ** 2 + 0.3 * rng.normal(size=(n, 2))
    return X, Y[:, 0].argsort().argsort() * n_classes // n, Y


def forest(X, Y, weights=None, **settings):
    usual = {"n_trees": 7, "max_features": 2, "min_leaf": 1, "seed": 0}
    usual |= {"bootstrap": False, "random_thresholds": False}
    return grow_forest(X, Y, np.ones(len(Y)) if weights is None else weights, **usual | settings)


def extra_trees(X, Y, weights=None, **settings):
    return forest(X, Y, weights, random_thresholds=True, **settings)


def boosted(X, Y, weights=None, **settings):
    usual = {"loss": "softmax" if Y.ndim == 1 else "squared", "n_rounds": 7, "max_depth": 3}
    usual |= {"learning_rate": 0.3, "min_leaf": 1, "l2": 1.0, "subsample": 1.0}
    usual |= {"max_features": 4, "seed": 0}
    return boost(X, Y, np.ones(len(Y)) if weights is None else weights, **usual | settings)


each_method = pytest.mark.parametrize("fit", [forest, extra_trees, boosted])


@each_method
@pytest.mark.parametrize("n_classes", [1, 2, 3, 20])
def test_predictions_are_those_of_a_plain_walk(fit, n_classes):
    X, y, _ = problem(n_classes=n_classes)
    trees, Z = fit(X, y).trees, problem(53, seed=1)[0]
    check(trees, 6)
    assert_array_equal(trees(Z), predict(trees, Z))


@each_method
def test_predictions_do_not_depend_on_the_form_of_the_rows_or_on_their_batch(fit, monkeypatch):
    X, y, _ = problem()
    trees, Z = fit(X, y).trees, problem(101, seed=1)[0]
    expected = trees(Z)
    Z.flags.writeable = False
    monkeypatch.setattr("sslcore.base.blocks.BLOCK_VALUES", 200)
    for form in Z.astype(np.float32), np.asfortranarray(Z), sp.csr_array(Z), Z:
        assert_array_equal(trees(form), expected)
    assert_array_equal(trees(Z[::-3]), expected[::-3])
    assert_array_equal(trees(Z[5:6]), expected[5:6])
    assert trees(Z[:0]).shape == (0, 3)
    assert_array_equal(fit(sp.csr_array(X), y).trees(Z), expected)
    with pytest.raises(ValueError, match="columns"):
        trees(Z[:, :1])


@each_method
@pytest.mark.parametrize("factor", [1e-40, 0.3, 1e40])
def test_the_scale_of_the_rows_or_targets_does_not_matter(fit, factor):
    (X, _, Y), Z = problem(), problem(seed=1)[0]
    scaled = fit(factor * X, factor * Y).trees(factor * Z)
    assert_allclose(scaled / factor, fit(X, Y).trees(Z), atol=1e-12)


@each_method
def test_adjacent_and_extreme_values_are_told_apart(fit):
    for pair in [1, np.nextafter(1, 2)], [-1.7e308, 1.7e308], [-5e-324, -0.0]:
        X = np.array(pair)[:, None]
        assert_array_equal(fit(X, np.arange(2)).trees(X).argmax(axis=1), [0, 1])


@each_method
@pytest.mark.parametrize("target", [1, 2], ids=["classes", "numbers"])
def test_weights_are_repeated_rows(fit, target):
    X, Y, Z = problem()[0], problem()[target], problem(seed=1)[0]
    counts = np.random.default_rng(0).integers(1, 4, len(X))
    weighted, repeated = fit(X, Y, 1.0 * counts), fit(X.repeat(counts, 0), Y.repeat(counts, 0))
    assert_allclose(weighted.trees(Z), repeated.trees(Z), atol=1e-12)
    assert_allclose(weighted.importances, repeated.importances)


@pytest.mark.parametrize(
    ("fit", "settings"),
    [(forest, {"bootstrap": True}), (extra_trees, {}), (boosted, {"subsample": 0.9})],
)
def test_results_depend_on_the_seed_and_not_on_threads(fit, settings):
    X, y, _ = problem(10_000, n_classes=12)
    results = []
    for n_threads, seed in (1, 0), (3, 0), (1, 1):
        with threadpool_limits(n_threads):
            result = fit(X, y, seed=seed, **settings)
            results.append([result.trees(X / 2), *astuple(result)[1:], *astuple(result.trees)])
    np.testing.assert_equal(results[0], results[1])
    assert (results[0][0] != results[2][0]).any()


@each_method
def test_constant_rows_give_the_mean(fit):
    Y, weights = problem()[2], np.arange(1.0, 81)
    result = fit(np.ones((80, 3)), Y, weights)
    check(result.trees, 3)
    for Z in np.zeros((1, 3)), sp.csr_array((1, 3)):
        assert_allclose(result.trees(Z)[0], np.average(Y, axis=0, weights=weights))
    assert not result.importances.any()


@each_method
def test_progress_ends_at_one_and_can_stop_the_fit(fit):
    def interrupt(done):
        raise KeyboardInterrupt

    seen = []
    fit(*problem()[:2], progress=seen.append)
    assert seen[-1] == 1
    with pytest.raises(KeyboardInterrupt):
        fit(*problem()[:2], progress=interrupt)


@each_method
def test_bad_input_is_refused(fit):
    X, y, Y = problem()
    for arguments in (X, y - 1), (X[1:], y), (X, y, 0.0 * y), (X, Y * np.nan), (X * np.nan, y):
        with pytest.raises(ValueError, match="must"):
            fit(*arguments)
    for settings in {"n_classes": 2}, {"min_leaf": 0}:
        with pytest.raises(ValueError, match="must"):
            fit(X, y, **settings)


@pytest.mark.parametrize(("n", "min_leaf"), [(80, 1), (80, 30), (5000, 500)])
@pytest.mark.parametrize("has_classes", [True, False])
def test_a_forest_takes_the_best_split(n, min_leaf, has_classes):
    X, y, Y = problem(n, d=3)
    weights = np.random.default_rng(0).uniform(0.1, 3, n)
    trees = forest(X, y if has_classes else Y, weights, max_features=3, min_leaf=min_leaf).trees
    Y = np.eye(3)[y] if has_classes else Y

    def cost(side):
        return (weights[side] @ (Y[side] - np.average(Y[side], 0, weights[side])) ** 2).sum()

    left = X[:, trees.features[0]] <= trees.thresholds[0]
    assert_allclose(cost(left) + cost(~left), least_cost(X, cost, min_leaf))


@pytest.mark.parametrize("fit", [forest, extra_trees])
def test_a_leaf_is_the_mean_of_enough_rows(fit):
    X, y, _ = problem()
    trees = fit(X, y, n_trees=1, min_leaf=5, n_classes=6).trees
    leaves = leaves_of(trees, X)[0]
    for leaf, values in enumerate(leaf_table(trees)):
        assert (leaves == leaf).sum() >= 5
        assert_allclose(values, np.eye(6)[y[leaves == leaf]].mean(axis=0))


@pytest.mark.parametrize("fit", [forest, extra_trees])
def test_constant_columns_do_not_count_and_a_pure_leaf_is_one_value(fit):
    X, y = np.eye(150), np.arange(150)
    trees = fit(X, y, max_features=1).trees
    assert_allclose(trees(X), X)
    assert len(trees.leaf_values) == 7 * 150


@pytest.mark.parametrize("peer", [RandomForestClassifier, ExtraTreesClassifier])
def test_forests_agree_with_scikit_learn(peer):
    (X, y, _), Z = problem(), problem(300, seed=1)[0]
    bags = peer is RandomForestClassifier
    theirs = peer(400, max_features=2, random_state=0).fit(X, y)
    ours = forest(X, y, n_trees=4000, bootstrap=bags, random_thresholds=not bags)
    assert np.abs(ours.trees(Z) - theirs.predict_proba(Z)).mean() < 0.02
    assert_allclose(ours.importances, theirs.feature_importances_, atol=0.02)


@pytest.mark.parametrize("case", [2, 3, 20, "logistic", "squared"])
def test_each_leaf_is_a_newton_step(case):
    X, y, Y = problem(n_classes=case if isinstance(case, int) else 2)
    weights = np.random.default_rng(0).uniform(0.1, 3, len(X))
    loss, targets = "softmax", y
    if isinstance(case, int):
        Y = np.eye(case)[y]
    else:
        loss = case
        targets = Y = Y if case == "squared" else 1.0 * (Y > 0)
    trees = boosted(X, targets, weights, loss=loss, l2=2.0).trees
    link = {"softmax": lambda f: softmax(f, axis=1), "logistic": expit, "squared": np.copy}[loss]
    scores, table = np.tile(trees.intercept, (len(X), 1)), leaf_table(trees)
    assert_allclose(link(scores)[0], np.average(Y, 0, weights))
    for leaves in leaves_of(trees, X):
        p = link(scores)
        curvatures = np.ones_like(p) if loss == "squared" else p * (1 - p)
        for leaf in np.unique(leaves):
            own = weights * (leaves == leaf)
            step = own @ (Y - p) / (own @ curvatures + 2)
            step = step if loss == "squared" else step.clip(-4, 4)
            assert_allclose(table[leaf], 0.3 * step / (2 if case == 2 else 1), atol=1e-12)
        scores += table[leaves]


@pytest.mark.parametrize("min_leaf", [1, 30])
def test_boosting_takes_the_best_split(min_leaf):
    X, _, Y = problem()
    trees = boosted(X, Y, max_features=6, min_leaf=min_leaf, l2=5.0).trees

    def cost(side):
        return -((Y - Y.mean(axis=0))[side].sum(axis=0) ** 2).sum() / (side.sum() + 5)

    left = X[:, trees.features[0]] <= trees.thresholds[0]
    assert_allclose(cost(left) + cost(~left), least_cost(X, cost, min_leaf))


def test_boosting_on_samples_and_quantiles_agrees_with_scikit_learn():
    X, Z = np.random.default_rng(0).normal(size=(2, 3000, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1].clip(-1, 1) * (X[:, 2] > 0)
    theirs = HistGradientBoostingRegressor(max_depth=3, l2_regularization=1).fit(X, y)
    ours = boosted(X, y[:, None], n_rounds=100, learning_rate=0.1, min_leaf=10, subsample=0.5)
    assert np.abs(ours.trees(Z)[:, 0] - theirs.predict(Z)).mean() < 0.06 * y.std()
    assert ours.importances[3] < 0.01


def test_the_sketch_of_many_classes_still_finds_their_columns():
    y = np.arange(320) % 32
    X = np.c_[y[:, None] >> np.arange(5) & 1, problem(320, d=10)[0]]
    trees = boosted(X, y, n_rounds=20, max_depth=5, max_features=15).trees
    assert_array_equal(trees(np.c_[X[:, :5], X[::-1, 5:]]).argmax(axis=1), y)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("roots", 0, -1),
        ("roots", 0, 10**6),
        ("features", 0, 6),
        ("features", 0, -1),
        ("thresholds", 0, np.nan),
        ("children", 0, 0),
        ("children", -1, 1),
        ("children", 0, 2**31 - 1),
        ("children", -1, -(2**31)),
        ("leaf_starts", 0, -1),
        ("leaf_starts", 1, 10**6),
        ("leaf_starts", -1, 10**6),
        ("leaf_outputs", 2, 3),
        ("leaf_outputs", 0, 1),
        ("leaf_values", 0, np.inf),
        ("intercept", 0, np.nan),
    ],
)
def test_corrupt_arrays_are_refused(name, place, value):
    trees = forest(*problem()[:2]).trees
    array = getattr(trees, name)
    wrong = array.copy()
    wrong[place] = value
    short = [] if name == "roots" else [array[:-1]]
    for corrupt in wrong, array[None], array.astype(np.float32), array.tolist(), *short:
        with pytest.raises(Mismatch):
            check(replace(trees, **{name: corrupt}), 6)
