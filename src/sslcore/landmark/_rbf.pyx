"""The rbf kernel from inner products."""

from cython cimport floating

from sslcore._base.types cimport intp
from sslcore.kernels.loops cimport rbf32, rbf64


def to_rbf(floating[:, ::1] products, const floating[::1] row_halves, const floating[::1] halves):
    """Each z·z' becomes exp(-‖z - z'‖² / 2), given ½‖z‖² and ½‖z'‖²."""
    cdef intp i
    with nogil:
        for i in range(products.shape[0]):
            if floating is float:
                rbf32(&products[i, 0], row_halves[i], &halves[0], products.shape[1])
            else:
                rbf64(&products[i, 0], row_halves[i], &halves[0], products.shape[1])
