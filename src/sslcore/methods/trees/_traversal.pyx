"""Rows go down the trees eight at a time, with no branch on a row's values.

A block of rows is copied to tiles of integer keys that are ordered as the values are. A tile holds
eight rows, and a cache line for each column in use. A leaf is its own child and has the greatest
key as its threshold, so a row that has arrived waits there for the other seven.
"""

import numpy as np

cimport cython
from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.stdint cimport UINT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from sslcore.base._openmp cimport max_threads
from sslcore.base.types cimport intp, n_pieces


cdef enum:
    LANES = 8
    CACHED = 1 << 14  # keys and sums of a block that stay in the cache beside a small tree
    MOST = 1 << 20  # keys and sums of a block, at most


cdef struct Node:
    uint64_t threshold
    uint32_t offset  # of its column in a tile
    uint32_t child


@cython.final
cdef class Traversal:
    """An ensemble's nodes, packed for prediction. `places` maps a feature to a tile's column."""

    cdef uint64_t[:, ::1] room
    cdef Node* nodes
    cdef int32_t[::1] heights
    cdef const int32_t[::1] roots, children, leaf_outputs
    cdef const int64_t[::1] leaf_starts
    cdef const double[::1] leaf_values
    cdef readonly intp total_depth

    def __init__(self, trees, const int32_t[::1] places):
        """Pack a `TreeEnsemble`.

        places: (greatest feature + 1,) IN.
        """
        cdef const int32_t[::1] features = np.ascontiguousarray(trees.features)
        cdef const double[::1] thresholds = np.ascontiguousarray(trees.thresholds)
        cdef intp n_nodes = features.shape[0], i, child
        self.roots = np.ascontiguousarray(trees.roots)
        self.children = np.ascontiguousarray(trees.children)
        self.leaf_starts = np.ascontiguousarray(trees.leaf_starts)
        self.leaf_outputs = np.ascontiguousarray(trees.leaf_outputs)
        self.leaf_values = np.ascontiguousarray(trees.leaf_values)
        self.heights = np.zeros(n_nodes, np.int32)
        self.room = np.empty((n_nodes + 1, 2), np.uint64)
        self.nodes = <Node*> &self.room[0, 0]
        with nogil:
            for i in range(n_nodes - 1, -1, -1):
                child = self.children[i]
                if child < 0:
                    self.nodes[i] = Node(UINT64_MAX, 0, i)
                else:
                    self.nodes[i] = Node(_key(thresholds[i]), places[features[i]] * LANES, child)
                    self.heights[i] = 1 + max(self.heights[child], self.heights[child + 1])
            for i in range(self.roots.shape[0]):
                self.total_depth += self.heights[self.roots[i]]

    def add_leaves(self, const floating[:, :] X, const intp[::1] columns, double[:, ::1] sums):
        """Add to each row's sums the values of its leaves, tree after tree.

        X: (n_rows, n_columns) IN.
        columns: (n_used,) IN, the column of X for each column of a tile.
        sums: (n_rows, n_outputs) IN and OUT.
        """
        cdef intp n = X.shape[0], width = max(columns.shape[0], 1), block, first, size, tree
        cdef intp n_trees = self.roots.shape[0], per_row = width + sums.shape[1]
        # A large tree is read from memory once a block, so it gets as many rows as it has nodes.
        cdef intp wanted = max(CACHED // per_row, self.heights.shape[0] // max(n_trees, 1))
        cdef intp step = min(wanted, MOST // per_row, n_pieces(n, max_threads()))
        step = LANES * n_pieces(max(step, 1), LANES)
        cdef uint64_t[:, ::1] tiles = np.zeros((max_threads(), step * width), np.uint64)
        cdef uint32_t[:, ::1] reached = np.empty((max_threads(), step), np.uint32)
        for block in prange(
            n_pieces(n, step), nogil=True, schedule="dynamic", num_threads=max_threads()
        ):
            first = block * step
            size = min(step, n - first)
            _fill_tiles(X, first, size, columns, &tiles[threadid(), 0])
            for tree in range(n_trees):
                _descend(
                    self.nodes, self.roots[tree], self.heights[self.roots[tree]],
                    &tiles[threadid(), 0], width, size, &reached[threadid(), 0],
                )
                self._add_all(&reached[threadid(), 0], size, &sums[first, 0], sums.shape[1])

    cdef void _add_all(
        self, const uint32_t* reached, intp size, double* sums, intp n_outputs
    ) noexcept nogil:
        """Add each row's leaf.

        reached: (size,) IN. sums: (size, n_outputs) IN and OUT.
        """
        cdef intp i
        # The compiler unrolls the two commonest widths.
        if n_outputs == 1:
            for i in range(size):
                self._add(reached[i], sums + i, 1)
        elif n_outputs == 2:
            for i in range(size):
                self._add(reached[i], sums + 2 * i, 2)
        else:
            for i in range(size):
                self._add(reached[i], sums + n_outputs * i, n_outputs)

    cdef inline void _add(self, intp node, double* sums, intp n_outputs) noexcept nogil:
        """Add one leaf.

        sums: (n_outputs,) IN and OUT.
        """
        cdef intp leaf = ~self.children[node], k
        cdef intp first = self.leaf_starts[leaf], stop = self.leaf_starts[leaf + 1]
        if stop - first == n_outputs:
            for k in range(n_outputs):
                sums[k] += self.leaf_values[first + k]
        else:
            for k in range(first, stop):
                sums[self.leaf_outputs[k]] += self.leaf_values[k]


cdef inline uint64_t _key(double value) noexcept nogil:
    """Return an integer that is ordered as the value is."""
    cdef int64_t bits
    value += 0.0  # This turns -0 into 0.
    memcpy(&bits, &value, sizeof(bits))
    return <uint64_t> bits ^ (<uint64_t> (bits >> 63) | 1ULL << 63)


cdef void _fill_tiles(
    const floating[:, :] X, intp first, intp size, const intp[::1] columns, uint64_t* tiles
) noexcept nogil:
    """Write the keys of `size` rows from `first` on.

    X: (n_rows, n_columns) IN. columns: (n_used,) IN. tiles: (size / LANES, n_used, LANES) OUT.
    """
    cdef intp n_used = columns.shape[0], i, j
    cdef uint64_t* lane
    for i in range(size):
        lane = tiles + (i - i % LANES) * n_used + i % LANES
        for j in range(n_used):
            lane[j * LANES] = _key(X[first + i, columns[j]])


cdef inline uint32_t _step(const Node* node, const uint64_t* lane) noexcept nogil:
    return node.child + (lane[node.offset] > node.threshold)


cdef void _descend(
    const Node* nodes, uint32_t root, intp depth, const uint64_t* tile, intp width, intp size,
    uint32_t* reached,
) noexcept nogil:
    """Find the leaf of each row in one tree.

    nodes: (n_nodes,) IN. tile: (size / LANES, width, LANES) IN. reached: (size,) rounded up, OUT.
    """
    # Named variables stay in registers, where an array would be vectorised into slow gathers.
    cdef uint32_t a, b, c, d, e, f, g, h
    cdef uint64_t total, before
    cdef intp _tile, _level
    for _tile in range(n_pieces(size, LANES)):
        a = b = c = d = e = f = g = h = root
        before = 0
        for _level in range(depth):
            a, b = _step(nodes + a, tile), _step(nodes + b, tile + 1)
            c, d = _step(nodes + c, tile + 2), _step(nodes + d, tile + 3)
            e, f = _step(nodes + e, tile + 4), _step(nodes + f, tile + 5)
            g, h = _step(nodes + g, tile + 6), _step(nodes + h, tile + 7)
            # Children come after their parent, so the total stands still only if every row does.
            total = <uint64_t> a + b + c + d + e + f + g + h
            if total == before:
                break
            before = total
        reached[0], reached[1], reached[2], reached[3] = a, b, c, d
        reached[4], reached[5], reached[6], reached[7] = e, f, g, h
        tile += width * LANES
        reached += LANES
