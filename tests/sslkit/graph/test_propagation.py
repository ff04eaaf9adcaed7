"""GraphPropagation against closed forms, and on graphs that users bring."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning

from sslcore.geometry.graph.propagation import METHODS
from sslkit import GraphPropagation, NeighborGraph
from tests.problems import chain, hide, touching
from tests.reference import graph as reference


@pytest.fixture(params=METHODS)
def model(request):
    return GraphPropagation(request.param, metric="precomputed")


@pytest.fixture(params=[2, 3, 18], ids="{} classes".format)
def problem(request):
    X, y, _ = touching(request.param, n=360)
    return reference.affinity(X, 8), y


def pool_probabilities(W, y, method, **params):
    model = GraphPropagation(method, metric="precomputed", tol=1e-11, **params)
    return model.fit(W, y).label_distributions_[y < 0]


@pytest.mark.parametrize(("alpha", "n_steps"), [(0.99, None), (0.2, None), (0.9, 12)])
def test_spreading(problem, alpha, n_steps):
    W, y = problem
    found = pool_probabilities(W, y, "spreading", alpha=alpha, n_steps=n_steps)
    assert_allclose(found, reference.spreading(W, y, alpha, n_steps)[y < 0], atol=1e-7)


def test_spreadings_iteration_stops_by_itself_at_the_limit(problem):
    W, y = problem
    model = GraphPropagation("spreading", metric="precomputed", alpha=0.9, n_steps=10**9, tol=1e-6)
    expected = reference.spreading(W, y, 0.9)[y < 0]
    assert_allclose(model.fit(W, y).label_distributions_[y < 0], expected, atol=1e-5)
    assert model.n_iter_ < 300


@pytest.mark.parametrize("p", [1, 1.5, 2])
def test_discrete_regularisation(p):
    X, y, _ = touching(2, n=30)
    W = reference.affinity(X, 8)
    found = pool_probabilities(W, y, "discrete", alpha=0.9, gradient_power=p)
    assert_allclose(found, reference.discrete(W, y, 0.9, p)[y < 0], atol=1e-4)


def test_harmonic(problem):
    W, y = problem
    expected = reference.harmonic(W, y, 1)[y < 0]
    assert_allclose(pool_probabilities(W, y, "harmonic"), expected, atol=1e-7)


def test_class_mass_normalisation_follows_an_uneven_prior():
    X, y, truth = touching(2, n=400)
    kept = (truth == 0) | (np.arange(400) < 170)
    W, y = reference.affinity(X[kept], 8), y[kept]
    found = pool_probabilities(W, y, "harmonic", class_prior=[0.7, 0.3])
    assert_allclose(found, reference.harmonic(W, y, [0.7, 0.3])[y < 0], atol=1e-7)


def test_poisson(problem):
    W, y = problem
    y[np.flatnonzero(y == 0)[0]] = -1
    u = reference.poisson(W, y)
    expected = softmax(2 * u / np.median(np.ptp(u, axis=1)), axis=1)[y < 0]
    assert_allclose(pool_probabilities(W, y, "poisson"), expected, atol=1e-7)


def test_mbo_from_either_start(problem):
    W, y = problem
    starts = {"mbo": reference.harmonic(W, y, 1), "poisson_mbo": reference.poisson(W, y)}
    for method, start in starts.items():
        expected = reference.mbo(W, y, start)[y < 0]
        assert_allclose(pool_probabilities(W, y, method), expected, atol=1e-7)


def test_a_chain_too_long_for_a_small_step_to_mean_anything(model):
    n = 3000 if model.method in ("spreading", "discrete") else 20_000
    _, y, W = chain(n)
    labels = model.fit(W, y).transduction_
    assert (np.diff(labels) >= 0).all()
    assert abs(labels.sum() - n / 2) <= n / 200


def test_spreading_says_where_its_labels_have_not_come():
    _, y, W = chain(1000)
    for params, n_reached in [({"n_steps": 100}, 202), ({"alpha": 0.01}, 248)]:
        with pytest.warns(UserWarning, match="No label reaches"):
            model = GraphPropagation("spreading", metric="precomputed", **params).fit(W, y)
        assert abs(np.sum(~model.unreached_) - n_reached) <= 4


def test_the_moons_from_one_label_each(model):
    X, truth = make_moons(3000, noise=0.07, random_state=0)
    assert model.set_params(metric="euclidean").fit(X, hide(truth, 1)).score(X, truth) > 0.999


def test_a_precomputed_graph_gives_what_the_rows_give(model):
    X, y, _ = touching()
    graph, own = NeighborGraph().fit(X), GraphPropagation(model.method).fit(X, y)
    model.fit(graph.affinity_, y)
    assert_allclose(model.label_distributions_, own.label_distributions_, atol=1e-9)
    assert_allclose(model.predict_proba(graph.weights(X + 0.2)), own.predict_proba(X + 0.2))


@pytest.mark.parametrize(
    ("form", "factor"),
    [(np.asarray, 1e-300), (sp.csr_matrix, 1e300), (sp.coo_array, 1e-300), (sp.lil_array, 1)],
)
def test_an_asymmetric_graph_is_averaged_and_loops_and_scale_are_ignored(model, form, factor):
    X, y, _ = touching()
    W = reference.affinity(X, 8)
    expected = model.fit(W, y).label_distributions_
    given = form(factor * (2 * np.triu(W) + np.eye(len(W))))
    assert_allclose(model.fit(given, y).label_distributions_, expected, atol=1e-9)
    assert given.sum() == form(factor * (2 * np.triu(W) + np.eye(len(W)))).sum()


def test_clusters_tied_by_next_to_nothing(model):
    W = sp.lil_array(np.kron(np.eye(4), np.ones((20, 20))))
    W[0, 20], W[20, 40], W[40, 60] = 1e-3, 1e-9, 1e-30
    y = np.full(80, -1)
    y[[1, 21]] = 0, 1
    with pytest.warns(UserWarning, match="No label reaches 20 "):
        model.fit(W, y)
    assert_array_equal(model.transduction_[:60], np.repeat([0, 1, 1], 20))


def test_a_graph_with_no_links(model):
    with pytest.warns(UserWarning, match=r"No label reaches 4|collapsed"):
        model.fit(sp.csr_array((6, 6)), [0, 1, -1, -1, -1, -1])
    assert_allclose(model.label_distributions_[2:], 0.5)


def test_bad_graphs_are_refused(model):
    _, y, W = chain(10)
    with pytest.raises(ValueError, match=r"Negative values.*similarities"):
        model.fit(W - 2 * sp.eye_array(10, k=3), y)
    with pytest.raises(ValueError, match=r"shape \(10, 10\)"):
        model.fit(W[:, :9], y)
    with pytest.raises(ValueError, match="Negative values"):
        model.fit(W, y).predict(-W)
    with pytest.raises(ValueError, match="pass the matrix as X"):
        GraphPropagation(graph=W).fit(W, y)


def test_too_few_iterations_warn(model):
    X, y, _ = touching()
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model.set_params(metric="euclidean", max_iter=4).fit(X, y)


@pytest.mark.parametrize(
    "params",
    [{"method": "laplace"}, {"alpha": 1}, {"n_steps": 0}, {"metric": "l1"}, {"n_neighbors": 0}],
    ids=str,
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        GraphPropagation(**params).fit(*touching()[:2])


def test_a_graph_beside_its_own_parameters_is_refused():
    with pytest.raises(ValueError, match="graph__n_neighbors"):
        GraphPropagation(n_neighbors=5, graph=NeighborGraph()).fit([[0], [1]], [0, 1])
