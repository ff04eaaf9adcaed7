"""The compiled passes of Lloyd's algorithm for k-means.

Inner products with the centres are taken in float32, by BLAS or by sparse panels. If they cannot
tell a point's two nearest centres apart, its distances are computed directly in float64. So a label
is always that of the nearest centre, whatever the batch or the number of threads.

Hamerly's bounds skip the points whose centre cannot have changed, and the cluster sums are updated
only for points that change clusters.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from sslcore.base._openmp cimport max_threads
from sslcore.base.blas cimport inner_products
from sslcore.base.parallel cimport check_interrupt
from sslcore.base.types cimport intp, n_pieces
from sslcore.geometry.neighbors.distance cimport Points, borrow

from sslcore.base.blocks import aligned_zeros


cdef extern from "sslcore/geometry/clustering/lloyd.h" nogil:
    enum: LANES
    void shift_point(float*, const Points*, intp, const double*)
    void add_point(double*, const Points*, intp, double)
    double distance_from(const Points*, intp, const double*, double)
    void lane_products(
        float*, intp, const Points*, const intp*, intp, double, const float*, intp, float*
    )
    void keep_two_least(float*, float*, int32_t*, const float*, float, int32_t, intp)


cdef enum:
    HEIGHT = 256  # points in a tile, at most
    STRIDE = HEIGHT + 16
    BREADTH = 256  # centres in a tile of dense products
    SCRATCH = 1 << 18  # a tile has fewer points, where they would hold more values than this


cdef class Lloyd:
    """The state of k-means on some `Points`: `size` centres of at most `capacity`, and labels.

    A label is -1 until it is assigned. `upper` bounds each point's distance to its own centre from
    above, and `lower` its distance to any other from below. `drifts` holds how far each centre has
    moved since the last assignment.
    """

    cdef object owner
    cdef Points x
    cdef bint is_spherical
    cdef readonly intp size
    cdef double[:, ::1] at, sums
    cdef double[::1] square_norms, floors, drifts
    cdef intp[::1] counts
    cdef unsigned char[::1] is_stale
    cdef const double[::1] origin  # subtracted before products, to reduce rounding error
    cdef float[:, ::1] shifted  # the centres less the origin, as rows or as panels
    cdef int32_t[::1] label, counted_in
    cdef double[::1] half_norms, upper, lower
    cdef float[:, ::1] tiles, gathered
    cdef intp height
    cdef double values_per_point, slack, interrupt_due

    def __init__(self, points, intp capacity, bint is_spherical=False):
        self.owner, self.x, self.is_spherical = points, borrow(points), is_spherical
        cdef intp n = self.x.size, d = self.x.width, n_threads = max_threads()
        self.at, self.sums = np.zeros((2, capacity, d))
        self.square_norms, self.floors, self.drifts = np.zeros((3, capacity))
        self.counts, self.is_stale = np.zeros(capacity, np.intp), np.zeros(capacity, np.uint8)
        self.label, self.counted_in = np.full((2, n), -1, dtype=np.int32)
        self.half_norms, self.upper, self.lower = np.full((3, n), -1.0)
        self.values_per_point = points.stored_per_point
        self.slack = 2.5e-7 * (4 + sqrt(self.values_per_point))
        self.tiles = np.empty((n_threads, BREADTH * STRIDE), np.float32)
        if self.x.features:
            self.origin, self.height = np.zeros(d), HEIGHT
            self.shifted = aligned_zeros(n_pieces(capacity, LANES), d * LANES)
            self.gathered = aligned_zeros(n_threads, HEIGHT * LANES)
        else:
            self.origin, self.height = points.median(), max(1, min(<intp> HEIGHT, SCRATCH // d))
            self.shifted = np.zeros((capacity, d), np.float32)
            self.gathered = np.empty((n_threads, self.height * d), np.float32)

    @property
    def centres(self):
        """A view of the centres, of shape (size, n_features)."""
        return np.asarray(self.at)[:self.size]

    @property
    def labels(self):
        """A view of each point's cluster, of shape (n_points,)."""
        return np.asarray(self.label)

    @property
    def sizes(self):
        """The number of points in each cluster at the last `count`, of shape (size,)."""
        return np.asarray(self.counts)[:self.size]

    def place(self, centres):
        """Replace the centres by `centres` (IN), of shape (k, n_features)."""
        self.size = len(centres)
        self.centres[:] = centres
        cdef intp c
        for c in range(self.size):
            self._refresh(c)
            self.drifts[c] = INFINITY

    def add_centres(self, const intp[::1] candidates, const double[::1] bars):
        """Add as a centre each candidate that is far enough from those added in this call.

        candidates : (n_candidates,), IN. Indices of points.
        bars : (n_candidates,), IN. The squared distance that each candidate must exceed.
        """
        cdef intp first = self.size, t, c
        with nogil:
            for t in range(candidates.shape[0]):
                if self.size == self.at.shape[0]:
                    break
                check_interrupt(&self.interrupt_due)
                for c in range(first, self.size):
                    if self._distance(candidates[t], c) <= bars[t]:
                        break
                else:
                    memset(&self.at[self.size, 0], 0, self.x.width * sizeof(double))
                    add_point(&self.at[self.size, 0], &self.x, candidates[t], 1)
                    self._refresh(self.size)
                    self.drifts[self.size] = INFINITY
                    self.size += 1

    def assign(self):
        """Give each point the label of its nearest centre. Ties go to the first centre."""
        cdef double largest = 0, runner_up = 0
        cdef intp fastest = -1, c, part, span = 4 * self.height
        for c in range(self.size):
            if self.drifts[c] > largest:
                fastest, largest, runner_up = c, self.drifts[c], largest
            else:
                runner_up = max(runner_up, self.drifts[c])
        cdef intp n_parts = n_pieces(self.x.size, span)
        for part in prange(n_parts, nogil=True, schedule="dynamic", use_threads_if=n_parts > 1,
                           num_threads=self.tiles.shape[0]):
            self._assign(
                part * span, min(part * span + span, self.x.size), fastest, largest, runner_up,
                threadid(),
            )
        self.drifts[:] = 0

    def square_distances(self):
        """Each point's squared distance to its own centre, of shape (n_points,)."""
        cdef double[::1] out = np.empty(self.x.size)
        cdef intp i, n = self.x.size
        for i in prange(
            n, nogil=True, schedule="static", use_threads_if=n > 4 * HEIGHT,
            num_threads=max_threads(),
        ):
            out[i] = self._distance(i, self.label[i])
        return out.base

    def relabel(self, const intp[::1] points, const intp[::1] labels):
        """Force labels on the points at these indices. Both arrays are (n_changed,), IN."""
        cdef intp t
        for t in range(points.shape[0]):
            self.label[points[t]], self.upper[points[t]] = labels[t], INFINITY
            self.lower[points[t]] = 0

    def count(self):
        """Bring the clusters' sums up to date, and return how many points changed clusters."""
        cdef intp i, n_moved = 0
        with nogil:
            for i in range(self.x.size):
                if self.label[i] != self.counted_in[i]:
                    if self.counted_in[i] >= 0:
                        self._add(i, self.counted_in[i], -1)
                    self._add(i, self.label[i], 1)
                    self.counted_in[i] = self.label[i]
                    n_moved += 1
        return n_moved

    def move(self):
        """Move each centre to its cluster's mean, or mean direction. Empty clusters stay put."""
        cdef intp c, size = self.size
        for c in prange(
            size, nogil=True, schedule="static", use_threads_if=size * self.x.width > SCRATCH,
            num_threads=max_threads(),
        ):
            if self.is_stale[c] and self.counts[c]:
                self._move(c)

    cdef void _add(self, intp i, intp c, int sign) noexcept nogil:
        """Add point i to the sum and count of cluster c, or remove it if sign is -1."""
        add_point(&self.sums[c, 0], &self.x, i, sign)
        self.counts[c] += sign
        self.is_stale[c] = True

    cdef void _move(self, intp c) noexcept nogil:
        """Move centre c to its cluster's mean or mean direction, and record the drift."""
        cdef double* at = &self.at[c, 0]
        cdef const double* total = &self.sums[c, 0]
        cdef double divisor = self.counts[c], drift = 0, value
        cdef intp j
        if self.is_spherical:
            divisor = 0
            for j in range(self.x.width):
                divisor += total[j] * total[j]
            divisor = sqrt(divisor)
            if divisor < 1e-9:  # the directions cancel
                return
        for j in range(self.x.width):
            value = total[j] / divisor
            drift += (value - at[j]) * (value - at[j])
            at[j] = value
        self.drifts[c], self.is_stale[c] = self.drifts[c] + sqrt(drift), False
        self._refresh(c)

    cdef void _refresh(self, intp c) noexcept nogil:
        """Recompute centre c's shifted float32 copy and its norms."""
        cdef intp j, step = LANES if self.x.features else 1
        cdef float* out = &self.shifted[c // step, c % step]
        cdef const double* at = &self.at[c, 0]
        cdef double square_norm = 0, twice_floor = 0
        for j in range(self.x.width):
            out[j * step] = <float> (at[j] - self.origin[j])
            square_norm += at[j] * at[j]
            twice_floor += (at[j] - self.origin[j]) * (at[j] - self.origin[j])
        self.square_norms[c], self.floors[c] = square_norm, (1 - self.slack) * twice_floor / 2

    cdef inline double _distance(self, intp i, intp c) noexcept nogil:
        return distance_from(&self.x, i, &self.at[c, 0], self.square_norms[c])

    cdef int _assign(
        self, intp first, intp end, intp fastest, double largest, double runner_up, int thread
    ) except -1 nogil:
        """Update the bounds of the points from first to end, and reassign where they overlap.

        `fastest` is the centre that drifted most, by `largest`; no other drifted beyond
        `runner_up`.
        """
        cdef intp unsettled[HEIGHT]
        cdef intp i, count = 0
        if thread == 0:  # only the calling thread can see Ctrl-C
            check_interrupt(&self.interrupt_due)
        for i in range(first, end):
            if self.label[i] >= 0:
                self.upper[i] += self.drifts[self.label[i]]
                self.lower[i] -= runner_up if self.label[i] == fastest else largest
            if not self.upper[i] < self.lower[i]:
                unsettled[count] = i
                count += 1
            if count == self.height or (count and i == end - 1):
                self._search(unsettled, count, thread)
                count = 0
        return 0

    cdef void _search(self, const intp* points, intp count, int thread) noexcept nogil:
        """Assign the `points` (IN), of shape (count,), from float32 inner products.

        With z and c measured from the origin, ½‖z - c‖² = ½‖z‖² + ½‖c‖² - z·c. The float32 product
        is within slack (½‖z‖² + ½‖c‖²) of z·c, which gives an upper and a lower bound.
        """
        cdef float least[HEIGHT]
        cdef float second[HEIGHT]
        cdef int32_t nearest[HEIGHT]
        cdef float* tile = &self.tiles[thread, 0]
        cdef intp d = self.x.width, step = LANES if self.x.features else BREADTH
        cdef intp t, i, c, part, breadth
        cdef double upper, lower
        for t in range(count):
            i, least[t], second[t], nearest[t] = points[t], INFINITY, INFINITY, 0
            if self.half_norms[i] < 0:
                self.half_norms[i] = distance_from(&self.x, i, &self.origin[0], 0) / 2
            if not self.x.features:
                shift_point(&self.gathered[thread, t * d], &self.x, i, &self.origin[0])
        for part in range(n_pieces(self.size, step)):
            breadth = min(step, self.size - part * step)
            if self.x.features:
                lane_products(
                    tile, STRIDE, &self.x, points, count, self.values_per_point,
                    &self.shifted[part, 0], breadth, &self.gathered[thread, 0],
                )
            else:
                inner_products(
                    breadth, count, d, &self.shifted[part * step, 0], d,
                    &self.gathered[thread, 0], d, <float> 0, tile, STRIDE,
                )
            for c in range(part * step, part * step + breadth):
                keep_two_least(
                    least, second, nearest, tile + (c - part * step) * STRIDE,
                    self.floors[c], c, count,
                )
        for t in range(count):
            i = points[t]
            upper = least[t] + (1 + self.slack) * self.half_norms[i]
            upper += 2.01 * self.slack * self.floors[nearest[t]]
            lower = second[t] + (1 - self.slack) * self.half_norms[i]
            if 0 <= upper < lower:
                self.label[i] = nearest[t]
                self.upper[i], self.lower[i] = sqrt(2 * upper), sqrt(2 * lower)
            else:
                self._assign_exactly(i)

    cdef void _assign_exactly(self, intp i) noexcept nogil:
        """Assign point i from float64 distances. A tie within rounding goes to the first centre."""
        cdef double least = INFINITY, second = INFINITY, distance
        cdef intp c
        self.label[i] = 0
        for c in range(self.size):
            distance = self._distance(i, c)
            if distance < (1 - 1e-13) * least:
                self.label[i], least, second = c, distance, least
            elif distance < second:
                second = distance
        self.upper[i], self.lower[i] = sqrt(least), sqrt(second)
