"""Cluster kernels and path distances, from whole matrices in float64."""

import numpy as np
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial.distance import cdist


def transferred(K, transfer, new=None):
    """U φ(Λ) Uᵀ of D^-½ K D^-½ at a unit diagonal; or its rows for new rows' values of K."""
    roots = np.abs(K).sum(axis=1) ** -0.5
    values, vectors = np.linalg.eigh(K * np.outer(roots, roots))
    weights = np.sqrt(transfer(values[::-1]))
    values, vectors = values[::-1][: len(weights)], vectors[:, ::-1][:, : len(weights)]
    rows = vectors if new is None else (new * roots) @ vectors / values
    left, right = (U * weights for U in (rows, vectors))
    return left @ right.T / np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1))


def shared_runs(left, right):
    return np.mean(left[:, None, :] == right[None, :, :], axis=2)


def path_costs(X, k, rho):
    """From each row, by a jump and then links between neighbours; and the rate per unit length."""
    D = cdist(X, X)
    rows, nearest = np.arange(len(X))[:, None], np.argsort(D, axis=1)[:, 1 : k + 1]
    rate = rho / np.sqrt(np.median(D[rows, nearest] ** 2))
    jumps, links = np.expm1(rate * D), np.zeros_like(D)
    links[rows, nearest] = jumps[rows, nearest]
    walks = floyd_warshall(links, directed=False)
    return (jumps[:, :, None] + walks[None]).min(axis=1), rate
