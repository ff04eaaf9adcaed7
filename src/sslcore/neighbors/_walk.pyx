"""A search along the links of a graph: a neighbour's neighbour is a likely neighbour.

A query writes only its own list and the links stand still, so no thread waits for another and
their number never changes a result.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memmove, memset

from sslcore._base.parallel cimport check_interrupt, max_threads
from sslcore._base.types cimport intp, n_pieces
from sslcore.neighbors.distance cimport (
    Focus,
    Points,
    borrow,
    distance_to,
    focus_on,
    next_within,
    prefetch_bytes,
    prefetch_place,
    release,
    projected_distances,
)
from sslcore.neighbors.lists cimport distance_of, holds, index_of, insert


cdef enum:
    BATCH = 2048  # queries between two looks for Ctrl-C


def link(const int64_t[:, ::1] keys, intp width):
    """Each point's list, then those that list it, by the place they give it; -1 fills the rest."""
    cdef intp n = keys.shape[0], k = keys.shape[1], i, j, place
    cdef int32_t[:, ::1] links = np.full((n, width), -1, dtype=np.int32)
    cdef int32_t[::1] counts = np.zeros(n, dtype=np.int32)
    cdef uint8_t[:, ::1] is_one_way = np.empty((k, n), dtype=np.uint8)
    with nogil:
        for i in prange(n, schedule="static"):
            for place in range(k):
                j = links[i, place] = index_of(keys[i, place])
                counts[i] += j >= 0
                is_one_way[place, i] = j >= 0 and not holds(&keys[j, 0], k, i)
        for place in range(k):
            for i in range(n):
                if is_one_way[place, i]:
                    j = links[i, place]
                    if counts[j] < width:
                        links[j, counts[j]] = i
                        counts[j] += 1
    return links.base


def reciprocate(int64_t[:, ::1] keys):
    """Offer each point to those that it lists: the distance is known already."""
    cdef intp n = keys.shape[0], k = keys.shape[1], i, j, place
    with nogil:
        for i in range(n):
            for place in range(k):
                if i + 1 < n:
                    prefetch_bytes(&keys[max(index_of(keys[i + 1, place]), 0), 0], 8 * k)
                j = index_of(keys[i, place])
                if j >= 0 and not holds(&keys[j, 0], k, i):
                    insert(&keys[j, 0], k, distance_of(keys[i, place]), i)


cdef class GraphSearch:
    """Searches among `points`, from some seeds each.

    A sketch is a projection, so its distances fall short of the true ones, and among a query's
    candidates by similar amounts. A candidate is measured only if it would enter the list with the
    least shortfall seen so far.
    """

    cdef object owners
    cdef Points points, queries
    cdef const float[:, ::1] projected, query_projection
    cdef const int32_t[:, ::1] links, seeds
    cdef int64_t[:, ::1] keys
    cdef double gain
    cdef bint skip_self
    cdef int32_t[:, ::1] seen_by, fresh
    cdef uint8_t[:, ::1] is_new
    cdef float[:, ::1] estimates
    cdef double[:, ::1] spread

    def __init__(self, points, projected, links, double gain):
        self.owners, self.points = points, borrow(points)
        self.projected, self.links, self.gain = projected, links, gain

    def fill(self, keys, queries, query_projection, seeds):
        """Fill these empty lists. If `queries` is `points`, none is its own neighbour."""
        cdef int threads = max_threads()
        cdef intp n = len(queries), most = max(seeds.shape[1], keys.shape[1] * self.links.shape[1])
        most = min(most, self.points.size)
        cdef intp batch, first, end, i
        cdef double due = 0
        self.keys, self.queries, self.query_projection = keys, borrow(queries), query_projection
        self.seeds, self.skip_self = seeds, queries is self.owners
        self.seen_by = np.zeros((threads, self.points.size), dtype=np.int32)
        self.fresh = np.empty((threads, most + 16), dtype=np.int32)
        self.estimates = np.empty((threads, most + 16), dtype=np.float32)
        self.is_new = np.empty((threads, keys.shape[1] + 64), dtype=np.uint8)
        self.spread = np.zeros((threads, self.points.width))
        with nogil:
            for batch in range(n_pieces(n, BATCH)):
                check_interrupt(&due)
                first, end = batch * BATCH, min((batch + 1) * BATCH, n)
                for i in prange(first, end, schedule="dynamic", chunksize=128, num_threads=threads):
                    self._search(i, threadid())

    cdef void _search(self, intp i, int thread) noexcept nogil:
        """In waves, each through the links of all that the last one added, so memory streams."""
        cdef int64_t* keys = &self.keys[i, 0]
        cdef int32_t* fresh = &self.fresh[thread, 0]
        cdef float* estimates = &self.estimates[thread, 0]
        cdef uint8_t* is_new = &self.is_new[thread, 0]  # by place in the list
        cdef const int32_t* links
        cdef intp k = self.keys.shape[1], width = self.links.shape[1], count, c, due, place
        cdef Focus query = Focus(&self.spread[thread, 0], 0)
        cdef float shortfall = INFINITY, limit = INFINITY, distance
        if self.skip_self:
            self.seen_by[thread, i] = i + 1
        focus_on(&query, &self.queries, i)
        count = self._gather(i, &self.seeds[i, 0], self.seeds.shape[1], 0, thread)
        while count:
            memset(is_new, False, k)
            count = self._screen(i, count, limit, thread)
            due = 0
            while due < count:
                c, due = due, next_within(estimates, limit, due + 1, count)
                if estimates[c] > limit:
                    continue
                distance = self.gain * distance_to(
                    &query, &self.points, fresh[c], fresh[due if due < count else c]
                )
                shortfall = min(shortfall, distance - estimates[c])
                place = insert(keys, k, distance, fresh[c])
                if place < k:
                    prefetch_bytes(&self.links[fresh[c], 0], width * sizeof(int32_t))
                    memmove(is_new + place + 1, is_new + place, k - 1 - place)
                    is_new[place] = True
                if index_of(keys[k - 1]) >= 0:
                    limit = distance_of(keys[k - 1]) - shortfall
            count = 0
            for place in range(k):
                if is_new[place]:
                    links = &self.links[index_of(keys[place]), 0]
                    count = self._gather(i, links, width, count, thread)
        release(&query, &self.queries, i)

    cdef inline intp _gather(
        self, intp i, const int32_t* links, intp width, intp count, int thread
    ) noexcept nogil:
        """Add to the `count` in `fresh` those links that query i has not seen; count them all."""
        cdef int32_t* seen_by = &self.seen_by[thread, 0]
        cdef int32_t* fresh = &self.fresh[thread, 0]
        cdef int32_t j
        cdef intp c
        for c in range(width):
            j = links[c]
            if j < 0:
                break
            fresh[count] = j
            count += seen_by[j] != i + 1
            seen_by[j] = i + 1
        return count

    cdef inline intp _screen(self, intp i, intp count, float limit, int thread) noexcept nogil:
        """Keep those of `fresh` whose sketch is within the limit, with their `estimates`."""
        cdef int32_t* fresh = &self.fresh[thread, 0]
        cdef float* estimates = &self.estimates[thread, 0]
        cdef intp c, kept = 0
        projected_distances(
            estimates, &self.query_projection[i, 0], &self.projected[0, 0], self.projected.shape[1],
            fresh, count,
        )
        for c in range(count):
            fresh[kept], estimates[kept] = fresh[c], estimates[c]
            kept += estimates[c] <= limit
        for c in range(kept):
            prefetch_place(&self.points, fresh[c])
        return kept
