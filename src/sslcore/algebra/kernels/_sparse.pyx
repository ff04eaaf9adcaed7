"""Inner products of sparse rows.

A tile's columns are taken 64 at a time (32 in float64) and scattered into a dense panel, which has
one line for each feature that they use (see panels.h). A row's products with all of them are then a
weighted sum of lines, with no branch. Line 0 stays zero, and stands for all other features.

Rows that use a good share of few features, such as images, have a faster form. The panel then has a
line for every feature, and the rows are cut into bands of features whose lines fit the L1 cache.
Adding a zero is exact, so both forms give the same sums.
"""

import numpy as np

from cython cimport floating
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcmp, memcpy, memset

from sslcore.base.types cimport Span, intp, n_pieces, piece
from sslcore.algebra.kernels cimport loops
from sslcore.algebra.kernels._matrix cimport STRIDE, TILE, InnerProductMatrix
from sslcore.algebra.kernels.loops cimport Csr

from sslcore.base.blocks import aligned_zeros


cdef enum:
    BAND = 128  # features
    MOST_BANDS = 32
    FEW_ROWS = 64  # so few rows do not repay scattering all of a tile's columns
    FEWEST_PER_BAND = 8  # the stored values of a row that repay loading and storing its sums


def sparse_matrix(rows, columns, int degree, double offset):
    """The kernel matrix between two sets of CSR rows (PackedSparse), in the faster form."""
    n_bands, values_per_row = n_pieces(rows.n_features, BAND), _borrow(rows).values_per_row
    is_banded = 0 < n_bands <= min(MOST_BANDS, values_per_row / FEWEST_PER_BAND)
    return (BandedMatrix if is_banded else SparseMatrix)(rows, columns, degree, offset)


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


cdef class BandedMatrix(InnerProductMatrix):
    """The same matrix as `SparseMatrix`, for rows that use a good share of few features.

    A thread copies a tile's rows, band by band, to its `values` and `offsets`. An offset is the
    place of a feature's line in the panel, and `ends` marks where each row's part of a band stops.
    `last_cut` lists those rows and then their number, as the next tile often has the same.
    """

    cdef Csr rows, columns
    cdef object owners
    cdef intp n_features, n_bands
    cdef unsigned char[:, ::1] panels, values
    cdef int32_t[:, ::1] offsets, ends
    cdef intp[:, ::1] last_cut

    def __init__(self, rows, columns, int degree, double offset):
        super().__init__(rows, columns, degree, offset)
        self.owners = rows, columns
        self.rows, self.columns = _borrow(rows), _borrow(columns)
        self.n_features, self.n_bands = rows.n_features, n_pieces(rows.n_features, BAND)
        most = TILE * int(np.diff(rows.starts).max())
        self.panels = aligned_zeros(self.n_threads, self.n_features * loops.PANEL_BYTES, np.uint8)
        self.values = aligned_zeros(self.n_threads, most * rows.values.itemsize, np.uint8)
        self.offsets = np.empty((self.n_threads, most), dtype=np.int32)
        self.ends = np.empty((self.n_threads, self.n_bands * TILE), dtype=np.int32)
        self.last_cut = np.zeros((self.n_threads, TILE + 1), dtype=np.intp)

    cdef void products(self, Span rows, Span columns, void* out, int thread) noexcept nogil:
        if rows.size <= min(FEW_ROWS, columns.size):
            if self.wide:
                _few_products(self, rows, columns, <double*> out, thread)
            else:
                _few_products(self, rows, columns, <float*> out, thread)
        elif self.wide:
            _banded_products(self, rows, columns, <double*> out, thread)
        else:
            _banded_products(self, rows, columns, <float*> out, thread)


cdef bint _is_new(Span rows, intp* last) noexcept nogil:
    """Whether the rows differ from `last` (IN and OUT): TILE places for rows, then their number."""
    if last[TILE] == rows.size and not memcmp(last, rows.at, rows.size * sizeof(intp)):
        return False
    memcpy(last, rows.at, rows.size * sizeof(intp))
    last[TILE] = rows.size
    return True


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


cdef void _banded_products(
    BandedMatrix matrix, Span rows, Span columns, floating* out, int thread
) noexcept nogil:
    """Write the (rows.size, columns.size) tile of inner products to out (OUT)."""
    cdef floating* panel = <floating*> &matrix.panels[thread, 0]
    cdef floating* values = <floating*> &matrix.values[thread, 0]
    cdef int32_t* offsets = &matrix.offsets[thread, 0]
    cdef int32_t* ends = &matrix.ends[thread, 0]
    cdef intp lanes = loops.PANEL_BYTES // sizeof(floating), part
    if _is_new(rows, &matrix.last_cut[thread, 0]):
        _cut_into_bands(matrix.rows, rows, matrix.n_bands, values, offsets, ends)
    for part in range(n_pieces(columns.size, lanes)):
        _scatter(matrix.columns, piece(columns, part, lanes), panel, matrix.n_features, lanes)
        if floating is float:
            loops.band_products32(
                out + part * lanes, STRIDE, values, offsets, ends, matrix.n_bands, rows.size, panel
            )
        else:
            loops.band_products64(
                out + part * lanes, STRIDE, values, offsets, ends, matrix.n_bands, rows.size, panel
            )


cdef void _few_products(
    BandedMatrix matrix, Span rows, Span columns, floating* out, int thread
) noexcept nogil:
    """Write the same tile (OUT) with the rows in the panel. Each sum keeps its order."""
    cdef floating* panel = <floating*> &matrix.panels[thread, 0]
    cdef intp lanes = loops.NARROW_BYTES // sizeof(floating), part
    cdef floating* corner
    cdef Span some
    for part in range(n_pieces(rows.size, lanes)):
        some, corner = piece(rows, part, lanes), out + part * lanes * STRIDE
        _scatter(matrix.rows, some, panel, matrix.n_features, lanes)
        if floating is float:
            loops.narrow_products32(
                corner, STRIDE, matrix.columns, columns.at, columns.size, panel, some.size
            )
        else:
            loops.narrow_products64(
                corner, STRIDE, matrix.columns, columns.at, columns.size, panel, some.size
            )


cdef void _scatter(
    Csr source, Span some, floating* panel, intp n_features, intp lanes
) noexcept nogil:
    """Write some rows of source to a panel (OUT) of shape (n_features, lanes), one per lane."""
    cdef const floating* values = <const floating*> source.values
    cdef intp lane, k
    memset(panel, 0, n_features * lanes * sizeof(floating))
    for lane in range(some.size):
        for k in range(source.starts[some.at[lane]], source.starts[some.at[lane] + 1]):
            panel[source.features[k] * lanes + lane] = values[k]


cdef void _cut_into_bands(
    Csr source, Span some, intp n_bands, floating* values, int32_t* offsets, int32_t* ends
) noexcept nogil:
    """Copy some rows of source, at most TILE: every row's first band, then every second, and so on.

    values, offsets : (the rows' stored values,), OUT
    ends : (n_bands, some.size), OUT
    """
    cdef int64_t reached[TILE]
    cdef intp lanes = loops.PANEL_BYTES // sizeof(floating), count = 0, band, i, k, end
    for i in range(some.size):
        reached[i] = source.starts[some.at[i]]
    for band in range(n_bands):
        for i in range(some.size):
            k, end = reached[i], source.starts[some.at[i] + 1]
            while k < end and source.features[k] < (band + 1) * BAND:
                values[count] = (<const floating*> source.values)[k]
                offsets[count] = source.features[k] * lanes
                count, k = count + 1, k + 1
            reached[i], ends[band * some.size + i] = k, count
