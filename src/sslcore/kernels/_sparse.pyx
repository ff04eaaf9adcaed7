"""Inner products of sparse rows.

A tile's columns are taken 64 at a time (32 in float64) and scattered into a dense panel, which has
one line for each feature that they use (see panels.h). A row's products with all of them are then a
weighted sum of lines, with no branch. Line 0 stays zero, and stands for all other features.
"""

import numpy as np

from cython cimport floating
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from sslcore._base.types cimport Span, intp, n_pieces, piece
from sslcore.kernels cimport loops
from sslcore.kernels._matrix cimport STRIDE, InnerProductMatrix
from sslcore.kernels.loops cimport Csr


cdef class SparseMatrix(InnerProductMatrix):
    """A kernel matrix between two sets of CSR rows (PackedSparse)."""

    cdef Csr rows, columns
    cdef object owners
    cdef unsigned char[:, ::1] panels
    cdef int32_t[:, ::1] line_of, feature_of

    def __init__(self, rows, columns, int degree, double offset):
        super().__init__(rows, columns, degree, offset)
        self.owners = rows, columns
        self.rows, self.columns = _borrow(rows), _borrow(columns)
        lanes = loops.PANEL_BYTES // rows.values.itemsize
        n_lines = 1 + min(rows.n_features, lanes * int(np.diff(columns.starts).max()))
        # One spare line lets the panel start at an address that is a multiple of PANEL_BYTES.
        self.panels = np.zeros((self.n_threads, (n_lines + 1) * loops.PANEL_BYTES), dtype=np.uint8)
        self.line_of = np.zeros((self.n_threads, rows.n_features), dtype=np.int32)
        self.feature_of = np.empty((self.n_threads, n_lines), dtype=np.int32)

    cdef void products(self, Span rows, Span columns, void* out, int thread) noexcept nogil:
        if self.wide:
            _products(self, rows, columns, <double*> out, thread)
        else:
            _products(self, rows, columns, <float*> out, thread)


cdef Csr _borrow(packed):
    """A C view of a PackedSparse, which must outlive the view."""
    return Csr(
        <void*> <size_t> packed.values.ctypes.data,
        <int32_t*> <size_t> packed.features.ctypes.data,
        <int64_t*> <size_t> packed.starts.ctypes.data,
        len(packed.values) / max(len(packed.half_norms), 1.0),
    )


cdef void _products(
    SparseMatrix matrix, Span rows, Span columns, floating* out, int thread
) noexcept nogil:
    """Write the (rows.size, columns.size) tile of inner products to out (OUT)."""
    cdef unsigned char* memory = &matrix.panels[thread, 0]
    cdef floating* panel = <floating*> (memory + -<size_t> memory % loops.PANEL_BYTES)
    cdef int32_t* line_of = &matrix.line_of[thread, 0]
    cdef int32_t* feature_of = &matrix.feature_of[thread, 0]
    cdef intp lanes = loops.PANEL_BYTES // sizeof(floating), part, n_lines, line
    for part in range(n_pieces(columns.size, lanes)):
        n_lines = _fill_panel(
            matrix.columns, piece(columns, part, lanes), panel, line_of, feature_of
        )
        if floating is float:
            loops.panel_products32(
                out + part * lanes, STRIDE, matrix.rows, rows.at, rows.size, panel, line_of
            )
        else:
            loops.panel_products64(
                out + part * lanes, STRIDE, matrix.rows, rows.at, rows.size, panel, line_of
            )
        memset(panel, 0, n_lines * loops.PANEL_BYTES)
        for line in range(1, n_lines):
            line_of[feature_of[line]] = 0


cdef intp _fill_panel(
    Csr source, Span some, floating* panel, int32_t* line_of, int32_t* feature_of
) noexcept nogil:
    """Scatter some rows of source into a zeroed panel, one per lane; return its number of lines.

    panel : (n_lines, lanes), OUT
    line_of : (n_features,), IN and OUT. Each feature's line; all zeros on entry.
    feature_of : (n_lines,), OUT. The inverse of line_of.
    """
    cdef const floating* values = <const floating*> source.values
    cdef intp lanes = loops.PANEL_BYTES // sizeof(floating), n_lines = 1, lane, k
    cdef int32_t feature
    for lane in range(some.size):
        for k in range(source.starts[some.at[lane]], source.starts[some.at[lane] + 1]):
            feature = source.features[k]
            if line_of[feature] == 0:
                line_of[feature], feature_of[n_lines] = n_lines, feature
                n_lines += 1
            panel[line_of[feature] * lanes + lane] = values[k]
    return n_lines
