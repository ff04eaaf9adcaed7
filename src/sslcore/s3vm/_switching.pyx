"""The inner loop of label switching: refit, swap, and again."""

import numpy as np

from libc.stdint cimport int64_t

from sslcore._base.heap cimport Best, index_at, offer, sort_best_first
from sslcore._base.types cimport intp
from sslcore.svm._smo cimport Smo


def switch_until_stable(Smo smo not None, const intp[::1] pool, double tol, intp max_refits):
    """Refit and swap until no pair is left. Variable v is row v, and linear[v] its label.

    Returns the number of refits, whether the last was solved, and whether it left no pair to swap.
    """
    cdef int64_t[:, ::1] keys = np.empty((2, pool.shape[0]), dtype=np.int64)
    cdef intp refits = 0, n_pairs, k
    cdef bint solved
    cdef Best positives, negatives
    with nogil:
        while True:
            solved = smo.run(tol)
            refits += 1
            positives = Best(&keys[0, 0], 0, pool.shape[0])
            negatives = Best(&keys[1, 0], 0, pool.shape[0])
            n_pairs = _rank_pairs(smo, pool, tol, &positives, &negatives)
            if n_pairs == 0 or not solved or refits == max_refits:
                break
            for k in range(n_pairs):
                _flip(smo, index_at(&positives, k))
                _flip(smo, index_at(&negatives, k))
    return refits, solved, n_pairs == 0


cdef intp _rank_pairs(
    Smo smo, const intp[::1] pool, double tol, Best* positives, Best* negatives
) noexcept nogil:
    """Rank the positives lowest first and the negatives highest first; count the pairs to swap.

    A swap changes the loss by φ(f₊) - φ(f₋), where φ(f) = H(-f) - H(f) rises with f. So it gains
    if f₊ < f₋. Outputs are known to tol, so this, and lying inside the margin, must hold by tol.
    """
    cdef intp k, v
    cdef double f, lowest = 1, highest = -1
    for k in range(pool.shape[0]):
        v = pool[k]
        f = smo.outputs[v] + smo.bias
        if smo.linear[v] > 0:
            lowest = min(lowest, f)
        else:
            highest = max(highest, f)
    for k in range(pool.shape[0]):
        v = pool[k]
        f = smo.outputs[v] + smo.bias
        if smo.linear[v] > 0 and f < min(highest, 1 - tol):
            offer(positives, lowest - f, v)
        elif smo.linear[v] < 0 and f > max(lowest, tol - 1):
            offer(negatives, f - highest, v)
    sort_best_first(positives)
    sort_best_first(negatives)
    for k in range(min(positives.size, negatives.size)):
        if smo.outputs[index_at(negatives, k)] - smo.outputs[index_at(positives, k)] <= tol:
            return k
    return min(positives.size, negatives.size)


cdef inline void _flip(Smo smo, intp v) noexcept nogil:
    smo.linear[v], smo.a[v] = -smo.linear[v], -smo.a[v]
    smo.lower[v], smo.upper[v] = -smo.upper[v], -smo.lower[v]
