"""The spectrum of S = D^-½ K D^-½, and the transfer functions φ of cluster kernels.

The cluster kernel is Σ φ(λ) u(x) u(x') over the eigenpairs (λ, u), scaled to k(x, x) = 1 (Chapelle,
Weston and Schölkopf 2003). D holds the row sums of |K|, so that no eigenvalue exceeds 1 whatever
the signs in K. An outlier is similar only to itself and would count as a cluster, so its entry on
K's diagonal is reduced.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from sslcore.base.blocks import row_blocks, stored_per_row, times
from sslcore.base.threads import serial_blas
from sslcore.base.types import Floats, Matrix
from sslcore.methods.embedding.subspace import leading_eigenpairs

DIRECT_ROWS = 2000  # up to this size, a dense eigensolver is faster
BLOCK_ROWS = 10_000  # from this size on, a graph goes to subspace iteration
LAZY_STEPS = 16
MISSED = 1e-6  # An eigenvalue was missed if it exceeds the least one found by this much.
# A row's ratio of self-similarity to similarity with others is capped at this times the median.
MAX_SELF_SIMILARITY = 3
N_EXAMINED = 128  # how many eigenpairs are computed for the default rules below
# Smaller eigenvalues may be only rounding. The key is the number of bytes in a value of X.
ROUNDING = {4: 1e-5, 8: 1e-9}


@dataclass(frozen=True)
class Spectrum:
    """The positive eigenvalues of S, and the Nyström extension of its eigenvectors.

    `values`, (n_pairs,), are falling, and `extension` has the shape (n_pairs, n_rows). If k(x)
    holds the kernel's values at the rows of K, the eigenvectors at x are `extension` @ k(x), up to
    a common factor.
    """

    values: Floats
    extension: Floats

    @classmethod
    def of(cls, K: Matrix, count: int, shares: Floats | None = None, rounding: float = 0) -> Self:
        """Compute at most `count` eigenpairs for K, of shape (n_rows, n_rows).

        `shares`, (n_rows,), is how much of the data each row represents, as landmarks do.
        Eigenvalues up to `rounding` are dropped.
        """
        n = K.shape[0]
        shares = np.ones(n) if shares is None else shares
        blocks = row_blocks(n, stored_per_row(K))
        degrees = np.concatenate([abs(K[block]) @ shares for block in blocks])
        cuts = _diagonal_cuts(K.diagonal() * shares.min(), degrees)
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
                values, vectors = _iterate(K, roots, cuts, count)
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


def _diagonal_cuts(diagonal: Floats, degrees: Floats) -> Floats:
    """Return how much to subtract from each entry of `diagonal`. All arrays are (n_rows,)."""
    others = np.maximum(degrees - diagonal, 0)
    typical = np.median(others / np.where(diagonal > 0, diagonal, np.inf))
    if not typical > 1:
        return np.zeros(len(diagonal))
    return np.maximum(diagonal - MAX_SELF_SIMILARITY * others / typical, 0)


def _iterate(K: Matrix, roots: Floats, cuts: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the leading eigenvalues, (count,), and eigenvectors, (n_rows, count), of S.

    Here S = diag(roots) K diag(roots) - diag(cuts). A graph has the eigenvalue 1 once for each
    connected component, with D^½ 1 on that component as its vector. Lanczos' method would miss the
    repeats, so those vectors are deflated.

    A product with a sparse K costs far less than keeping the basis orthogonal. So each step takes
    several products with the lazy walk (I + S) / 2, whose powers keep the eigenvalues in order. A
    large graph comes to that only if subspace iteration fails.
    """
    n, is_sparse = len(roots), sp.issparse(K)
    known = sp.csr_array((n, 0))
    if is_sparse and K.min() >= 0:
        components = connected_components(K > 0, directed=False)[1]
        degrees = np.divide(1, roots**2, out=np.zeros(n), where=roots > 0)
        volumes = np.bincount(components, degrees)
        entries = np.sqrt(degrees / np.where(volumes > 0, volumes, 1)[components])
        known = sp.csc_array((entries, (np.arange(n), components)))
        known = known[:, np.argsort(-volumes, kind="stable")[: np.count_nonzero(volumes)]]
    if known.shape[1] >= count:
        return np.ones(count), known[:, :count].toarray()
    if known.shape[1] and n >= BLOCK_ROWS:
        linked = sp.diags_array((roots > 0).astype(float))
        W = sp.csr_array(linked @ K @ linked - sp.diags_array(cuts * degrees))
        if pairs := leading_eigenpairs(W, count, known):
            return pairs

    def S(v: Floats) -> Floats:
        return roots * (K @ (roots * v) if is_sparse else times(K, roots * v)) - cuts * v

    def step(v: Floats) -> Floats:
        for _ in range(LAZY_STEPS if is_sparse else 1):
            v = (v + S(v)) / 2
        return v - known @ (known.T @ v)

    vectors = np.hstack([known.toarray(), _lanczos(step, n, count - known.shape[1])])
    return np.array([v @ S(v) for v in vectors.T]), vectors


