"""The ρ-path distance (Chapelle and Zien 2005), and an embedding that preserves it.

A link of length d costs exp(ρd) - 1, and the distance is log(1 + the cheapest path's cost) / ρ. It
is d itself as ρ → 0, and the widest gap that a path must cross as ρ → ∞. Here paths start at a
landmark, jump to any row, and go on from neighbour to neighbour.

In many dimensions a central row, such as an empty document, is every row's neighbour, and all paths
would pass through it. So the links out of a hub cost more, in proportion to the rows that list it.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import scipy.sparse as sp

from sslcore.algebra.kernels.functions import square_distances
from sslcore.base.blocks import row_blocks
from sslcore.base.schema import COUNT, POSITIVE, floats, shares, stored
from sslcore.base.types import Floats, Indices, Matrix, Progress, no_progress, within
from sslcore.geometry.clustering.kmeans import kmeans_landmarks
from sslcore.geometry.neighbors.coarsening import inverse_permutation, levels_of, orders_of
from sslcore.geometry.neighbors.index import NeighborIndex
from sslcore.geometry.neighbors.lists import Neighbors
from sslcore.geometry.neighbors.points import Points
from sslcore.methods.embedding._paths import shorten
from sslcore.methods.embedding.kernel_pca import principal_axes

MAX_EXPONENT = 600.0  # the cap on ρd, so that sums of exp(ρd) stay within float64
MAX_AXES = 200
HUB_FACTOR = 3  # a row is a hub if more than HUB_FACTOR * n_neighbors rows list it
CACHED_SHARE = 128  # a block of `row_blocks` is so many times what fits the cache of a CPU core
CORE_QUANTILE = 0.1  # the share of the landmarks that lie within the radius `core`


def default_landmark_count(n_rows: int) -> int:
    """Return as many landmarks as make 12 million paths to the rows, but from 600 to 2,000."""
    return min(max(12_000_000 // n_rows, 600), 2000)


def landmark_rows(X: Matrix, index: NeighborIndex, count: int, seed: int) -> Indices:
    """Return the positions, (n_landmarks,), of the rows nearest to `count` k-means centres.

    X has the shape (n_rows, n_columns). If it has at most `count` distinct rows, all are returned.
    """
    if len(index.points) <= count:
        return np.union1d(index.points.rows, index.original[:1])
    centres, _ = kmeans_landmarks(X, count, is_cosine=index.metric.is_cosine, seed=seed)
    return np.unique(np.maximum(index.query(centres, 1).indices, 0)).astype(np.intp)


def shorten_paths(costs: Floats, sources: Indices, links: Matrix) -> None:
    """Replace the costs of direct steps, (n_rows, n_sources), by those of the cheapest paths.

    A path starts with a direct step from one of the `sources`, and then follows `links`, a CSR
    matrix of shape (n_rows, n_rows). Rows and sources are taken in an order that keeps neighbours
    together, so that they share the CPU's cache and the search's visits.
    """
    closeness = sp.csr_array((1 / (1 + links.data), links.indices, links.indptr), links.shape)
    order = orders_of(levels_of(closeness))[0].astype(np.intp)
    places, links = inverse_permutation(order), links[order]
    costs[sources, np.arange(len(sources))] = 0
    columns = np.argsort(places[sources], kind="stable")
    _reorder_columns(costs, columns)
    shorten(
        costs, order, sp.csr_array((links.data, places[links.indices], links.indptr), links.shape)
    )
    _reorder_columns(costs, np.argsort(columns))


def _reorder_columns(table: Floats, order: Indices) -> None:
    """Put the table's columns in this order, in place, by blocks that stay in the CPU's cache."""
    for block in row_blocks(len(table), CACHED_SHARE * len(order)):
        table[block] = table[block].take(order, axis=1)


@stored()
@dataclass(frozen=True)
class PathEmbedding:
    """Classical multidimensional scaling of the path distances from some landmarks.

    `costs`, (n_rows, n_landmarks), are the cheapest paths to the training rows. `rate` is ρ per
    unit of the index's distances, and `link_factors`, (n_rows,), multiply the costs of each row's
    links. `axes` has the shape (n_axes, n_landmarks), and the landmarks' `centre` (n_axes,).

    Path distances put an outlier far from all rows, where it would outweigh many. So a row's offset
    from `centre` is divided by its own length, or by the radius `core` if that is greater.
    """

    index: Annotated[NeighborIndex, shares("d n w form")]
    n_neighbors: Annotated[int, COUNT]
    rate: Annotated[float, POSITIVE]
    link_factors: Annotated[Floats, floats("n")]
    landmarks: Annotated[Points, shares("n w form points")]
    costs: Annotated[Floats, floats("n points+")]
    axes: Annotated[Floats, floats("z points")]
    centre: Annotated[Floats, floats("z")]
    core: Annotated[float, POSITIVE] = 0.0

    @classmethod
    def fit(
        cls,
        X: Matrix,
        index: NeighborIndex,
        neighbors: Neighbors,
        sources: Indices,
        rho: float,
        progress: Progress = no_progress,
    ) -> Self:
        """Embed X, (n_rows, n_columns), with the rows `sources`, (n_landmarks,), as landmarks.

        rho applies to distances in units of the median link.
        """
        n, listed = X.shape[0], neighbors.indices >= 0
        squares = neighbors.square_distances[listed]
        link = np.sqrt(np.median(squares[squares > 0]), dtype=float) if squares.any() else 1.0
        landmarks = index.metric.points(X)[sources]
        costs, k = np.empty((n, len(sources))), listed.shape[1]
        n_listings = np.bincount(neighbors.indices[index.points.rows].ravel() + 1, minlength=n + 1)
        link_factors = np.maximum(n_listings[1:] / (HUB_FACTOR * k), 1)
        paths = cls(index, k, rho / link, link_factors, landmarks, costs, np.empty(0), np.empty(0))
        for block in paths._blocks(X):
            progress(block.start / n / 2)
            costs[block] = paths._direct_costs(X[block])
        ends = np.nonzero(listed)[0], neighbors.indices[listed]
        links = sp.csr_array((paths._cost(squares), ends), shape=(n, n))
        shorten_paths(costs, sources, sp.csr_array(links.maximum(links.T) * link_factors[:, None]))
        copies = np.flatnonzero(index.original != np.arange(n))
        costs[copies] = costs[index.original[copies]]
        K = paths._inner_products(costs[sources])
        axes = principal_axes(K, MAX_AXES)
        centre = K.mean(axis=0) @ axes.T
        core = np.quantile(np.linalg.norm(K @ axes.T - centre, axis=1), CORE_QUANTILE)
        return replace(paths, axes=axes, centre=centre, core=float(core) or 1.0)

    def training_coordinates(self) -> Floats:
        """Return the coordinates of the training rows, of shape (n_rows, n_axes)."""
        blocks = row_blocks(len(self.costs), CACHED_SHARE * self.costs.shape[1])
        return np.vstack([self._coordinates(self.costs[block]) for block in blocks])

    def coordinates(self, X: Matrix) -> Floats:
        """Return the coordinates, (n_new, n_axes), of the rows X, (n_new, n_columns)."""
        return np.vstack([self._coordinates(self.costs_to(X[block])) for block in self._blocks(X)])

    def scores(self, X: Matrix, coef: Floats) -> Floats:
        """Return coordinates(X) @ coef.T by blocks; coef has the shape (n_outputs, n_axes)."""
        blocks = row_blocks(X.shape[0], MAX_AXES)
        return np.vstack([self.coordinates(X[block]) @ coef.T for block in blocks])

    def costs_to(self, X: Matrix) -> Floats:
        """Return the cheapest paths' costs, (n_new, n_landmarks), to X, (n_new, n_columns).

        A path to a new row is one direct step, or ends with a link from one of the row's
        neighbours.
        """
        costs, near = self._direct_costs(X), self.index.query(X, self.n_neighbors)
        links = np.where(near.indices < 0, np.inf, self._cost(near.square_distances))
        links *= self.link_factors[near.indices]
        for rows, link in zip(near.indices.T, links.T, strict=True):
            np.minimum(costs, self.costs[rows] + link[:, None], out=costs)
        return costs

    def _blocks(self, X: Matrix) -> list[slice]:
        per_row = self.index.metric.stored_per_row(X)
        return list(row_blocks(X.shape[0], 2 * (per_row + self.costs.shape[1])))

    def _direct_costs(self, X: Matrix) -> Floats:
        """Return the cost, (n_new, n_landmarks), of one step from each landmark to each row."""
        metric, landmarks = self.index.metric, self.landmarks
        rows = metric.points(X).matrix()
        blocks = row_blocks(len(landmarks), landmarks.stored_per_point)
        squares = np.vstack([square_distances(landmarks[b].matrix(), rows) for b in blocks])
        return self._cost(metric.gain * squares).T

    def _cost(self, squares: Matrix) -> Floats:
        """Return exp(ρd) - 1 for an array of squared distances d²."""
        return np.expm1(np.minimum(self.rate * np.sqrt(squares, dtype=np.float64), MAX_EXPONENT))

    def _inner_products(self, costs: Floats) -> Floats:
        """Return -½ the squared path distances, which act as inner products once centred."""
        return np.square(np.log1p(costs)) / (-2 * self.rate**2)

    def _coordinates(self, costs: Floats) -> Floats:
        """Turn path costs, (n_rows, n_landmarks), into coordinates, (n_rows, n_axes)."""
        offsets = self._inner_products(costs) @ self.axes.T - self.centre
        return offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), self.core)


def fit_path_embedding(
    X: Matrix, rho: float, k: int, count: int, *, is_cosine: bool, seed: int, progress: Progress
) -> tuple[PathEmbedding, Indices]:
    """Embed X, (n_rows, n_columns), by paths over k neighbours from at most `count` landmarks.

    Also return the landmarks' positions in X, of shape (n_landmarks,).
    """
    index = NeighborIndex.of(X, is_cosine=is_cosine)
    index, neighbors = index.link(k, None, seed, within(progress, 0, 0.4))
    sources = landmark_rows(X, index, count, seed)
    return PathEmbedding.fit(X, index, neighbors, sources, rho, within(progress, 0.4, 1)), sources
