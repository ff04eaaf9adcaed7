"""Passes over all the points: the exact neighbour search, and hashes that find equal rows."""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t, uint64_t

from sslcore.base._openmp cimport max_threads
from sslcore.base.types cimport Span, intp, n_pieces
from sslcore.algebra.kernels._matrix cimport STRIDE, TILE, KernelMatrix
from sslcore.geometry.neighbors.distance cimport (
    Focus,
    Points,
    borrow,
    distance_to,
    fingerprint,
    focus_on,
    next_within,
    release,
)
from sslcore.geometry.neighbors.lists cimport distance_of, insert


cdef extern from *:
    """
    /* Lower bounds on one query's squared distances: see ExactSearch. */
    #define DEFINE_BOUNDS(real, bits)                                                             \\
    VECTORISED void bounds##bits(float *restrict out, const real *products, real weight,          \\
                                 const real *weights, real own, const real *floors, ptrdiff_t n)  \\
    {                                                                                             \\
        for (ptrdiff_t j = 0; j < n; j++)                                                         \\
            out[j] = (own + floors[j]) - weight * (weights[j] * products[j]);                     \\
    }
    DEFINE_BOUNDS(float, 32)
    DEFINE_BOUNDS(double, 64)
    """
    void bounds32(float*, const float*, float, const float*, float, const float*, intp) nogil
    void bounds64(float*, const double*, double, const double*, double, const double*, intp) nogil


def fingerprints(points, bint rounded):
    """A 64-bit hash of each point, of shape (n_points,).

    It hashes the unscaled row, or if `rounded`, the scaled point in float32.
    """
    cdef Points x = borrow(points)
    cdef uint64_t[::1] out = np.empty(x.size, dtype=np.uint64)
    cdef intp i
    for i in prange(x.size, nogil=True, schedule="static", num_threads=max_threads()):
        out[i] = fingerprint(&x, i, rounded)
    return out.base


