"""The neighbour graph, and the parameters through which an estimator gets one."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array

from sslcore.base.schema import (
    COUNT,
    FINITE,
    IF_SET,
    array,
    floats,
    indices,
    matrix,
    shares,
    stored,
)
from sslcore.base.types import Floats, Matrix, Progress
from sslcore.geometry.graph.affinity import interpolation, undirected
from sslcore.geometry.graph.knn import KnnGraph
from sslcore.geometry.neighbors.empty_rows import length_beside_empty_rows
from sslcore.geometry.neighbors.index import NeighborIndex
from sslkit._base.unsupervised import BaseUnsupervised
from sslkit._base.validation import (
    check_choice,
    check_count,
    check_graph,
    check_memory,
    check_rows,
    check_sparse,
    seed_from,
)

METRICS = ("euclidean", "cosine")
IS_EXACT = {"auto": None, "exact": True, "approximate": False}
BYTES_PER_LINK = 100  # peak memory per link, in neighbour lists and sparse matrices


@stored()
class NeighborGraph(BaseUnsupervised):
    """The weighted graph of each row's nearest neighbours, to build once and use in many fits.

    A link weighs exp(-4 d² / (r r')), where r and r' are the distances of its ends to their last
    neighbours, and a fifth of that if only one end lists the other. Equal rows count as one
    neighbour. Dense C-ordered X is not copied but referred to: do not change it afterwards.

    Parameters
    ----------
    n_neighbors : int, default=10
        If there are fewer other rows, all of them are neighbours.
    metric : {"euclidean", "cosine"}, default="euclidean"
        Under "cosine", rows at a right angle or more are never neighbours, nor are rows of zeros.
        The same holds under "euclidean" if all the other rows have one length, as texts do.
    algorithm : {"auto", "exact", "approximate"}, default="auto"
        "exact" takes quadratic time; "approximate" near-linear time, and may miss some neighbours.
        "auto" is exact where that is quick, or quicker. Up to 1,000 distinct rows, all are exact.
    random_state : int, RandomState or None, default=None
        For the approximate search.

    Attributes
    ----------
    affinity_ : CSR array of shape (n_rows, n_rows)
        Symmetric, with a zero diagonal. A duplicate of an earlier row is linked only to that row.
    neighbors_, distances_ : arrays of shape (n_rows, n_neighbors)
        The nearest different rows, nearest first; a missing neighbour has the index -1 and an
        infinite distance. The cosine distance is 1 - cos.
    algorithm_ : {"exact", "approximate"}
    recall_ : float
        The share of the true neighbours that were found, measured on 400 rows; 1 if exact. The
        approximate search continues until this is 0.95, or it reaches its limit of effort.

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

    affinity_: Annotated[Matrix, matrix("n n")]
    neighbors_: Annotated[NDArray[np.int32], indices("n links", "n", np.int32, least=-1)]
    distances_: Annotated[Floats, array("n links", np.float64)]
    algorithm_: str
    recall_: Annotated[float, FINITE]
    _k: Annotated[int, COUNT]
    _index: Annotated[NeighborIndex, shares("d n")]
    _radii: Annotated[Floats, floats("n")]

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

    def weights(self, X: Any) -> Matrix:
        """Return new rows' weights on the training rows, to predict with `metric="precomputed"`.

        Each row of this CSR array sums to 1, or to 0 if the row is far from all the data. A
        training row gives all its weight to itself.
        """
        return self._interpolation(check_rows(self, X, reset=False))

    def _learn(self, X: Matrix, progress: Progress) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_choice("metric", self.metric, METRICS)
        check_choice("algorithm", self.algorithm, IS_EXACT)
        n = X.shape[0]
        k, seed = min(int(self.n_neighbors), n), seed_from(self.random_state)
        check_memory("The graph", BYTES_PER_LINK * n * k, "Lower n_neighbors.")
        length = length_beside_empty_rows(X) if self.metric == "euclidean" else None
        graph = KnnGraph.of(
            X, k, self.metric == "cosine" or bool(length), seed, progress, IS_EXACT[self.algorithm]
        )
        self._k, self._index, self._radii = k, graph.index, graph.radii
        self.affinity_, neighbors = graph.affinity, graph.neighbors
        self.neighbors_ = neighbors.indices
        self.distances_ = self._index.metric.distances(neighbors.square_distances)
        if length:
            self.distances_ = length * np.sqrt(2 * self.distances_)
        approximate = self._index.approximate
        self.algorithm_ = "approximate" if approximate else "exact"
        self.recall_ = approximate.recall if approximate else 1.0

    def _check_rows_are(self, X: Matrix) -> None:
        if not self._index.was_built_on(X):
            raise ValueError(
                "graph was fitted on other rows than X, or in another order. Fit it on X; or "
                "if it comes from other features of the same rows, use its affinity_."
            )

    def _interpolation(self, X: Matrix) -> Matrix:
        return interpolation(self._index.query(X, self._k), self._radii, is_exact_at_rows=True)


class GraphParameters(BaseEstimator):
    """The parameters that choose a graph, which a subclass takes in its constructor."""

    n_neighbors: int
    metric: str
    graph: Any
    random_state: Any

    graph_: Annotated[NeighborGraph, shares("d n"), IF_SET]

    def _affinity(self, X: Matrix, progress: Progress) -> Matrix:
        """Return the graph's weights, and set `graph_` unless they were given as a matrix."""
        graph = self.graph
        if graph is None:
            graph = NeighborGraph(self.n_neighbors, metric=self.metric)
        elif (self.n_neighbors, self.metric) != (10, "euclidean"):
            raise ValueError(
                "graph takes the place of n_neighbors and metric. Set them there; in a grid "
                "search, as graph__n_neighbors."
            )
        if isinstance(graph, NeighborGraph):
            self.graph_ = graph._for(self, X, progress)
            return self.graph_.affinity_
        if np.ndim(graph) != 2:
            raise TypeError(f"graph must be None, a NeighborGraph or a matrix, got {graph!r}.")
        check_sparse(graph, "graph")
        W = check_array(graph, accept_sparse="csr", input_name="graph")
        check_graph(W, X.shape[0], "graph")
        return undirected(W)
