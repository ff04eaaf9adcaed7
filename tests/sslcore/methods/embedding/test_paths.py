import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

from sslcore.geometry.neighbors.index import NeighborIndex
from sslcore.methods.embedding.kernel_pca import principal_axes
from sslcore.methods.embedding.paths import PathEmbedding
from tests.problems import blobs, touching
from tests.reference.cluster import path_costs


def paths_of(X, sources, k, rho):
    index, neighbors = NeighborIndex.of(X).link(k)
    return PathEmbedding.fit(X, index, neighbors, sources, rho)


WITH_HUBS = np.random.default_rng(0).normal(size=(90, 60))


@pytest.mark.parametrize(
    "X", [touching(n=90)[0], blobs(n=90)[0], WITH_HUBS], ids=["joined", "apart", "hubs"]
)
@pytest.mark.parametrize("rho", [0.01, 5])
def test_costs_equal_floyd_and_warshalls(X, rho):
    sources = np.arange(0, 90, 2)
    costs = paths_of(X, sources, 4, rho).costs
    assert_allclose(np.log1p(costs.T), np.log1p(path_costs(X, 4, rho)[0][sources]), 1e-5, 1e-6)


def test_a_small_rho_gives_the_euclidean_distance():
    X = touching(n=60)[0]
    ratios = np.log1p(paths_of(X, np.arange(60), 5, 1e-6).costs[0, 1:]) / cdist(X[:1], X[1:])
    assert_allclose(ratios, ratios.mean(), rtol=1e-4)


def test_a_large_rho_gives_the_widest_gap():
    X = np.cumsum([0, 1, 1.1, 0.9, 3, 1.05, 0.95, 1])[:, None]
    distances = np.log1p(paths_of(X, np.array([0, 7]), 7, 100).costs[:, 0])
    assert_allclose(distances / distances[1], [0, 1, 1.1, 1.1, 3, 3, 3, 3], atol=0.01)


def test_a_training_row_as_a_new_row_has_its_own_coordinates():
    X = np.repeat(WITH_HUBS, np.arange(90) % 2 + 1, axis=0)
    paths = paths_of(X, np.arange(0, 135, 9), 4, 5)
    assert_allclose(paths.coordinates(X), paths.training_coordinates(), atol=1e-5)


def test_scaling_restores_euclidean_points_from_their_distances_to_landmarks():
    X = touching(n=50)[0]
    products = -cdist(X[:12], X, "sqeuclidean") / 2
    assert_allclose(pdist((principal_axes(products[:, :12], 20) @ products).T), pdist(X))
