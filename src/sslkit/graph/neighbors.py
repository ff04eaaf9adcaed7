"""The neighbour graph, and how an estimator comes by one."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from sslcore._base.types import Floats, Matrix, Progress, no_progress
from sslcore.graph.affinity import affinity_of, interpolation, radii_of, undirected
from sslcore.neighbors.index import Index
from sslcore.neighbors.lists import Neighbors
from sslkit.validation import (
    all_or_nothing,
    check_choice,
    check_count,
    check_memory,
    check_rows,
    check_sparse,
    check_weights,
    fitted_on,
    seed_from,
)

METRICS = ("euclidean", "cosine")
IS_EXACT = {"auto": None, "exact": True, "approximate": False}
BYTES_A_LINK = 100  # at the peak, in lists and sparse matrices


class NeighborGraph(BaseEstimator):
    """The weighted graph of each row's nearest neighbours, to build once and use in many fits.

    A link weighs exp(-4 d² / (r r')), where r and r' are the distances of its ends to their last
    neighbours, and a fifth of that if only one end lists the other. Equal rows count as one
    neighbour. Dense C-ordered X is not copied but referred to: do not change it afterwards.

    Parameters
    ----------
    n_neighbors : int, default=10
        With fewer other rows, all of them.
    metric : {"euclidean", "cosine"}, default="euclidean"
        Under "cosine", rows at a right angle or more are never neighbours, nor are rows of zeros.
    algorithm : {"auto", "exact", "approximate"}, default="auto"
        "exact" takes quadratic time; "approximate" near-linear time, and may miss some neighbours.
        "auto" is exact while that takes about a second; every choice is for 1,000 distinct rows.
    random_state : int, RandomState or None, default=None
        For the approximate search.

    Attributes
    ----------
    affinity_ : CSR array of shape (n_rows, n_rows)
        Symmetric, with a zero diagonal. A copy of an earlier row is tied to that row alone.
    neighbors_, distances_ : arrays of shape (n_rows, n_neighbors)
        The nearest different rows, nearest first; -1 at infinity where too few are in sight. The
        cosine distance is 1 - cos.
    algorithm_ : {"exact", "approximate"}
    recall_ : float
        The share of the true neighbours that were found, measured on 400 rows; 1 if exact. The
        approximate search works on until this is 0.95, or its effort is at a limit.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sslkit import GraphPropagation
    >>> X, y = load_digits(return_X_y=True)
    >>> graph = NeighborGraph().fit(X)
    >>> graph.neighbors_[0, :3].tolist()
    [877, 1365, 1541]
    >>> y[50:] = -1
    >>> models = [GraphPropagation(name, graph=graph).fit(X, y) for name in ("mbo", "harmonic")]
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        metric: str = "euclidean",
        algorithm: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.algorithm = algorithm
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Link the rows of X, labeled and unlabeled. y is ignored."""
        with all_or_nothing(self):
            return self._link(check_rows(self, X, reset=True), no_progress)

    def affinity(self, X: Any) -> Matrix:
        """The weights of new rows on the training rows, as `metric="precomputed"` predicts from.

        Each row of this CSR array sums to 1, or to 0 if the row is far from all the data. A
        training row gives all its weight to itself.
        """
        check_is_fitted(self)
        return self._interpolation(check_rows(self, X, reset=False))

    @property
    def neighbors_(self) -> NDArray[np.int32]:
        return self._neighbors.indices

    @property
    def distances_(self) -> Floats:
        return self._index.metric.distances(self._neighbors.square_distances)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _link(self, X: Matrix, progress: Progress) -> Self:
        check_count("n_neighbors", self.n_neighbors)
        check_choice("metric", self.metric, METRICS)
        check_choice("algorithm", self.algorithm, IS_EXACT)
        n, self.n_features_in_ = X.shape
        self._k = min(int(self.n_neighbors), n)
        check_memory("The graph", BYTES_A_LINK * n * self._k, "Lower n_neighbors.")
        self._neighbors: Neighbors
        self._index, self._neighbors = Index.of(X, is_cosine=self.metric == "cosine").link(
            self._k, IS_EXACT[self.algorithm], seed_from(self.random_state), progress
        )
        self._radii = radii_of(self._neighbors)
        self.affinity_ = affinity_of(self._neighbors, self._index.original)
        atlas = self._index.atlas
        self.algorithm_, self.recall_ = ("approximate", atlas.recall) if atlas else ("exact", 1.0)
        return self

    def _interpolation(self, X: Matrix) -> Matrix:
        return interpolation(self._index.query(X, self._k), self._radii, is_exact_at_rows=True)


class GraphParameters(BaseEstimator):
    """A subclass takes these in its constructor."""

    n_neighbors: int
    metric: str
    graph: Any
    random_state: Any

    def _neighbor_graph(self, X: Matrix, progress: Progress) -> NeighborGraph:
        if self.graph is None:
            graph = NeighborGraph(
                self.n_neighbors, metric=self.metric, random_state=self.random_state
            )
            return graph._link(X, progress)
        graph = fitted_on(self.graph, X, self.random_state)
        if graph is self.graph and not graph._index.was_built_on(X):
            raise ValueError(
                "graph was fitted on other rows than X, or in another order. Fit it on X; or if it "
                "comes from other features of the same rows, pass its affinity_."
            )
        return graph

    def _affinity(self, X: Matrix, progress: Progress = no_progress) -> Matrix:
        if self.graph is None or isinstance(self.graph, NeighborGraph):
            return self._neighbor_graph(X, progress).affinity_
        check_sparse(self.graph, "graph")
        W = check_array(self.graph, accept_sparse="csr", input_name="graph")
        check_weights(W, (X.shape[0], X.shape[0]), "graph")
        return undirected(W)
