"""Discrete regularisation (Zhou and Schölkopf 2005), with all classes at once.

In x = D^(-1/2) F, a node's gradient has the square length g = Σ_u w ‖x_u - x‖². Minimise

    (s / p) Σ_nodes (1 + g / s)^(p / 2)  +  μ ‖F - Y‖².

At p = 2 that is spreading. s is the mean g there: so the power is smooth at 0, and μ means about
the same at any p. For p ≤ 2 it lies under its tangent in g, so each round lowers the objective by
solving spreading's system with the links reweighted by the power's slope.
"""

import numpy as np
import scipy.sparse as sp

from sslcore._base.types import Floats, Matrix, Progress
from sslcore.graph.laplacian import Laplacian, LinearSolution
from sslcore.neighbors.coarsening import origins_of, places_in

SETTLED = 30  # times tol: the most that the last round may change a weight by, relatively
MAX_ROUNDS = 200


def regularise(
    W: Matrix, sources: Floats, mu: float, p: float, tol: float, max_iter: int, progress: Progress
) -> LinearSolution:
    """x, from sources = D^½ Y."""
    degrees, origins = W.sum(axis=1), origins_of(W)

    def solve(weights: Floats, guess: Floats | None = None) -> LinearSolution:
        system = Laplacian(sp.csr_array((weights, W.indices, W.indptr), W.shape), mu * degrees)
        b = mu * sources[system.order]
        start = None if guess is None else guess[system.order]
        solved = system.solve_in_every_row(b, tol, max_iter, start)
        return LinearSolution(solved.x[places_in(system.order)], solved.n_iter, solved.converged)

    def gradients(x: Floats) -> Floats:
        squares = np.einsum("ij,ij->i", x, x)
        return np.maximum(degrees * squares + W @ squares - 2 * np.einsum("ij,ij->i", x, W @ x), 0)

    solved = solve(W.data)
    x, n_iter = solved.x, solved.n_iter
    unit, last = gradients(x).mean() or 1.0, np.ones(len(x))
    for done in range(MAX_ROUNDS):
        progress(done / (done + 5))
        slopes = (1 + gradients(x) / unit) ** (p / 2 - 1)
        if np.abs(np.log(slopes / last)).max() <= SETTLED * tol or not solved.converged:
            return LinearSolution(x, n_iter, solved.converged)
        solved, last = solve(W.data * (slopes[origins] + slopes[W.indices]) / 2, x), slopes
        x, n_iter = solved.x, max(n_iter, solved.n_iter)
    return LinearSolution(x, n_iter, False)
