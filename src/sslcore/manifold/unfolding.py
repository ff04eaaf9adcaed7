"""Maximum variance unfolding, in the span of a few harmonics (Weinberger, Sha, Zhu and Saul 2006).

The points are the rows of Q Y^½. With e the difference of a link's two rows of Q, and d its length:

    minimise  ½ mean_links (eᵀYe - d²)² - pull · tr(Y S)    over Y ⪰ 0,

where S is Q's covariance, so that tr(Y S) is the points' variance. Y is small however many the
rows.
"""

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from sslcore._base.blocks import row_blocks
from sslcore._base.types import Floats, Matrix
from sslcore.manifold.eigenvectors import laplacian_eigenvectors

MAX_EIGENVECTORS = 50  # time goes with the fourth power, and memory too
MAX_LINKS = 100_000  # a sample of so many gives the mean well enough
PULL = 1.0  # the harmonics are rough from link to link, so that with less the sheet stays crumpled
TOL, MAX_STEPS = 1e-7, 5000


def unfold(W: Matrix, lengths: Matrix, count: int) -> Floats:
    """Coordinates in the units of `lengths`, whose links must connect the graph of W."""
    Q, links = laplacian_eigenvectors(W, count).vectors, sp.coo_array(lengths)
    some = np.random.default_rng(0).permutation(links.nnz)[:MAX_LINKS]
    unit = np.sqrt(np.mean(links.data[some] ** 2))
    E = Q[links.row[some]] - Q[links.col[some]]
    # Where the links' differences are white, the problem is well conditioned.
    values, vectors = np.linalg.eigh(E.T @ E / len(E))
    whitener = vectors / np.sqrt(np.maximum(values, 1e-10 * values[-1]))
    Q = (Q - Q.mean(axis=0)) @ whitener
    S = Q.T @ Q
    Y = semidefinite_fit(E @ whitener, (links.data[some] / unit) ** 2, PULL * S / S.trace())
    values, vectors = np.linalg.eigh(Y)
    return Q @ (vectors * (unit * np.sqrt(np.maximum(values, 0))))[:, ::-1]


def semidefinite_fit(E: Floats, squares: Floats, reward: Floats) -> Floats:
    """The Y ⪰ 0 of least  ½ mean (eᵀYe - square)² - tr(Y reward),  by alternating directions."""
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
    cone, dual = np.zeros((2, len(b)))
    for _ in range(MAX_STEPS):
        free = axes @ ((b + rho * (cone - dual)) @ axes / (curvatures + rho))
        Y[upper] = (free + dual) / weights
        values, vectors = np.linalg.eigh(Y, UPLO="U")
        Y = (vectors * np.maximum(values, 0)) @ vectors.T
        last, cone = cone, weights * Y[upper]
        dual += free - cone
        if np.linalg.norm([free - cone, last - cone]) <= TOL * np.linalg.norm(cone):
            break
    return Y
