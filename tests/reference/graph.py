"""Neighbours by brute force, and the graph methods as dense closed forms."""

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist


def square_distances(A, B, is_cosine=False):
    """In units of B's variance; or between the rows at unit length."""
    A, B = np.asarray(A, dtype=float), np.asarray(B, dtype=float)
    return 2 * cdist(A, B, "cosine") if is_cosine else cdist(A, B, "sqeuclidean") / B.var(0).sum()


def affinity(X, k):
    D = square_distances(X, X)
    np.fill_diagonal(D, np.inf)
    reach = np.sort(D, axis=1)[:, k - 1]
    lists = reach[:, None] >= D
    weights = np.maximum(np.exp(-4 * D / np.sqrt(np.outer(reach, reach))), 1e-7)
    return weights * np.select([lists & lists.T, lists | lists.T], [1, 0.2])


def one_hot(y):
    return (y[:, None] == np.arange(y.max() + 1)).astype(float)


def votes_to_probabilities(W):
    return W / np.sqrt(np.outer(W.sum(axis=1), W.sum(axis=1)))


def laplacian(W):
    return np.diag(W.sum(axis=1)) - W


def mass_normalised_logits(F, pool, masses, most=np.inf):
    F = F / F.sum(axis=1, keepdims=True)
    masses = masses / np.sum(masses * np.ones(F.shape[1]))
    F = F * np.clip(masses / F[pool].mean(axis=0), 1 / most, most)
    return F / F.sum(axis=1, keepdims=True)


def spreading(W, y, alpha, n_steps=None):
    F = Y = one_hot(y)
    if n_steps is None:
        F = np.linalg.solve(np.eye(len(W)) - alpha * votes_to_probabilities(W), (1 - alpha) * Y)
    for _ in range(n_steps or 0):
        F = alpha * votes_to_probabilities(W) @ F + (1 - alpha) * Y
    return mass_normalised_logits(F, y < 0, 1)


def harmonic(W, y, masses):
    F, pool = one_hot(y), y < 0
    F[pool] = np.linalg.solve(laplacian(W)[pool][:, pool], W[pool] @ F)
    return mass_normalised_logits(F, pool, masses)


def poisson(W, y):
    """The potentials, on a connected graph."""
    Y = one_hot(y)
    sources = (y >= 0)[:, None] * (Y / Y[y >= 0].mean(axis=0) - 1)
    u = np.linalg.solve(laplacian(W) + 1, sources)  # they sum to 0, so the 1 only fixes the mean
    return u - np.average(u, axis=0, weights=W.sum(axis=1))


def mbo(W, y, start):
    """From these scores, for classes that are labeled evenly."""
    pool, walk = y < 0, 0.1 * np.eye(len(W)) + 0.9 * W / W.sum(axis=1, keepdims=True)
    walk[~pool] = np.eye(len(W))[~pool]
    labels = np.where(pool, start.argmax(axis=1), y)
    for _ in range(10):
        F = mass_normalised_logits(np.linalg.matrix_power(walk, 10) @ one_hot(labels), pool, 1, 1.4)
        last, labels = labels, np.where(pool, F.argmax(axis=1), y)
        if (labels == last).all():
            break
    return F


def roughness(W, power):
    L = laplacian(votes_to_probabilities(W))
    return np.linalg.matrix_power(L / L.diagonal().mean(), power)


def lap_rls(K, M, y, C, C_graph):
    """f and the objective, from the stationarity conditions. y is ±1, and 0 in the pool."""
    n, J = len(y), 2 * C * np.diag(y != 0)
    ones = np.ones((n, 1))
    system = np.block([[np.eye(n) + (J + C_graph * M) @ K, J @ ones], [ones.T, np.zeros((1, 1))]])
    *a, b = np.linalg.solve(system, np.append(J @ y, 0))
    f = K @ a + b
    return f, (a @ K @ a + (f - y) @ J @ (f - y) + C_graph * f @ M @ f) / 2


def deformed(K, M, C_graph, train):
    """Of a K over training rows and others, centred on the training rows."""
    M, across = C_graph * M, K[:, train]
    K = K - across @ np.linalg.solve(np.eye(len(M)) + M @ across[train], M @ across.T)
    return K - K[:, train].mean(axis=1)[:, None] - K[train].mean(axis=0) + K[train][:, train].mean()


def discrete(W, y, alpha, p):
    """By a general optimiser, on the objective as it is stated."""
    Y, roots = one_hot(y), np.sqrt(W.sum(axis=1, keepdims=True))

    def gradients(F):
        return np.sum(W * cdist(F / roots, F / roots, "sqeuclidean"), axis=1)

    start = np.linalg.solve(np.eye(len(W)) - alpha * votes_to_probabilities(W), (1 - alpha) * Y)
    s = gradients(start).mean()

    def objective(F):
        F = F.reshape(Y.shape)
        roughness = s / p * np.sum((1 + gradients(F) / s) ** (p / 2))
        return (roughness + (1 / alpha - 1) * np.sum((F - Y) ** 2)) / s

    end = minimize(objective, start.ravel(), jac="3-point", tol=1e-8)
    return mass_normalised_logits(end.x.reshape(Y.shape), y < 0, 1)
