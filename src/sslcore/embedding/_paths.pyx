"""Shortest paths from many sources, by the queue-based Bellman-Ford-Moore algorithm.

LANES sources share each visit to a node, so that relaxing a link is a few vector instructions. The
lengths end at the one fixed point of the relaxation, in whichever order the nodes were visited.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from sslcore._base.parallel cimport check_interrupt, max_threads
from sslcore._base.types cimport intp, n_pieces


cdef extern from *:
    """
    #include "sslcore/_base/simd.h"
    #define LANES 16

    /* to = min(to, from + length) in each lane. Returns non-zero if any became shorter. */
    VECTORISED int64_t relax(double *restrict to, const double *restrict from, double length)
    {
        int64_t is_shorter = 0;
    #pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++) {
            double offer = from[lane] + length, known = to[lane];
            double best = offer < known ? offer : known;
            is_shorter |= bits64(best) ^ bits64(known);
            to[lane] = best;
        }
        return is_shorter;
    }
    """
    enum: LANES
    int64_t relax(double*, const double*, double) nogil


cdef struct Graph:
    const int64_t* starts
    const int32_t* ends
    const double* lengths
    intp size


def shorten(double[:, ::1] paths, const intp[::1] sources, links):
    """Replace the lengths of direct links by those of the shortest paths.

    paths : (n_nodes, n_sources), IN and OUT. On entry, paths[i, s] is the direct link from
        sources[s] to node i. A path may start with any such link, and then follows `links`.
    sources : (n_sources,), IN
    links : CSR of shape (n_nodes, n_nodes), IN
    """
    cdef const int64_t[::1] starts = links.indptr.astype(np.int64)
    cdef const int32_t[::1] ends = np.append(links.indices, 0).astype(np.int32)
    cdef const double[::1] lengths = np.append(links.data, 0)
    cdef intp n = paths.shape[0], m = paths.shape[1], n_threads = max_threads(), group
    cdef Graph graph = Graph(&starts[0], &ends[0], &lengths[0], n)
    cdef double[:, ::1] lanes = np.empty((n_threads, n * LANES))
    cdef int32_t[:, ::1] queues = np.empty((n_threads, n), dtype=np.int32)
    cdef unsigned char[:, ::1] marks = np.zeros((n_threads, n), dtype=np.uint8)
    for group in prange(n_pieces(m, LANES), nogil=True, schedule="dynamic", num_threads=n_threads):
        _shorten(
            graph, &paths[0, group * LANES], m, &sources[group * LANES],
            min(<intp> LANES, m - group * LANES),
            &lanes[threadid(), 0], &queues[threadid(), 0], &marks[threadid(), 0],
        )


cdef int _shorten(
    Graph graph, double* paths, intp stride, const intp* sources, intp count,
    double* lanes, int32_t* queue, unsigned char* is_queued,
) except -1 nogil:
    """Find the shortest paths from `count` sources, at most LANES.

    paths : (n_nodes, count) with rows `stride` apart, IN and OUT
    sources : (count,), IN
    lanes : (n_nodes, LANES), scratch
    queue, is_queued : (n_nodes,), scratch. is_queued is all 0 on entry and on return.

    The long direct links are added second, or each would be shortened one hop at a time.
    """
    cdef intp i, lane
    for i in range(graph.size * LANES):
        lanes[i] = INFINITY
    for lane in range(count):
        lanes[sources[lane] * LANES + lane], is_queued[sources[lane]] = 0, True
    _spread(graph, lanes, queue, is_queued)
    for i in range(graph.size):
        for lane in range(count):
            if paths[i * stride + lane] < lanes[i * LANES + lane]:
                lanes[i * LANES + lane], is_queued[i] = paths[i * stride + lane], True
    _spread(graph, lanes, queue, is_queued)
    for i in range(graph.size):
        for lane in range(count):
            paths[i * stride + lane] = lanes[i * LANES + lane]
    return 0


cdef int _spread(
    Graph graph, double* lanes, int32_t* queue, unsigned char* is_queued
) except -1 nogil:
    """Relax the links of the queued nodes, and of each node whose path shortens, until none does.

    lanes : (n_nodes, LANES), IN and OUT
    queue : (n_nodes,), scratch
    is_queued : (n_nodes,), IN, and cleared
    """
    cdef intp first = 0, length = 0, i, j, k
    cdef double interrupt_due = 0
    for i in range(graph.size):
        if is_queued[i]:
            queue[length] = i
            length += 1
    while length:
        if first % 65536 == 65535 or first == graph.size - 1:
            check_interrupt(&interrupt_due)
        i, first, length = queue[first], _wrapped(first + 1, graph.size), length - 1
        is_queued[i] = False
        for k in range(graph.starts[i], graph.starts[i + 1]):
            j = graph.ends[k]
            if relax(lanes + j * LANES, lanes + i * LANES, graph.lengths[k]) and not is_queued[j]:
                queue[_wrapped(first + length, graph.size)], is_queued[j] = j, True
                length += 1
    return 0


cdef inline intp _wrapped(intp place, intp size) noexcept nogil:
    return place - size if place >= size else place
