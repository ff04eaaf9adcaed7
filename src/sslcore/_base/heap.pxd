# The k indices of highest score, by a min-heap of keys: the score's rank, then the index.

from libc.stdint cimport int32_t, int64_t, uint32_t

from sslcore._base.types cimport intp


cdef extern from "sslcore/_base/simd.h":
    int32_t rank32(float x) noexcept nogil


cdef struct Best:
    int64_t* keys
    intp size
    intp capacity


cdef inline void _sink(Best* best, int64_t key) noexcept nogil:
    """Put key in the place of the root."""
    cdef intp place = 0, child = 1
    while child < best.size:
        child += child + 1 < best.size and best.keys[child + 1] < best.keys[child]
        if key <= best.keys[child]:
            break
        best.keys[place] = best.keys[child]
        place, child = child, 2 * child + 1
    best.keys[place] = key


cdef inline void offer(Best* best, float score, intp index) noexcept nogil:
    cdef int64_t key = rank32(score) * (<int64_t> 1 << 32) + index
    cdef intp place = best.size
    if place < best.capacity:
        best.size += 1
        while place > 0 and key < best.keys[(place - 1) // 2]:
            best.keys[place] = best.keys[(place - 1) // 2]
            place = (place - 1) // 2
        best.keys[place] = key
    elif place > 0 and key > best.keys[0]:
        _sink(best, key)


cdef inline intp index_at(const Best* best, intp place) noexcept nogil:
    return <uint32_t> best.keys[place]


cdef inline void sort_best_first(Best* best) noexcept nogil:
    """Order the keys for reading; no more may be offered."""
    cdef intp size = best.size
    cdef int64_t worst
    while best.size > 1:
        worst = best.keys[0]
        best.size -= 1
        _sink(best, best.keys[best.size])
        best.keys[best.size] = worst
    best.size = size
