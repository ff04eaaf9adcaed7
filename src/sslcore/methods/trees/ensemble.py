"""Fitted trees as plain arrays, and their predictions."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore.base.blocks import row_blocks
from sslcore.base.caching import cached_property
from sslcore.base.schema import Sizes, array, floats, indices, require, stored
from sslcore.base.types import Floats, Indices, Matrix
from sslcore.methods.predictors import Predictor
from sslcore.methods.trees._traversal import Traversal


def _check_traversal(trees: "TreeEnsemble", sizes: Sizes) -> None:
    """Check that every walk of the compiled loop ends in a leaf, and that the leaves are CSR."""
    children, starts, outputs = trees.children, trees.leaf_starts, trees.leaf_outputs
    splits = np.flatnonzero(children >= 0)
    left = children[splits]
    require(((left > splits) & (left < sizes["nodes"] - 1)).all(), "children must follow parents")
    require((~children[children < 0] < len(starts) - 1).all(), "leaves must exist")
    spans_values = starts[0] == 0 and starts[-1] == sizes["values"]
    require(spans_values and (starts[1:] >= starts[:-1]).all(), "leaves must tile the values")
    falls = np.flatnonzero(outputs[1:] <= outputs[:-1]) + 1
    require(np.isin(falls, starts).all(), "leaf_outputs must rise within a leaf")


@stored(rule=_check_traversal)
@dataclass(frozen=True)
class TreeEnsemble(Predictor):
    """A sum of binary trees with vector leaves.

    A row at node i goes to `children[i]` if its value in column `features[i]` is at most
    `thresholds[i]`, and else to the node after that one. Children come after their parent. A
    negative `children[i]` makes the node leaf number `~children[i]`. The leaves are the rows of a
    CSR matrix, so a pure leaf holds one value however many classes there are.
    """

    roots: Annotated[NDArray[np.int32], indices("trees", "nodes", np.int32)]
    features: Annotated[NDArray[np.int32], indices("nodes", "d", np.int32)]
    thresholds: Annotated[Floats, floats("nodes")]
    children: Annotated[NDArray[np.int32], array("nodes", np.int32)]
    leaf_starts: Annotated[NDArray[np.int64], array("*+", np.int64)]
    leaf_outputs: Annotated[NDArray[np.int32], indices("values", "m", np.int32)]
    leaf_values: Annotated[Floats, floats("values")]
    intercept: Annotated[Floats, floats("m+")]

    def __call__(self, X: Matrix) -> Floats:
        """Return the intercept plus each row's leaves, of shape (n_rows, n_outputs)."""
        n_rows, n_trees = X.shape[0], len(self.roots)
        used, traversal = self._packed
        if len(used) and used[-1] >= X.shape[1]:
            raise ValueError(f"The trees read {used[-1] + 1} columns, but X has {X.shape[1]}.")
        sums = np.tile(self.intercept, (n_rows, 1))
        # Blocks bound both the dense copy of sparse rows and the time until Ctrl-C is seen.
        n_adds = n_trees * len(self.leaf_values) / max(len(self.leaf_starts) - 1, 1)
        for rows in row_blocks(n_rows, len(used) + (traversal.total_depth + n_adds) / 8):
            if sp.issparse(X):
                block, columns = X[rows][:, used].toarray(), np.arange(len(used))
            else:
                block, columns = X[rows], used
            traversal.add_leaves(block, columns, sums[rows])
        return sums

    @cached_property
    def _packed(self) -> tuple[Indices, Traversal]:
        """The columns that the trees read, and their nodes as the compiled loop wants them."""
        is_used = np.bincount(self.features[self.children >= 0]) > 0
        return np.flatnonzero(is_used), Traversal(self, np.cumsum(is_used, dtype=np.int32) - 1)
