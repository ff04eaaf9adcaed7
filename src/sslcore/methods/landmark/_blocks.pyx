"""The compiled work on a block of rows, without the GIL: the kernel, and the loss of loss.py."""

import numpy as np

from cython cimport floating
from libc.math cimport INFINITY, exp, fabs, log
from libc.stdint cimport int32_t, int64_t

from sslcore.base.types cimport intp, n_pieces
from sslcore.algebra.kernels.loops cimport PANEL_BYTES, Csr, rbf32, rbf64


cdef extern from "sslcore/methods/landmark/skinny.h" nogil:
    void outputs(const float*, intp, const float*, intp, intp, double*)
    void add_gradient(const float*, intp, const float*, intp, intp, float*)


cdef extern from "sslcore/methods/landmark/sparse_rbf.h" nogil:
    void panel_rbf(float*, intp, Csr, intp, const float*, const float*, intp)


cdef enum:
    TILE = 24  # so many rows' features stay in the CPU core's cache between the two products

LANES = PANEL_BYTES // sizeof(float)


def to_rbf(
    floating[:, ::1] products, const floating[::1] row_half_norms, const floating[::1] half_norms
):
    """Turn each inner product z·l into exp(-‖z - l‖² / 2), in place.

    products : (n_rows, n_landmarks), IN and OUT
    row_half_norms : (n_rows,), IN. Each row's ½‖z‖².
    half_norms : (n_landmarks,), IN. Each landmark's ½‖l‖².
    """
    cdef intp i
    with nogil:
        for i in range(products.shape[0]):
            if floating is float:
                rbf32(&products[i, 0], row_half_norms[i], &half_norms[0], products.shape[1])
            else:
                rbf64(&products[i, 0], row_half_norms[i], &half_norms[0], products.shape[1])


def sparse_rbf(
    const float[::1] values, const int32_t[::1] columns, const int64_t[::1] starts,
    const float[:, :, ::1] panels, const float[::1] offsets, float[:, ::1] out,
):
    """Write exp(X @ table - offsets), at most 1, to out.

    values, columns, starts : IN. SciPy's data, indices and indptr of X, of shape (n_rows, n_lines).
    panels : (n_panels, n_lines, LANES), IN. The table's columns, LANES at a time.
    offsets : (n_landmarks,), IN
    out : (n_rows, n_landmarks), OUT
    """
    cdef intp n = out.shape[0], m = out.shape[1], lanes = panels.shape[2], part, first
    cdef Csr x = Csr(NULL, NULL, &starts[0], 0)
    if values.shape[0]:
        x.values, x.features = &values[0], &columns[0]
    with nogil:
        for part in range(panels.shape[0]):
            first = part * lanes
            panel_rbf(
                &out[0, first], m, x, n, &panels[part, 0, 0], &offsets[first], min(lanes, m - first)
            )


def soft_hinge_sums(
    const double[:, ::1] log_q, const double[::1] costs, double temperature,
    const float[:, ::1] coef, const double[::1] bias,
    const float[:, ::1] features, const int32_t[::1] marks,
):
    """Return the rows' loss, and its gradients in `coef` and `bias`, which have their shapes.

    log_q : (n_marks, n_classes), IN
    costs : (n_marks,), IN
    coef : (n_machines, n_landmarks), IN
    bias : (n_machines,), IN
    features : (n_rows, n_landmarks), IN
    marks : (n_rows,), IN. Each row's entry in `log_q` and `costs`; a negative mark is the last.
    """
    cdef intp k = coef.shape[0], m = coef.shape[1], n = features.shape[0]
    cdef intp part, first, size, mark, i, c
    cdef float[:, ::1] grad_coef = np.zeros((k, m), np.float32)
    cdef float[:, ::1] slopes = np.empty((TILE, k), np.float32)
    cdef double[:, ::1] f = np.empty((TILE, k))
    cdef double[::1] grad_bias = np.zeros(k), p = np.empty(log_q.shape[1])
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
                    grad_bias[c] += slopes[i, c]
            add_gradient(&features[first, 0], size, &slopes[0, 0], k, m, &grad_coef[0, 0])
    return value, grad_coef.base.astype(np.float64), grad_bias.base


cdef double _soft_hinge(
    double* f, intp k, const double* log_q, double* p, intp n_classes, double temperature
) noexcept nogil:
    """Return one row's loss.

    f : (k,), IN the k machines' outputs, OUT the loss's derivatives in them
    log_q : (n_classes,), IN
    p : (n_classes,), OUT. Scratch memory for the unnormalised soft label.
    """
    # ℓ_c = as_none - as_other² + as_own², where as_none is the loss if every y were -1.
    cdef intp c, offset = n_classes - k  # of two classes, the first has no machine
    cdef double top = -INFINITY, total = 0, as_none = 0, as_own, as_other, share
    for c in range(n_classes):
        p[c] = log_q[c]
        if c >= offset:
            as_own, as_other = max(1 - f[c - offset], 0), max(1 + f[c - offset], 0)
            p[c] += (as_other * as_other - as_own * as_own) / temperature
            as_none += as_other * as_other
        top = max(top, p[c])
    for c in range(n_classes):
        p[c] = exp(max(p[c] - top, -60))
        total += p[c]
    for c in range(k):
        share = p[c + offset] / total
        f[c] = 2 * ((1 - share) * max(1 + f[c], 0) - share * max(1 - f[c], 0))
    return as_none - temperature * (top + log(total))
