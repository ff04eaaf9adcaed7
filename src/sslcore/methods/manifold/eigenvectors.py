"""Laplacian eigenvectors of a connected graph: (D - W) v = λ D v, for the smallest λ > 0.

Lanczos' method needs more steps as the eigenvalues crowd together, which they do as the graph
grows. So a large graph is coarsened level by level, and each level's eigenvectors are the start for
the next finer level (Urschel, Xu, Hu and Zikatanov 2015). The error of such a start is of high
frequency, and a few rounds of a Chebyshev filter remove it, in time linear in the links.
"""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

from sslcore.base.threads import serial_blas
from sslcore.base.types import Floats, Matrix
from sslcore.geometry.graph.laplacian import Laplacian
from sslcore.geometry.neighbors.coarsening import Level, coarsenings, inverse_permutation

DIRECT_NODES = 1000
DEGREE, MAX_ROUNDS = 12, 8
CHEBYSHEV_ROOTS = np.cos(np.pi * (np.arange(DEGREE) + 0.5) / DEGREE)
SETTLED = 0.03  # the share by which an eigenvalue may still fall in the last round


def laplacian_eigenvectors(W: Matrix, count: int) -> Floats:
    """Return at most `count` columns v with vᵀDv = 1, the smoothest first, but not the constant."""
    wanted = min(count + 1, W.shape[0])
    with serial_blas():
        return _coarse_to_fine(W, W.sum(axis=1), coarsenings(W), wanted)[:, 1:wanted]


def _coarse_to_fine(
    W: Matrix, masses: Floats, coarser: Iterator[tuple[Level, Matrix]], wanted: int
) -> Floats:
    """Solve L v = λ M v, for the Laplacian L of W and M = diag(masses), (n_nodes,).

    Return the vectors, (n_nodes, width), where width includes some spare ones.
    `coarser` yields the remaining levels of the graph.
    """
    n, roots = len(masses), np.sqrt(masses)[:, None]
    # Spare vectors keep the filter's cut-off away from the wanted eigenvalues.
    width = wanted + max(wanted // 4, 6)
    if n <= max(DIRECT_NODES, 4 * width):
        A = (np.diag(W.sum(axis=1)) - W.toarray()) / roots / roots.T
        return scipy.linalg.eigh(A, subset_by_index=[0, min(width, n) - 1])[1] / roots

    system, (level, merged) = Laplacian(W, np.zeros(n)), next(coarser)
    if len(level.cuts) >= width:
        coarse = _coarse_to_fine(merged, level.totals(masses), coarser, wanted)
        V = coarse[level.groups[system.order]]
    else:  # Hubs have merged the graph into too few groups, so start at random.
        V = np.random.default_rng(0).standard_normal((n, width)) / roots[system.order]
    V = _subspace_iteration(system, masses[system.order], V, wanted)
    return V[inverse_permutation(system.order)]


def _subspace_iteration(system: Laplacian, masses: Floats, V: Floats, wanted: int) -> Floats:
    """Refine the vectors V, (n_nodes, width), and return them.

    The filter is Π (1 - M⁻¹L / θ), where the θ are Chebyshev roots spread over the unwanted
    eigenvalues. Twice the largest diagonal entry of M⁻¹L bounds those from above.
    """
    values, V = _rayleigh_ritz(system, masses, V)
    top = 2 * (system.degrees / masses).max()
    for _ in range(MAX_ROUNDS):
        edge = np.clip(values[-1], top / DEGREE**2, 0.9 * top)
        zeros = (top + edge) / 2 + (top - edge) / 2 * CHEBYSHEV_ROOTS
        V = system.diffuse(V, 1 / masses, 1 / zeros)
        before, (values, V) = values, _rayleigh_ritz(system, masses, V)
        if (before - values <= SETTLED * values + 1e-12)[:wanted].all():
            break
    return V


def _rayleigh_ritz(system: Laplacian, masses: Floats, V: Floats) -> tuple[Floats, Floats]:
    """Return the best eigenvalues, (width,), and vectors in the span of V, (n_nodes, width)."""
    MV = masses[:, None] * V
    gram = MV.T @ V
    energies = gram - MV.T @ system.diffuse(V.copy(), 1 / masses, np.ones(1))  # VᵀLV
    values, mix = scipy.linalg.eigh(energies, gram + 1e-13 * np.diag(gram.diagonal()))
    return values, V @ mix
