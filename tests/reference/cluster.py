"""Cluster kernels and path distances, from whole matrices in float64."""

import numpy as np
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial.distance import cdist


def transferred(K, transfer, new=None):
    """U φ(Λ) Uᵀ of D^-½ K D^-½ at a unit diagonal; or its rows for new rows' values of K."""
    own = np.maximum(K.diagonal(), 1e-300)
    others = np.abs(K).sum(axis=1) - own
    new = K if new is None else new
    cut = K - np.diag(own - np.minimum(own, 3 * others / np.median(others / own)))
    roots = np.abs(cut).sum(axis=1) ** -0.5
    values, vectors = np.linalg.eigh(cut * np.outer(roots, roots))
    weights = np.sqrt(transfer(values[::-1]))
    values, vectors = values[::-1][: len(weights)], vectors[:, ::-1][:, : len(weights)]
    left, right = ((rows * roots) @ vectors / values * weights for rows in (new, K))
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
    link_factors = np.maximum(np.bincount(nearest.ravel(), minlength=len(X)) / (3 * k), 1)
    walks = floyd_warshall(link_factors[:, None] * np.maximum(links, links.T))
    return (jumps[:, :, None] + walks[None]).min(axis=1), rate
