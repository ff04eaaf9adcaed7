"""The spectral graph transducer (Joachims 2003): a ratio cut that the labels constrain.

For each class against the rest, let z = V w, where V holds Laplacian eigenvectors of unit length:

    minimise  Σ_i i² w_i² + c Σ_labeled cost (z - γ)²    subject to  ‖w‖² = n.

The i² stand in for the eigenvalues. The targets γ have mean 0 and mean square 1, as z has, and the
costs give half of the total weight to the class and half to the rest.
"""

import numpy as np
from scipy.optimize import brentq

from sslcore.base.types import Floats, Indices, Matrix
from sslcore.methods.manifold.eigenvectors import laplacian_eigenvectors


def spectral_transducer_scores(
    count: int, c: float, W: Matrix, _: Indices, codes: Indices
) -> Floats:
    """Return each class's z, rescaled so that the rest's target is 0 and its own is 1.

    W has the shape (n_nodes, n_nodes), `codes` (n_nodes,), and the result (n_nodes, n_classes). V
    has `count` columns.
    """
    V = laplacian_eigenvectors(W, count)
    V -= V.mean(axis=0)
    V /= np.linalg.norm(V, axis=0)
    known, given = V[codes >= 0], codes[codes >= 0]
    scores = np.empty((len(V), given.max() + 1))
    for label in range(scores.shape[1]):
        in_class = given == label
        share = in_class.mean()
        high, low = ((1 - share) / share) ** 0.5, -((share / (1 - share)) ** 0.5)
        weighted = known.T * c / (2 * np.where(in_class, share, 1 - share))
        G = np.diag(np.arange(1.0, V.shape[1] + 1) ** 2) + weighted @ known
        w = least_on_sphere(G, weighted @ np.where(in_class, high, low), len(V) ** 0.5)
        scores[:, label] = (V @ w - low) / (high - low)
    return scores


def least_on_sphere(G: Floats, b: Floats, radius: float) -> Floats:
    """Return the w, (m,), that minimises wᵀGw - 2 b·w subject to ‖w‖ = radius.

    G has the shape (m, m), and b (m,). The solution is (G - λ)⁻¹ b, for a λ below all of G's
    eigenvalues.
    """
    values, vectors = np.linalg.eigh(G)
    gaps, b_rotated = values - values[0], vectors.T @ b / radius
    # If b had no component along the first eigenvector, the radius might be out of reach.
    least = 1e-12 * (np.linalg.norm(b_rotated) or 1)
    b_rotated[0] = np.copysign(max(abs(b_rotated[0]), least), b_rotated[0])
    bounds = np.log([abs(b_rotated[0]) / 2, 2 * np.linalg.norm(b_rotated)])
    log_shift = brentq(lambda t: np.log(np.linalg.norm(b_rotated / (gaps + np.exp(t)))), *bounds)
    return radius * vectors @ (b_rotated / (gaps + np.exp(log_shift)))
