"""Laplacian eigenvectors and the classifiers built on them, against dense algebra."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_swiss_roll
from sklearn.neighbors import kneighbors_graph

from sslcore.methods.manifold.eigenvectors import laplacian_eigenvectors
from sslcore.methods.manifold.transducer import least_on_sphere, spectral_transducer_scores
from sslcore.methods.manifold.unfolding import semidefinite_fit, unfold
from sslkit import ManifoldNeighbors, NeighborGraph, SpectralGraphTransducer
from tests.problems import chain, touching
from tests.reference import graph as reference


def dense_eigenvectors(W, count):
    return scipy.linalg.eigh(reference.laplacian(W), np.diag(W.sum(axis=1)))[1][:, 1 : count + 1]


def star_of_chains():
    """Every node's heaviest link leads to the hub, so one merge would leave a single group."""
    W = chain(1500)[2].tolil()
    W[0, 1:] = W[1:, 0] = 2
    return sp.csr_array(W)


@pytest.mark.parametrize(
    "graph",
    [
        lambda: chain(20_000)[2],
        lambda: NeighborGraph().fit(make_swiss_roll(8000, random_state=0)[0]).affinity_,
        lambda: NeighborGraph().fit(touching(4, 3000)[0]).affinity_,
        star_of_chains,
    ],
)
def test_a_large_graphs_eigenvectors_come_near_those_of_lanczos(graph):
    W = graph()
    D = sp.diags_array(W.sum(axis=1))
    exact = np.sort(eigsh(sp.csc_array(D - W), 13, sp.csc_array(D), sigma=-1e-9)[0])[1:]
    V = laplacian_eigenvectors(W, 12)
    values = np.diag(V.T @ (D - W) @ V)
    assert_allclose(V.T @ D @ V, np.eye(12), atol=1e-6)
    assert_allclose(V.T @ (D - W) @ V, np.diag(values), atol=1e-7)
    assert_allclose(values, exact, rtol=0.15)


def test_the_transducer_equals_the_closed_form_of_joachims():
    X, y, _ = touching(2, n=200, per_class=5)
    y[np.flatnonzero(y == 0)[:2]] = -1
    W = reference.affinity(X, 8)
    V = dense_eigenvectors(W, 20)
    V = (V - V.mean(axis=0)) / (V.std(axis=0) * 200**0.5)
    gamma = np.select([y == 1, y == 0], [(3 / 5) ** 0.5, -((5 / 3) ** 0.5)])
    costs = np.select([y == 1, y == 0], [8 / 10, 8 / 6])
    G, b = np.diag(np.arange(1, 21) ** 2) + 3200 * (V.T * costs) @ V, 3200 * V.T @ (costs * gamma)
    roots = np.linalg.eigvals(np.block([[G, -np.eye(20)], [-np.outer(b, b) / 200, G]]))
    z = V @ np.linalg.solve(G - roots[np.abs(roots.imag) < 1e-9].real.min() * np.eye(20), b)
    scores = spectral_transducer_scores(20, 3200, sp.csr_array(W), None, y)
    assert_allclose(scores[:, 1], (z - gamma.min()) / np.ptp(gamma), atol=1e-6)
    model = SpectralGraphTransducer(20, metric="precomputed").fit(W, y)
    assert_array_equal(model.transduction_[y < 0], (z > (gamma.min() + gamma.max()) / 2)[y < 0])


def test_the_sphere_is_reached_without_a_pull_along_the_softest_direction():
    w = least_on_sphere(np.diag([1.0, 3.0]), np.array([0.0, 2.0]), 5)
    assert_allclose(np.abs(w), [24**0.5, 1])


def test_the_eigenmap_gives_each_row_its_nearest_label():
    X, y, _ = touching()
    W = reference.affinity(X, 8)
    V = dense_eigenvectors(W, 6)
    model = ManifoldNeighbors(n_components=6, metric="precomputed").fit(W, y)
    assert_array_equal(model.transduction_, y[y >= 0][cdist(V, V[y >= 0]).argmin(axis=1)])


def test_the_semidefinite_fit_meets_the_conditions_of_an_optimum():
    rng = np.random.default_rng(0)
    E, reward = rng.normal(size=(300, 6)), np.diag([0.3, 0.2, 0, 0, 0, 0])
    squares = np.square(E[:, :2]).sum(axis=1) * rng.random(300) / (1 + E[:, 5] ** 2)
    Y = semidefinite_fit(E, squares, reward)
    gradient = (E.T * (np.einsum("ij,jk,ik->i", E, Y, E) - squares)) @ E / 300 - reward
    assert np.linalg.eigvalsh(Y)[0] == pytest.approx(0, abs=1e-9)
    assert np.linalg.eigvalsh(gradient)[0] > -1e-5
    assert_allclose(gradient @ Y, 0, atol=1e-5)


def test_a_swiss_roll_unfolds_to_its_true_shape():
    X, t = make_swiss_roll(3000, random_state=0)
    flat = np.column_stack([(t * np.hypot(t, 1) + np.arcsinh(t)) / 2, X[:, 1]])
    Z = unfold(NeighborGraph().fit(X).affinity_, kneighbors_graph(X, 10, mode="distance"), 20)
    found, true = pdist(Z[:300]), pdist(flat[:300])
    assert np.corrcoef(found, true)[0, 1] > 0.98


@pytest.mark.parametrize(
    "model", [SpectralGraphTransducer(), ManifoldNeighbors("unfolding", n_components=7)]
)
def test_each_part_of_a_graph_is_solved_alone_among_its_own_classes(model):
    X, y, _ = touching(2, n=120)
    alone = model.fit(X, y).transduction_
    rows = np.vstack([X, X + 100, X + 200, X + 300])
    labels = np.concatenate([y, np.where(y < 0, -1, y + 2), np.where(y < 0, -1, 4), 0 * y - 1])
    with pytest.warns(UserWarning, match="No label reaches 120"):
        found = model.set_params(class_prior=None).fit(rows, labels).transduction_
    assert_array_equal(found[:360], np.concatenate([alone, alone + 2, np.full(120, 4)]))


def test_limits_are_stated():
    _, y, W = chain(10)
    with pytest.raises(ValueError, match="links' lengths"):
        ManifoldNeighbors("unfolding", metric="precomputed").fit(W, y)
    with pytest.raises(ValueError, match=r"n_components must be a number in \[1, 50\]"):
        ManifoldNeighbors("unfolding", n_components=51).fit(W, y)
