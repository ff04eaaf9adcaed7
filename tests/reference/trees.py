"""Trees by their definitions: a walk for each row, and a trial of every split."""

import numpy as np


def leaves_of(trees, X):
    """Return the leaf that each row reaches in each tree, of shape (n_trees, n_rows)."""
    leaves = np.empty((len(trees.roots), len(X)), int)
    for tree, i in np.ndindex(leaves.shape):
        node = trees.roots[tree]
        while trees.children[node] >= 0:
            goes_right = float(X[i, trees.features[node]]) > trees.thresholds[node]
            node = trees.children[node] + goes_right
        leaves[tree, i] = ~trees.children[node]
    return leaves


def leaf_table(trees):
    """Return the leaves' values as a dense array, of shape (n_leaves, n_outputs)."""
    sizes = np.diff(trees.leaf_starts)
    table = np.zeros((len(sizes), len(trees.intercept)))
    table[np.repeat(np.arange(len(sizes)), sizes), trees.leaf_outputs] = trees.leaf_values
    return table


def predict(trees, X):
    """Return the intercept plus each row's leaves, added tree after tree."""
    return sum(leaf_table(trees)[leaves_of(trees, X)], trees.intercept)


def least_cost(X, cost, min_leaf):
    """Return the least cost(left) + cost(right) over all splits, whose sides are masks of rows."""
    sides = [column <= value for column in X.T for value in np.unique(column)]
    allowed = [left for left in sides if min(left.sum(), (~left).sum()) >= min_leaf]
    return min(cost(left) + cost(~left) for left in allowed)