def _lanczos(product: Callable[[Floats], Floats], n: int, count: int) -> Floats:
    """Return the leading eigenvectors, (n, count), of a positive semi-definite operator.

    One start vector reaches only one direction of a repeated eigenvalue, and rounding a few more.
    So the search starts again beside the vectors that it has, until nothing larger is left there.
    """
    rng, values, vectors = np.random.default_rng(0), np.empty(0), np.empty((n, 0))

    def deflated(v: Floats) -> Floats:
        v = product(v - vectors @ (vectors.T @ v))
        return v - vectors @ (vectors.T @ v)

    def search(k: int, tol: float) -> tuple[Floats, Floats]:
        operator = LinearOperator((n, n), deflated, dtype=np.float64)
        return eigsh(operator, k, which="LA", v0=rng.standard_normal(n), tol=tol)

    while not len(values) or search(1, 1e-3)[0][0] > values[-1] + MISSED:
        values, vectors = map(np.hstack, zip((values, vectors), search(count, 1e-8), strict=True))
        best = np.argsort(-values, kind="stable")[:count]
        values, vectors = values[best], vectors[:, best]
    return vectors


def step_weights(values: Floats, n_classes: int) -> Floats:
    """Return the step transfer function, (n_kept,), of the falling eigenvalues, (n_pairs,).

    It is 1 for eigenvalues that stand out from the bulk of noise, or are near 1 as those of
    clusters are. At the edge of the bulk, the j-th eigenvalue is linear in j^⅔ (Onatski 2010). That
    line is fitted well inside the bulk and extrapolated to j = 0. If there are clear clusters, at
    least one for each class, the remaining eigenvectors share a total weight of 1.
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
    """Return (λ / λ₂)^n_steps, at most 1, for the falling eigenvalues, (n_pairs,).

    The first eigenvalue, 1, belongs to the walk's stationary distribution and says nothing of
    clusters. It would swamp the others, so it counts only as much as the second.
    """
    return np.minimum(values / values[:2].min(initial=1), 1) ** n_steps


def default_walk_steps(values: Floats, n_classes: int, n_sought: int) -> int:
    """Return the fewest steps, from 2, after which about 20 eigenvectors matter, or 2 per class.

    Their effective number is (Σ λ^t)² / Σ λ^2t over `values`, (n_pairs,), without the first. The
    target is at most a third of the `n_sought` computed, so that the uncomputed ones would add
    little.
    """
    most = min(max(20, 2 * n_classes), max(n_sought / 3, n_classes))
    if len(values) < 2:
        return 2
    for n_steps in np.unique(np.rint(2 ** np.arange(1, 14, 0.25))).astype(int).tolist():
        weights = walk_weights(values, n_steps)[1:]
        if weights.sum() ** 2 <= most * (weights @ weights):
            break
    return int(n_steps)
