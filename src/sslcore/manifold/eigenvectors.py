"""The smoothest functions on a connected graph: (D - W) v = λ D v, for the least λ over 0.

Lanczos' steps grow in number as the eigenvalues crowd, which they do with the rows. So a large
graph is merged into ever fewer groups, and the vectors of each level start those of the next finer
one (Urschel, Xu, Hu and Zikatanov 2015). What is wrong with such a start is rough, and a few steps
of a Chebyshev filter remove it: the time is linear in the links.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Matrix
from sslcore.graph.laplacian import Laplacian
from sslcore.neighbors.coarsening import Level, coarsenings, places_in

DIRECT_NODES = 1000
DEGREE, MAX_ROUNDS = 12, 8
ZEROS = np.cos(np.pi * (np.arange(DEGREE) + 0.5) / DEGREE)  # of Chebyshev's polynomial
SETTLED = 0.03  # the share by which an eigenvalue may still fall in the last round


@dataclass(frozen=True)
class Eigenpairs:
    """Rising eigenvalues, and a column for each with vᵀDv = 1."""

    values: Floats
    vectors: Floats


def laplacian_eigenvectors(W: Matrix, count: int) -> Eigenpairs:
    """At most `count` of them; the constant is left out."""
    wanted = min(count + 1, W.shape[0])
    with serial_blas():
        values, V = _least(W, W.sum(axis=1), coarsenings(W), wanted)
    return Eigenpairs(np.maximum(values[1:wanted], 0), V[:, 1:wanted])


def _least(
    W: Matrix, masses: Floats, coarser: Iterator[tuple[Level, Matrix]], wanted: int
) -> tuple[Floats, Floats]:
    """Eigenpairs of W's Laplacian L against the masses M: L v = λ M v."""
    n, roots = len(masses), np.sqrt(masses)[:, None]
    width = wanted + max(wanted // 4, 6)  # the spare ones keep the filter's edge off the wanted
    if n <= max(DIRECT_NODES, 4 * width):
        A = (np.diag(W.sum(axis=1)) - W.toarray()) / roots / roots.T
        values, U = scipy.linalg.eigh(A, subset_by_index=[0, min(width, n) - 1])
        return values, U / roots

    system, (level, merged) = Laplacian(W, np.zeros(n)), next(coarser)
    if len(level.cuts) >= width:
        V = _least(merged, level.totals(masses), coarser, wanted)[1][level.groups[system.order]]
    else:  # hubs merge it into too few groups
        V = np.random.default_rng(0).standard_normal((n, width)) / roots[system.order]
    values, V = _refined(system, masses[system.order], V, wanted)
    return values, V[places_in(system.order)]


def _refined(system: Laplacian, masses: Floats, V: Floats, wanted: int) -> tuple[Floats, Floats]:
    """Subspace iteration. Twice the diagonal of M⁻¹L bounds its eigenvalues.

    The filter is Π (1 - M⁻¹L / θ), where the θ are ZEROS spread over the unwanted eigenvalues.
    """
    values, V = _ritz(system, masses, V)
    top = 2 * (system.degrees / masses).max()
    for _ in range(MAX_ROUNDS):
        edge = np.clip(values[-1], top / DEGREE**2, 0.9 * top)
        zeros = (top + edge) / 2 + (top - edge) / 2 * ZEROS
        V = system.diffuse(V, 1 / masses, 1 / zeros)
        before, (values, V) = values, _ritz(system, masses, V)
        if (before - values <= SETTLED * values + 1e-12)[:wanted].all():
            break
    return values, V


def _ritz(system: Laplacian, masses: Floats, V: Floats) -> tuple[Floats, Floats]:
    """The best eigenpairs within the span of V."""
    MV = masses[:, None] * V
    gram = MV.T @ V
    energies = gram - MV.T @ system.diffuse(V.copy(), 1 / masses, np.ones(1))  # VᵀLV
    values, mix = scipy.linalg.eigh(energies, gram + 1e-13 * np.diag(gram.diagonal()))
    return values, V @ mix
