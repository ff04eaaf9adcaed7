"""The rbf kernel from inner products."""

from sslcore._base.types cimport intp
from sslcore.kernels.loops cimport rbf32


def to_rbf(float[:, ::1] products, const float[::1] row_halves, const float[::1] column_halves):
    """Each z·z' becomes exp(-‖z - z'‖² / 2), given ½‖z‖² and ½‖z'‖²."""
    cdef intp i
    with nogil:
        for i in range(products.shape[0]):
            rbf32(&products[i, 0], row_halves[i], &column_halves[0], products.shape[1])
