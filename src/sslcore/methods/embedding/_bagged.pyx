"""A kernel matrix times the share of clusterings that put its row and its column together."""

from libc.stdint cimport uint16_t

from sslcore.base.types cimport Span, intp
from sslcore.algebra.kernels._matrix cimport STRIDE, TILE, KernelMatrix


cdef extern from *:
    """
    #include "sslcore/base/simd.h"

    /* out[j] = the share of the runs in which `row` and row at[j] of `ids` agree. */
    VECTORISED void agreement(double *restrict out, const uint16_t *row, const uint16_t *ids,
                              ptrdiff_t n_runs, const ptrdiff_t *at, ptrdiff_t n)
    {
        for (ptrdiff_t j = 0; j < n; j++) {
            const uint16_t *other = ids + at[j] * n_runs;
            uint16_t count = 0;
            for (ptrdiff_t run = 0; run < n_runs; run++)
                count += row[run] == other[run];
            out[j] = count;
        }
        for (ptrdiff_t j = 0; j < n; j++)
            out[j] /= n_runs;
    }
    """
    void agreement(double*, const uint16_t*, const uint16_t*, intp, const intp*, intp) nogil


cdef class BaggedMatrix(KernelMatrix):
    """The base kernel matrix, times the share of runs in which two rows have one cluster id.

    row_ids : (base.n_rows, n_runs), IN
    column_ids : (base.n_columns, n_runs), IN
    """

    cdef KernelMatrix base
    cdef const uint16_t[:, ::1] row_ids, column_ids

    def __init__(self, KernelMatrix base, row_ids, column_ids):
        super().__init__(base.n_rows, base.n_columns, base.wide, base.is_threaded)
        self.base, self.row_ids, self.column_ids = base, row_ids, column_ids
        self.n_threads = min(self.n_threads, base.n_threads)

    cdef int compute(self, Span rows, Span columns, void* out, int thread) except -1 nogil:
        """Write one tile to out: (rows.size, columns.size) with rows STRIDE apart, OUT."""
        cdef double shares[TILE]
        cdef intp i, j
        self.base.compute(rows, columns, out, thread)
        for i in range(rows.size):
            agreement(
                shares, &self.row_ids[rows.at[i], 0], &self.column_ids[0, 0],
                self.row_ids.shape[1], columns.at, columns.size,
            )
            if self.wide:
                for j in range(columns.size):
                    (<double*> out)[i * STRIDE + j] *= shares[j]
            else:
                for j in range(columns.size):
                    (<float*> out)[i * STRIDE + j] *= <float> shares[j]
        return 0
