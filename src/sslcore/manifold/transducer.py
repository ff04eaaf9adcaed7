"""The spectral graph transducer (Joachims 2003): a ratio cut that the labels constrain.

For each class against the rest, with z = V w in the graph's smoothest functions at unit length:

    minimise  Σ_i i² w_i² + c Σ_labeled cost (z - γ)²    subject to  ‖w‖² = n.

The i² stand in for the eigenvalues. The targets γ have mean 0 and mean square 1, as z has, and the
costs give either side half of the weight.
"""

import numpy as np
from scipy.optimize import brentq

from sslcore._base.types import Floats, Indices, Matrix
from sslcore.manifold.eigenvectors import laplacian_eigenvectors


def transduce(count: int, c: float, W: Matrix, _: Indices, codes: Indices) -> Floats:
    """Each class's z, as a share of the way from the rest's target to its own."""
    V = laplacian_eigenvectors(W, count).vectors
    V -= V.mean(axis=0)
    V /= np.linalg.norm(V, axis=0)
    known, given = V[codes >= 0], codes[codes >= 0]
    scores = np.empty((len(V), given.max() + 1))
    for label in range(scores.shape[1]):
        is_own = given == label
        share = is_own.mean()
        high, low = ((1 - share) / share) ** 0.5, -((share / (1 - share)) ** 0.5)
        weighted = known.T * c / (2 * np.where(is_own, share, 1 - share))
        G = np.diag(np.arange(1.0, V.shape[1] + 1) ** 2) + weighted @ known
        w = least_on_sphere(G, weighted @ np.where(is_own, high, low), len(V) ** 0.5)
        scores[:, label] = (V @ w - low) / (high - low)
    return scores


def least_on_sphere(G: Floats, b: Floats, radius: float) -> Floats:
    """Of wᵀGw - 2 b·w with ‖w‖ = radius: w = (G - λ)⁻¹ b, for a λ below all of G's eigenvalues."""
    values, vectors = np.linalg.eigh(G)
    gaps, pulls = values - values[0], vectors.T @ b / radius
    # With no pull along the first eigenvector, the radius might be out of reach.
    pulls[0] = np.copysign(max(abs(pulls[0]), 1e-12 * (np.linalg.norm(pulls) or 1)), pulls[0])
    bounds = np.log([abs(pulls[0]) / 2, 2 * np.linalg.norm(pulls)])
    shift = np.exp(brentq(lambda t: np.log(np.linalg.norm(pulls / (gaps + np.exp(t)))), *bounds))
    return radius * vectors @ (pulls / (gaps + shift))
