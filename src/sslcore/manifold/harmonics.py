"""The smoothest functions on a connected graph: (D - W) v = λ D v, for the least λ over 0.

Lanczos' steps grow in number as the eigenvalues crowd, which they do with the rows. So a large
graph is merged into ever fewer groups, and the vectors of each level start those of the next finer
one (Urschel, Xu, Hu and Zikatanov 2015). What is wrong with such a start is rough, and a few steps
of a Chebyshev filter remove it: the time is linear in the links.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from sslcore._base.threads import in_threads
from sslcore._base.types import Floats, Matrix
from sslcore.neighbors.grouping import levels_of

DIRECT_NODES = 1000
DEGREE, MAX_ROUNDS = 12, 8
SETTLED = 0.03  # the share by which an eigenvalue may still fall in the last round
PANEL = 16  # columns


@dataclass(frozen=True)
class Harmonics:
    """Rising eigenvalues, and a column for each with vᵀDv = 1."""

    values: Floats
    vectors: Floats


def harmonics(W: Matrix, count: int) -> Harmonics:
    """At most `count` of them; the constant is left out."""
    wanted = min(count + 1, W.shape[0])
    width = wanted + max(wanted // 4, 6)  # the spare ones keep the filter's edge off the wanted
    masses = W.sum(axis=1)
    levels = [(sp.csr_array(sp.diags_array(masses) - W), masses)]
    merges: list[Matrix] = []
    most = max(DIRECT_NODES, 4 * width)
    for level in levels_of(W) if len(masses) > most else []:
        L, masses = levels[-1]
        if len(masses) <= most or len(level.cuts) < width:
            break
        P = sp.csr_array((np.ones(len(masses)), level.groups, np.arange(len(masses) + 1)))
        levels.append((sp.csr_array(P.T @ L @ P), P.T @ masses))
        merges.append(P)

    L, masses = levels.pop()
    if len(masses) <= most:
        ends = [0, min(width, len(masses)) - 1]
        values, U = scipy.linalg.eigh(_scaled(L, masses).toarray(), subset_by_index=ends)
    else:  # hubs would merge it into too few groups
        U = np.random.default_rng(0).standard_normal((len(masses), width))
        values, U = _refined(_scaled(L, masses), U, wanted)
    V = U / np.sqrt(masses)[:, None]
    while levels:
        L, masses = levels.pop()
        roots = np.sqrt(masses)[:, None]
        values, U = _refined(_scaled(L, masses), roots * (merges.pop() @ V), wanted)
        V = np.divide(U, roots, out=U)
    return Harmonics(np.maximum(values[1:wanted], 0), V[:, 1:wanted])


def _scaled(L: Matrix, masses: Floats) -> Matrix:
    scales = sp.diags_array(masses**-0.5)
    return sp.csr_array(scales @ L @ scales)


def _refined(A: Matrix, U: Floats, wanted: int) -> tuple[Floats, Floats]:
    """Subspace iteration, for the least eigenpairs of A. Twice its diagonal bounds them all."""
    values, U = _ritz(A, U)
    top = 2 * A.diagonal().max()
    for _ in range(MAX_ROUNDS):
        edge = np.clip(values[-1], top / DEGREE**2, 0.9 * top)
        shifted = sp.csr_array(sp.eye_array(len(U)) * (top + edge) - 2 * A) * (2 / (top - edge))
        panels = [(shifted, U[:, first : first + PANEL]) for first in range(0, U.shape[1], PANEL)]
        before, (values, U) = values, _ritz(A, np.hstack(list(in_threads(_filtered, panels))))
        if (before - values <= SETTLED * values + 1e-12)[:wanted].all():
            break
    return values, U


def _filtered(task: tuple[Matrix, Floats]) -> Floats:
    """T(B) U by Chebyshev's recurrence, given 2B: small for eigenvalues of B within ±1."""
    twice, U = task
    last, current = U, twice @ U / 2
    for _ in range(DEGREE - 1):
        following = twice @ current
        following -= last
        last, current = current, following
    return current / np.linalg.norm(current, axis=0)


def _ritz(A: Matrix, U: Floats) -> tuple[Floats, Floats]:
    """The best eigenpairs within the span of U."""
    gram = U.T @ U
    values, mix = scipy.linalg.eigh(U.T @ (A @ U), gram + 1e-13 * np.diag(gram.diagonal()))
    return values, U @ mix
