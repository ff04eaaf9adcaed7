"""Random forests (Breiman 2001) and extremely randomised trees (Geurts and others 2006)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslcore.base.types import Floats, Matrix, Progress, no_progress
from sslcore.methods.trees import training
from sslcore.methods.trees._grower import grow_trees
from sslcore.methods.trees.assembly import assemble
from sslcore.methods.trees.ensemble import TreeEnsemble

LIGHTEST = 1e-100  # The least weight beside a greatest of 1, so that products do not underflow.


@dataclass(frozen=True)
class ForestFit:
    """A forest, with what its growth found out about the columns."""

    trees: TreeEnsemble
    importances: Floats  # (n_columns,) shares of the fall in impurity; zeros if nothing was split


@dataclass(frozen=True)
class ForestProblem:
    """The arrays and settings that the compiled grower reads."""

    columns: Floats  # (n_kept, n_rows)
    order: NDArray[np.int32] | None  # (n_kept, n_rows) rows by value; None for random thresholds
    ranks: NDArray[np.int32] | None  # (n_kept, n_rows) the inverse of order
    codes: NDArray[np.int32] | None  # (n_rows,)
    targets: Floats | None  # (n_rows, n_outputs), if there are no codes
    weights: Floats  # (n_rows,)
    bootstrap: bool
    n_outputs: int
    max_features: int
    min_leaf: int


def grow_forest(
    X: Matrix,
    Y: NDArray[Any],
    weights: Floats,
    *,
    n_trees: int,
    max_features: int,
    min_leaf: int,
    bootstrap: bool,
    random_thresholds: bool,
    seed: int,
    n_classes: int | None = None,
    progress: Progress = no_progress,
) -> ForestFit:
    """Grow a forest whose outputs are class shares, or means of the targets.

    Y is class codes of shape (n_rows,) or targets of shape (n_rows, n_outputs). A node tries
    `max_features` columns that vary in it. A leaf has `min_leaf` rows, whatever their weights.
    """
    if min(n_trees, max_features, min_leaf) < 1:
        raise ValueError("n_trees, max_features and min_leaf must be at least 1.")
    n_rows, n_columns = X.shape
    weights = training.checked_weights(weights, n_rows)
    weights = np.maximum(weights / weights.max(), LIGHTEST)
    codes = targets = order = ranks = None
    if Y.ndim == 1:
        codes, n_outputs = training.checked_codes(Y, n_rows, n_classes)
    else:
        targets = training.checked_matrix(Y, n_rows)
        n_outputs = targets.shape[1]

    kept = training.varying_columns(X)
    columns = training.dense_columns(X, kept)
    if not random_thresholds:
        order = training.sorted_rows(columns)
        ranks = _inverses(order)

    problem = ForestProblem(
        columns, order, ranks, codes, targets, weights, bootstrap, n_outputs, max_features, min_leaf
    )
    seeds = np.random.default_rng(seed).integers(2**64, size=n_trees, dtype=np.uint64)
    tables = grow_trees(problem, seeds, progress)
    summed, importances = assemble(tables, kept, n_columns, np.zeros(n_outputs))
    return ForestFit(replace(summed, leaf_values=summed.leaf_values / n_trees), importances)


def _inverses(order: NDArray[np.int32]) -> NDArray[np.int32]:
    """Return the inverse of each row, which is a permutation."""
    ranks, places = np.empty_like(order), np.arange(order.shape[1], dtype=np.int32)
    for inverse, permutation in zip(ranks, order, strict=True):
        inverse[permutation] = places
    return ranks
