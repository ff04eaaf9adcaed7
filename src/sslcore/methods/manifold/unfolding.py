"""Maximum variance unfolding in a few Laplacian eigenvectors (Weinberger et al. 2006).

With the eigenvectors as the columns of Q, the points are the rows of Q Y^½. Let e be the difference
of a link's two rows of Q, and d the link's length:

    minimise  ½ mean_links (eᵀYe - d²)² - weight · tr(Y S)    over Y ⪰ 0,

where S is Q's covariance, so that tr(Y S) is the points' variance. Y's size does not depend on the
number of rows.
"""

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from sslcore.base.blocks import row_blocks
from sslcore.base.types import Floats, Matrix
from sslcore.methods.manifold.eigenvectors import laplacian_eigenvectors

MAX_EIGENVECTORS = 50  # time and memory grow with at least the fourth power of this
MAX_LINKS = 100_000  # a sample of this size estimates the mean well enough
# The eigenvectors are noisy from link to link, so a smaller weight leaves the manifold folded.
VARIANCE_WEIGHT = 1.0
TOL, MAX_STEPS = 1e-7, 5000


def unfold(W: Matrix, lengths: Matrix, count: int) -> Floats:
    """Return the nodes' coordinates, (n_nodes, at most count), in the units of `lengths`.

    W and `lengths` have the shape (n_nodes, n_nodes), and the links of `lengths` must connect the
    graph.
    """
    Q, links = laplacian_eigenvectors(W, count), sp.coo_array(lengths)
    sample = np.random.default_rng(0).permutation(links.nnz)[:MAX_LINKS]
    unit = np.sqrt(np.mean(links.data[sample] ** 2))
    E = Q[links.row[sample]] - Q[links.col[sample]]
    # Whitening the links' differences makes the problem well conditioned.
    values, vectors = np.linalg.eigh(E.T @ E / len(E))
    whitener = vectors / np.sqrt(np.maximum(values, 1e-10 * values[-1]))
    Q = (Q - Q.mean(axis=0)) @ whitener
    S = Q.T @ Q
    Y = semidefinite_fit(
        E @ whitener, (links.data[sample] / unit) ** 2, VARIANCE_WEIGHT * S / S.trace()
    )
    values, vectors = np.linalg.eigh(Y)
    return Q @ (vectors * (unit * np.sqrt(np.maximum(values, 0))))[:, ::-1]


def semidefinite_fit(E: Floats, squares: Floats, reward: Floats) -> Floats:
    """Return the Y ⪰ 0 that minimises ½ mean (eᵀYe - square)² - tr(Y reward), by ADMM.

    The e are the rows of E, (n_links, m). `squares` has the shape (n_links,), and `reward` and Y
    (m, m).
    """
    m = E.shape[1]
    upper = np.triu_indices(m)
    weights = np.where(upper[0] == upper[1], 1, 2**0.5)  # y = weights Y[upper] has Y's norm
    H, b = np.zeros((len(weights), len(weights))), weights * reward[upper]
    for rows in row_blocks(len(E), 8 * len(weights)):
        A = E[rows][:, upper[0]] * E[rows][:, upper[1]] * weights
        H += A.T @ A / len(E)
        b += squares[rows] @ A / len(E)
    curvatures, axes = scipy.linalg.eigh(H)
    rho, Y = float(np.median(curvatures[curvatures > 1e-9 * curvatures[-1]])), np.zeros((m, m))
    projected, dual = np.zeros((2, len(b)))
    for _ in range(MAX_STEPS):
        free = axes @ ((b + rho * (projected - dual)) @ axes / (curvatures + rho))
        Y[upper] = (free + dual) / weights
        values, vectors = np.linalg.eigh(Y, UPLO="U")
        Y = (vectors * np.maximum(values, 0)) @ vectors.T
        last, projected = projected, weights * Y[upper]
        dual += free - projected
        if np.linalg.norm([free - projected, last - projected]) <= TOL * np.linalg.norm(projected):
            break
    return Y