cdef class ExactSearch:
    """A brute-force search of every query against every point, by tiles of inner products p.

    The products only filter, since they are rounded or come from a PCA projection. Queries and
    points are each a ScanOperand, with `rows` in the matrix of products, `weights` w and `floors`
    f, such that f + f' - w w' p is a lower bound on a squared distance. Pairs that the bound cannot
    rule out are measured directly, so the filter never changes a result.

    If the queries are the points themselves, each pair is looked at once, and serves both lists.
    """

    cdef object owners
    cdef KernelMatrix products
    cdef Points queries, points
    cdef const intp[::1] query_rows, point_rows
    cdef const double[::1] query_weights, query_floors, point_weights, point_floors
    cdef double[:, ::1] query_buffers
    cdef double gain
    cdef readonly bint is_symmetric

    def __init__(self, KernelMatrix products, asking, asked, double gain):
        self.owners, self.products, self.gain = (asking, asked), products, gain
        self.queries, self.points = borrow(asking.points), borrow(asked.points)
        self.query_rows, self.point_rows = asking.rows, asked.rows
        self.query_weights, self.query_floors = asking.weights, asking.floors
        self.point_weights, self.point_floors = asked.weights, asked.floors
        self.is_symmetric = asking.points is asked.points
        self.query_buffers = np.zeros((products.n_threads, self.points.width))

    def fill(self, int64_t[:, ::1] keys, intp first, intp end):
        """Find the neighbours of the queries from first up to end.

        keys : (n_queries, k), IN and OUT. The neighbour lists; see lists.pxd.
        """
        cdef intp height = min(<intp> TILE, 64 * n_pieces(end - first, 8 * 64)), down, across
        cdef intp side = n_pieces(self.points.size, TILE), top, left
        for down in prange(
            n_pieces(end - first, height),
            nogil=True, schedule="dynamic", num_threads=self.products.n_threads,
        ):
            top = first + down * height
            for across in range(side):  # start at the diagonal: sorted rows fill their lists early
                left = (top // TILE + across) % side * TILE
                self._visit(
                    &keys[0, 0], keys.shape[1], top, min(height, end - top), left, False, threadid()
                )

    @property
    def n_diagonals(self):
        return n_pieces(self.points.size, TILE)

    def fill_diagonal(self, int64_t[:, ::1] keys, intp offset):
        """Do a part of a symmetric search: the tiles that lie `offset` right of the diagonal.

        keys : (n_points, k), IN and OUT

        Tiles that are `offset` apart share lists, so they take turns.
        """
        cdef intp n = self.points.size, turn, down
        for turn in range(2):
            for down in prange(
                n_pieces(n, TILE) - offset,
                nogil=True, schedule="dynamic", num_threads=self.products.n_threads,
            ):
                if turn == (down // offset % 2 if offset else 0):
                    self._visit(
                        &keys[0, 0], keys.shape[1], down * TILE, min(<intp> TILE, n - down * TILE),
                        (down + offset) * TILE, offset > 0, threadid(),
                    )

    cdef int _visit(
        self, int64_t* keys, intp k, intp top, intp height, intp left, bint is_mirrored, int thread
    ) except -1 nogil:
        """Compute and screen the tile of so many queries from `top` with the points from `left`."""
        cdef intp width = min(<intp> TILE, self.points.size - left)
        cdef void* tile = self.products.tile(
            Span(&self.query_rows[top], height), Span(&self.point_rows[left], width), thread
        )
        if self.products.wide:
            _screen(self, <double*> tile, top, height, left, width, keys, k, is_mirrored, thread)
        else:
            _screen(self, <float*> tile, top, height, left, width, keys, k, is_mirrored, thread)
        return 0


cdef void _screen(
    ExactSearch scan, const floating* tile, intp first, intp height, intp left, intp width,
    int64_t* keys, intp k, bint is_mirrored, int thread,
) noexcept nogil:
    """Measure and insert the pairs of one tile that the lower bound does not rule out.

    tile : (height, width), IN. Products of the queries from `first` with the points from `left`.
    keys : (n_queries, k), IN and OUT

    If the tile `is_mirrored`, it also stands for its transpose.
    """
    cdef floating weights[TILE]
    cdef floating floors[TILE]
    cdef floating weight, floor
    cdef float bounds[TILE]
    cdef float radii[TILE]
    cdef Focus query = Focus(&scan.query_buffers[thread, 0], 0)
    cdef int64_t* own
    cdef double distance
    cdef intp i, j, later
    for j in range(width):
        weights[j], floors[j] = scan.point_weights[left + j], scan.point_floors[left + j]
        radii[j] = distance_of(keys[(left + j) * k + k - 1]) if is_mirrored else 0
    for i in range(first, first + height):
        weight, floor = scan.query_weights[i], scan.query_floors[i]
        if floating is float:
            bounds32(bounds, tile, weight, weights, floor, floors, width)
        else:
            bounds64(bounds, tile, weight, weights, floor, floors, width)
        if is_mirrored:
            _offer(scan, &query, i, bounds, radii, left, width, keys, k)
        tile, own = tile + STRIDE, keys + i * k
        j = next_within(bounds, distance_of(own[k - 1]), 0, width)
        if j == width:
            continue
        focus_on(&query, &scan.queries, i)
        while j < width:
            later = next_within(bounds, distance_of(own[k - 1]), j + 1, width)
            if not (scan.is_symmetric and left + j == i or bounds[j] > distance_of(own[k - 1])):
                distance = distance_to(&query, &scan.points, left + j, left + min(later, width - 1))
                insert(own, k, scan.gain * distance, left + j)
            j = later
        release(&query, &scan.queries, i)


cdef inline void _offer(
    ExactSearch scan, Focus* query, intp i, const float* bounds, float* radii, intp left,
    intp width, int64_t* keys, intp k,
) noexcept nogil:
    """Insert query i in the lists of the points from `left`, where its bounds do not rule it out.

    bounds : (width,), IN
    radii : (width,), IN and OUT. The last distance in each of those lists.
    keys : (n_points, k), IN and OUT
    """
    cdef float excess[TILE]
    cdef int64_t* theirs
    cdef intp j
    for j in range(width):
        excess[j] = bounds[j] - radii[j]
    j = next_within(excess, 0, 0, width)
    if j == width:
        return
    focus_on(query, &scan.queries, i)
    while j < width:
        theirs = keys + (left + j) * k
        insert(theirs, k, scan.gain * distance_to(query, &scan.points, left + j, left + j), i)
        radii[j] = distance_of(theirs[k - 1])
        j = next_within(excess, 0, j + 1, width)
    release(query, &scan.queries, i)
