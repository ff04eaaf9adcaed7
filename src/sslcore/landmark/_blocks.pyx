"""What a pass does to a block of rows, without the GIL: the kernel, and the loss of loss.py."""

import numpy as np

from cython cimport floating
from libc.math cimport INFINITY, exp, fabs, log
from libc.stdint cimport int32_t

from sslcore._base.types cimport intp, n_pieces
from sslcore.kernels.loops cimport rbf32, rbf64


cdef extern from "sslcore/landmark/skinny.h" nogil:
    void outputs(const float*, intp, const float*, intp, intp, double*)
    void add_pulls(const float*, intp, const float*, intp, intp, float*)


cdef enum:
    TILE = 24  # rows, whose features stay in the core's own cache between the two products


def to_rbf(floating[:, ::1] products, const floating[::1] row_halves, const floating[::1] halves):
    """Each z·z' becomes exp(-‖z - z'‖² / 2), given ½‖z‖² and ½‖z'‖²."""
    cdef intp i
    with nogil:
        for i in range(products.shape[0]):
            if floating is float:
                rbf32(&products[i, 0], row_halves[i], &halves[0], products.shape[1])
            else:
                rbf64(&products[i, 0], row_halves[i], &halves[0], products.shape[1])


def soft_hinge_sums(
    const double[:, ::1] log_q, const double[::1] costs, double temperature,
    const float[:, ::1] coef, const double[::1] bias,
    const float[:, ::1] features, const int32_t[::1] marks,
):
    """The rows' loss, and its gradients in the coefficients and the bias."""
    cdef intp k = coef.shape[0], m = coef.shape[1], n = features.shape[0]
    cdef intp part, first, size, mark, i, c
    cdef float[:, ::1] in_coef = np.zeros((k, m), np.float32)
    cdef float[:, ::1] slopes = np.empty((TILE, k), np.float32)
    cdef double[:, ::1] f = np.empty((TILE, k))
    cdef double[::1] in_bias = np.zeros(k), p = np.empty(log_q.shape[1])
    cdef double value = 0
    with nogil:
        for part in range(n_pieces(n, TILE)):
            first = part * TILE
            size = min(<intp> TILE, n - first)
            outputs(&features[first, 0], size, &coef[0, 0], k, m, &f[0, 0])
            for i in range(size):
                for c in range(k):
                    f[i, c] += bias[c]
                mark = marks[first + i] if marks[first + i] >= 0 else costs.shape[0] - 1
                value += costs[mark] * _soft_hinge(
                    &f[i, 0], k, &log_q[mark, 0], &p[0], p.shape[0], temperature
                )
                for c in range(k):  # subnormal numbers would be slow
                    slopes[i, c] = costs[mark] * f[i, c] if fabs(f[i, c]) > 1e-9 else 0
                    in_bias[c] += slopes[i, c]
            add_pulls(&features[first, 0], size, &slopes[0, 0], k, m, &in_coef[0, 0])
    return value, in_coef.base.astype(np.float64), in_bias.base


cdef double _soft_hinge(
    double* f, intp k, const double* log_q, double* p, intp n_classes, double temperature
) noexcept nogil:
    """A row's loss. Its k outputs f become the loss's slopes, and p is scratch."""
    cdef intp c, idle = n_classes - k  # of two classes, the first has no machine
    cdef double top = -INFINITY, total = 0, as_none = 0, as_own, as_other, share
    for c in range(n_classes):
        p[c] = log_q[c]
        if c >= idle:
            as_own, as_other = max(1 - f[c - idle], 0), max(1 + f[c - idle], 0)
            p[c] += (as_other * as_other - as_own * as_own) / temperature
            as_none += as_other * as_other
        top = max(top, p[c])
    for c in range(n_classes):
        p[c] = exp(max(p[c] - top, -60))
        total += p[c]
    for c in range(k):
        share = p[c + idle] / total
        f[c] = 2 * ((1 - share) * max(1 + f[c], 0) - share * max(1 - f[c], 0))
    return as_none - temperature * (top + log(total))
