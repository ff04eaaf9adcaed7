"""The leading eigenpairs of S = D^-½ K D^-½, and the transfer functions of cluster kernels
(Chapelle, Weston and Schölkopf 2003): k(x, x') is Σ φ(λ) u(x) u(x'), scaled to k(x, x) = 1.

D holds the row sums of |K|, so that no eigenvalue is over 1 whatever the signs in K. An outlier is
like nothing but itself, and would count as a cluster, so its entry on K's diagonal is cut.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from sslcore._base.blocks import row_blocks, stored_per_row, times
from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Matrix

DIRECT_ROWS = 2000  # up to which a dense solver is the faster
LAZY_STEPS = 16
LONELY = 3  # times the median row's self-similarity, each against its similarity to the others
N_EXAMINED = 128  # eigenpairs, by the rules below
ROUNDING = {4: 1e-5, 8: 1e-9}  # an eigenvalue that may be no more, by K's precision


@dataclass(frozen=True)
class Spectrum:
    """The positive eigenvalues, falling. With k(x) the kernel's values at the rows of K, the
    eigenvectors at x are `extension` @ k(x), but for a factor that they share (Nyström)."""

    values: Floats
    extension: Floats

    @classmethod
    def of(cls, K: Matrix, count: int, shares: Floats | None = None, rounding: float = 0) -> Self:
        """At most `count` pairs. A row of K may stand for a share of the data, as landmarks do."""
        n = K.shape[0]
        shares = np.ones(n) if shares is None else shares
        blocks = row_blocks(n, stored_per_row(K))
        degrees = np.concatenate([abs(K[block]) @ shares for block in blocks])
        cuts = _cuts(K.diagonal() * shares.min(), degrees)
        is_linked = degrees - cuts > 1e-5 * cuts
        inverses = np.divide(1, degrees - cuts, out=np.zeros(n), where=is_linked)
        roots, cuts = np.sqrt(shares * inverses), cuts * inverses
        with serial_blas():
            if n <= max(DIRECT_ROWS, 4 * count):
                S = (K.toarray() if sp.issparse(K) else K) * roots[:, None]
                S *= roots
                S.flat[:: n + 1] -= cuts
                wanted = [max(n - count, 0), n - 1]
                values, vectors = scipy.linalg.eigh(S.T, overwrite_a=True, subset_by_index=wanted)
            else:
                values, vectors = _lanczos(K, roots, cuts, count)
        order = np.argsort(-values, kind="stable")[:count]
        order = order[values[order] > rounding]
        values, vectors = values[order], vectors[:, order]
        return cls(values, (vectors * roots[:, None] / values).T)

    def feature_coef(self, weights: Floats, *, is_interpolated: bool) -> Floats:
        """Return the matrix, (n_kept, n_rows), that maps k(x) to the features √φ(λ) u(x).

        `weights`, (n_kept,), are φ of the leading eigenvalues. With `is_interpolated`, k(x) holds
        weights that average the eigenvectors' own values, so Nyström's 1 / λ is undone. If no two
        rows are alike, none is kept, and the result is one row of zeros.
        """
        if len(weights) == 0:
            return np.zeros((1, self.extension.shape[1]))
        scales = np.sqrt(weights)
        if is_interpolated:
            scales *= self.values[: len(scales)]
        return scales[:, None] * self.extension[: len(scales)]


def _cuts(own: Floats, degrees: Floats) -> Floats:
    """What to take from the part of each degree that a single row owes to itself."""
    others = np.maximum(degrees - own, 0)
    typical = np.median(others / np.where(own > 0, own, np.inf))
    return np.maximum(own - LONELY * others / typical, 0) if typical > 1 else np.zeros(len(own))


def _lanczos(K: Matrix, roots: Floats, cuts: Floats, count: int) -> tuple[Floats, Floats]:
    """Lanczos' method would miss copies of the eigenvalue 1, of which a graph has one for each
    connected part, with D^½ 1 there as its vector. So those are set aside.

    A product with a sparse K costs far less than keeping the basis orthogonal, so a step takes
    several: of the lazy walk (I + S) / 2, whose powers keep the eigenvalues in order.
    """
    n, is_sparse = len(roots), sp.issparse(K)
    known = sp.csr_array((n, 0))
    if is_sparse and K.min() >= 0:
        parts = connected_components(K > 0, directed=False)[1]
        degrees = np.divide(1, roots**2, out=np.zeros(n), where=roots > 0)
        volumes = np.bincount(parts, degrees)
        entries = np.sqrt(degrees / np.where(volumes > 0, volumes, 1)[parts])
        known = sp.csc_array((entries, (np.arange(n), parts)))
        known = known[:, np.argsort(-volumes, kind="stable")[: np.count_nonzero(volumes)]]
    if known.shape[1] >= count:
        return np.ones(count), known[:, :count].toarray()

    def S(v: Floats) -> Floats:
        return roots * (K @ (roots * v) if is_sparse else times(K, roots * v)) - cuts * v

    def step(v: Floats) -> Floats:
        for _ in range(LAZY_STEPS if is_sparse else 1):
            v = (v + S(v)) / 2
        return v - known @ (known.T @ v)

    start = np.random.default_rng(0).standard_normal(n)
    operator = LinearOperator((n, n), step, dtype=np.float64)
    found = eigsh(operator, count - known.shape[1], which="LA", v0=start, tol=1e-8)[1]
    vectors = np.hstack([known.toarray(), found])
    return np.array([v @ S(v) for v in vectors.T]), vectors


def step_weights(values: Floats, n_classes: int) -> Floats:
    """1 for the eigenvalues that stand out of the bulk, or are near 1 as those of clusters are.

    At the edge of a bulk of noise the j-th eigenvalue lies on a line in j^⅔ (Onatski 2010). That
    line is fitted well beyond those that stand out, and followed back to j = 0. If the clusters are
    plain and enough for the classes, the modes within them share the weight of one.
    """
    padded, n_near, start = np.append(values, np.zeros(N_EXAMINED)), int(np.sum(values > 0.9)), 20
    n_clear = int(np.sum(values > 0.05 * padded[n_near]))
    while True:
        bulk = np.arange(start, 2 * start)
        edge = np.polyfit(bulk ** (2 / 3), padded[bulk], 1)[1]
        count = min(int(np.sum(values > edge)), n_clear)
        if min(3 * count, N_EXAMINED // 2) <= start:
            break
        start = min(3 * count, N_EXAMINED // 2)
    n_clusters = max(min(n_near, 32), int(np.sum(values > 1 - 1e-5)))
    count = max(count, n_clusters, min(2 * n_classes - 2, n_clear), n_classes)
    weights = np.ones(min(count, len(values)))
    if n_near >= n_classes and padded[n_near] < 0.3:
        weights[n_near:] /= max(len(weights) - n_near, 1)
    return weights


def walk_weights(values: Floats, n_steps: int) -> Floats:
    """λ^t, in units of the second eigenvalue's.

    The first, 1, belongs to the walk's limit and says nothing of clusters. It would drown the
    others, so it counts only as much as the second.
    """
    return np.minimum(values / values[:2].min(initial=1), 1) ** n_steps


def steps_for(values: Floats, n_classes: int, n_sought: int) -> int:
    """The fewest steps, from 2, after which about 20 eigenvectors count, or 2 for each class.

    Their number is taken as (Σ λ^t)² / Σ λ^2t, the first left out. It is at most a third of those
    that were sought, so that the others would have added little.
    """
    most = min(max(20, 2 * n_classes), max(n_sought / 3, n_classes))
    if len(values) < 2:
        return 2
    for n_steps in np.unique(np.rint(2 ** np.arange(1, 14, 0.25))).astype(int).tolist():
        weights = walk_weights(values, n_steps)[1:]
        if weights.sum() ** 2 <= most * (weights @ weights):
            break
    return int(n_steps)
