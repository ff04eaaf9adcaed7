"""Single passes over arrays that have a row for each machine or class."""

import numpy as np

from cython.parallel cimport prange
from libc.math cimport fabs

from sslcore._base.types cimport intp, n_pieces
from sslcore.optim cimport passes


cdef enum:
    THREADED_ABOVE = 65536  # values


def row_dots(const double[:, :] u, const double[:, :] v):
    """Σ_j u[c, j] v[c, j], for rows that are contiguous."""
    cdef double[::1] out = np.empty(u.shape[0])
    cdef intp c
    for c in prange(u.shape[0], nogil=True, use_threads_if=_is_large(u)):
        out[c] = passes.dot(&u[c, 0], &v[c, 0], u.shape[1])
    return out.base


def add_scaled(double[:, ::1] out, const double[::1] factors, const double[:, ::1] v):
    """out[c] += factors[c] v[c]."""
    cdef intp c
    for c in prange(out.shape[0], nogil=True, use_threads_if=_is_large(v)):
        passes.add(&out[c, 0], factors[c], &v[c, 0], out.shape[1])


def scale_and_add(double[:, ::1] out, const double[::1] factors, const double[:, ::1] v):
    """out[c] = factors[c] out[c] + v[c]."""
    cdef intp c, j
    for c in prange(out.shape[0], nogil=True, use_threads_if=_is_large(v)):
        for j in range(out.shape[1]):
            out[c, j] = factors[c] * out[c, j] + v[c, j]


def put_columns(double[:, ::1] out, const intp[::1] columns, const double[:, ::1] values):
    """out[:, columns] = values, which NumPy would do a column at a time."""
    cdef intp c, j
    for c in prange(out.shape[0], nogil=True, use_threads_if=_is_large(values)):
        for j in range(columns.shape[0]):
            out[c, columns[j]] = values[c, j]


def bumps(const double[:, ::1] f, const double[::1] heights, const double[::1] rates):
    """Σ_i heights[i] exp(-rates[i] f[c, i]²), and its derivative in f."""
    cdef double[::1] values = np.empty(f.shape[0])
    cdef double[:, ::1] slopes = np.empty((f.shape[0], f.shape[1]))
    cdef intp c
    for c in prange(f.shape[0], nogil=True, use_threads_if=_is_large(f)):
        values[c] = passes.bumps_at(&f[c, 0], &heights[0], &rates[0], &slopes[c, 0], f.shape[1])
    return values.base, slopes.base


def square_hinge_gains(
    const double[:, ::1] f, const double[:, ::1] p, const intp[::1] rows,
    const double[::1] leverage, double[:, ::1] out,
):
    """out = H(-g)² - H(g)² on these rows: what a row saves by being labeled +1 and not -1.

    g is f if leverage is None, and otherwise f - leverage · y H(y f), with y = 2p - 1.
    """
    cdef bint discounted = leverage is not None
    cdef intp c, i
    cdef double g, y
    for c in prange(f.shape[0], nogil=True, use_threads_if=_is_large(f)):
        for i in range(rows.shape[0]):
            g = f[c, rows[i]]
            if discounted:
                y = 2 * p[c, rows[i]] - 1
                g = g - leverage[i] * y * _hinge(y * g)
            out[c, i] = _hinge(-g) ** 2 - _hinge(g) ** 2


def softmax(
    const double[:, ::1] gains, const double[::1] prices, double sharpness, double[:, ::1] out
):
    """out[:, i] = softmax(sharpness · gains[:, i] - prices)."""
    cdef intp n = gains.shape[1], block, first
    for block in prange(
        n_pieces(n, passes.SOFTMAX_ROWS), nogil=True, use_threads_if=n > THREADED_ABOVE // 8
    ):
        first = block * passes.SOFTMAX_ROWS
        passes.softmax_rows(
            &gains[0, first], &prices[0], sharpness, &out[0, first],
            gains.shape[0], n, min(passes.SOFTMAX_ROWS, n - first),
        )


cdef inline double _hinge(double t) noexcept nogil:
    return (1 - t + fabs(1 - t)) / 2  # with no branch


cdef inline bint _is_large(const double[:, :] array) noexcept nogil:
    return array.shape[0] > 1 and array.shape[0] * array.shape[1] > THREADED_ABOVE
