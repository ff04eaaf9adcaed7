"""The methods that are fitted on a fold's bags. Each ends in one score that rises for positives."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import scipy.sparse as sp

from sslcore.algebra.kernels.functions import Rbf
from sslcore.algebra.kernels.ridge import kernel_ridge
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Indices, Matrix
from sslcore.methods.logistic.multinomial import softmax_regression
from sslcore.methods.predictors import Predictor
from sslcore.methods.predictors.composed import Composed, Sum
from sslcore.methods.predictors.kernel import KernelExpansion
from sslcore.methods.predictors.linear import Linear
from sslcore.methods.predictors.scaling import ColumnScaling
from sslcore.methods.trees.forest import grow_forest
from sslcore.pipeline.candidate import Candidate, FitRequest
from sslcore.pipeline.candidates.trees import MAX_COLUMNS, scaling_to
from sslcore.pipeline.positive.bags import Bag, BagFold
from sslcore.pipeline.prepared import PreparedFeatures

TREES_PER_BAG = 10
WIDTH = 0.5  # Gamma times the rows' total variance.
C = 10.0  # The rows have a total variance of 1.


def fit_members(
    data: PreparedFeatures, fold: BagFold, others: Sequence[Candidate[Labels]], seed: int
) -> dict[str, Predictor]:
    """Fit the built-in methods that suit the data, and the `others`.

    Each predictor reads X, and sums over the fold's bags.
    """
    X, bags = data.X[fold.rows], fold.local_bags
    members: dict[str, Predictor] = {}
    members["kernel ridge"] = _kernel_ridge(X, bags, WIDTH / (data.moments.spread or 1.0))
    if not data.is_embedding:
        columns = _tree_columns(X, bags)
        choice = ColumnScaling(columns, np.ones(len(columns)))
        trees, importances = _extra_trees(choice(X), bags, seed)
        members["extra trees"] = Composed(choice, trees)
    if data.is_table:
        scaling = scaling_to(importances**1.5, columns, data)
        weighted = _kernel_ridge(scaling(X), bags, WIDTH)
        members["kernel ridge, weighted columns"] = Composed(scaling, weighted)
        logistic = _whitened_logistic(data.Z[fold.rows], bags, data.whitening)
        members["logistic regression, whitened"] = Composed(data.pca, logistic)
    for candidate in others:
        name = candidate.name
        if name in members:
            members[f"{name} (built in)"] = members.pop(name)
        members[name] = Sum([_on_bag(candidate, data, bag) for bag in fold.bags])
    return members


def _on_bag(candidate: Candidate[Labels], data: PreparedFeatures, bag: Bag) -> Predictor:
    """Fit a classifier on one bag, and take the lead of its second class as the score."""
    order = np.argsort(bag.rows)
    codes, weights = bag.codes[order], bag.weights[order]
    labels = Labels(np.arange(2), codes, np.full(2, 0.5), False, weights=weights)
    fit = candidate.fit(FitRequest(data.of_rows(bag.rows[order]), labels))
    return partial(_lead, fit.predictor)


def _lead(predictor: Predictor, X: Matrix) -> Floats:
    return np.diff(predictor(X), axis=1)


def _kernel_ridge(X: Matrix, bags: list[Bag], gamma: float) -> KernelExpansion:
    """The sum of the bags' rbf ridge regressions, as one expansion over all the rows of X."""
    kernel, coef, intercept = Rbf(gamma), np.zeros((1, X.shape[0])), np.zeros(1)
    K = kernel.values(X, X)
    for bag in bags:
        dual, offset = kernel_ridge(K[np.ix_(bag.rows, bag.rows)], bag.targets, bag.weights)
        coef[:, bag.rows] += dual
        intercept += offset
    return KernelExpansion(kernel, X, coef, intercept)


def _extra_trees(X: Floats, bags: list[Bag], seed: int) -> tuple[Sum, Floats]:
    """The sum of the bags' forests, and the importances, (n_columns,), of the columns of X."""
    forests = [
        grow_forest(
            X[bag.rows],
            bag.targets,
            bag.weights,
            n_trees=TREES_PER_BAG,
            max_features=max(round(min(X.shape[1], 100) / 2), 1),
            min_leaf=1,
            bootstrap=False,
            random_thresholds=True,
            seed=seed + number,
        )
        for number, bag in enumerate(bags)
    ]
    importances = np.mean([forest.importances for forest in forests], axis=0)
    return Sum([forest.trees for forest in forests]), importances


def _whitened_logistic(Z: Matrix, bags: list[Bag], scales: Floats) -> Linear:
    """The sum of the bags' logits, from principal components Z that `scales` whiten."""
    fits = [softmax_regression(Z[bag.rows] * scales, bag.codes, bag.weights, 2, C) for bag in bags]
    coef = np.sum([np.diff(fit.coef, axis=0) for fit in fits], axis=0)
    return Linear(coef * scales, np.sum([np.diff(fit.intercept) for fit in fits], axis=0))


def _tree_columns(X: Matrix, bags: list[Bag]) -> Indices:
    """All the columns, or of many sparse ones those that the bags' weighted rows use most."""
    if not sp.issparse(X) or X.shape[1] <= MAX_COLUMNS:
        return np.arange(X.shape[1])
    weights = sum(np.bincount(bag.rows, bag.weights, X.shape[0]) for bag in bags)
    used, places = np.unique(np.append(X.indices, 0), return_inverse=True)
    uses = np.bincount(places[:-1], np.repeat(weights, np.diff(X.indptr)), len(used))
    return np.sort(used[np.argsort(-uses, kind="stable")[:MAX_COLUMNS]]).astype(np.intp)
