"""The trees of a forest, grown depth first.

Gini impurity is the squared error of one-hot targets, so both have one gain. If a node has weight
W and mean m, and its left part has weight V and weighted sum L, the squared error falls by

    |L - V m|² W / (V (W - V)).

No node sorts by comparisons. Each column is sorted once, and a node marks its rows' ranks in a bit
set and reads them back in order.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic
from cython.parallel cimport prange
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from sslcore.base._openmp cimport max_threads
from sslcore.base.types cimport intp
from sslcore.methods.trees._nodes cimport NodeTable
from sslcore.methods.trees.splitting cimport draw_between, halfway, interpolate, lowest_bit, uniform


cdef enum:
    CLOCKED = 4096  # rows of nodes between looks at the clock

cdef double TURN = 0.1  # seconds of growth between looks at Ctrl-C
cdef double TIE = 1e-11  # Gains this close, as a share of the node's impurity, are equal.


cdef struct Pending:
    intp node, first, size
    intp n_constant  # The first so many of `drawn` are constant in an ancestor.


cdef struct Split:
    intp column
    double threshold, gain


def grow_trees(problem, const uint64_t[::1] seeds, progress):
    """Grow a tree from each seed, and return tables that hold the trees in order.

    seeds: (n_trees,) IN.
    """
    cdef intp n_trees = seeds.shape[0], n_threads = min(max_threads(), n_trees), i, n_done = 0
    growers = [
        Grower(problem, seeds, i * n_trees // n_threads, (i + 1) * n_trees // n_threads)
        for i in range(n_threads)
    ]
    cdef size_t[::1] addresses = np.array([id(grower) for grower in growers], np.uintp)
    while n_done < n_trees:
        for i in prange(
            n_threads, nogil=True, schedule="static", chunksize=1, num_threads=max_threads()
        ):
            (<Grower> <void*> addresses[i]).advance(monotonic() + TURN)
        PyErr_CheckSignals()
        n_done = sum([(<Grower> grower).n_done for grower in growers])
        progress(<double> n_done / n_trees)
    return [(<Grower> grower).table for grower in growers]


@cython.final
cdef class Grower:
    """One thread's trees. Growth can pause between any two nodes."""

    # These are shared by all threads. `ForestProblem` gives their shapes.
    cdef const double[:, ::1] columns, targets
    cdef const int32_t[:, ::1] order, ranks
    cdef const int32_t[::1] codes
    cdef const double[::1] row_weights
    cdef const uint64_t[::1] seeds
    cdef intp n_rows, n_columns, n_outputs, max_features, min_leaf
    cdef bint has_classes, bootstrap, random_thresholds

    # These belong to the tree. A node's rows are a run of `members`.
    cdef NodeTable table
    cdef intp first_tree, n_trees, n_done, n_pending
    cdef uint64_t state
    cdef intp[:, ::1] stack
    cdef int32_t[::1] members, spare, drawn
    cdef double[::1] weights, values
    cdef uint64_t[::1] marks, marked_words

    # These belong to the node. `present` lists its classes.
    cdef double weight, tie
    cdef double[::1] mean, left
    cdef int32_t[::1] present
    cdef intp n_present

    def __init__(self, problem, seeds, intp first_tree, intp stop_tree):
        self.columns, self.order, self.ranks = problem.columns, problem.order, problem.ranks
        self.codes, self.targets, self.row_weights = problem.codes, problem.targets, problem.weights
        self.n_columns, self.n_rows = problem.columns.shape
        self.n_outputs, self.min_leaf = problem.n_outputs, problem.min_leaf
        self.max_features, self.seeds = problem.max_features, seeds
        self.has_classes, self.bootstrap = problem.codes is not None, problem.bootstrap
        self.random_thresholds = problem.order is None

        self.first_tree, self.n_trees = first_tree, stop_tree - first_tree
        self.table = NodeTable(self.n_trees, self.n_outputs)
        self.stack = np.empty((self.n_rows + 1, 4), np.intp)
        self.members, self.spare = np.empty((2, self.n_rows + 1), np.int32)
        self.drawn = np.empty(self.n_columns, np.int32)
        self.weights, self.values = np.empty((2, self.n_rows))
        self.marks = np.zeros(self.n_rows // 64 + 1, np.uint64)
        self.marked_words = np.zeros(self.n_rows // 4096 + 1, np.uint64)
        self.mean, self.left = np.zeros((2, self.n_outputs))
        self.present = np.empty(self.n_outputs, np.int32)

    cdef int advance(self, double deadline) except -1 nogil:
        """Grow nodes until the trees are done or the deadline has passed."""
        cdef Pending* stack = <Pending*> &self.stack[0, 0]
        cdef intp unclocked = 0
        while self.n_done < self.n_trees:
            if self.n_pending == 0:
                stack[0] = Pending(self.table.add_root(), 0, self._start_tree(), 0)
                self.n_pending = 1
            self.n_pending -= 1
            unclocked += stack[self.n_pending].size
            self.n_pending += self._grow_node(stack + self.n_pending)
            self.n_done += self.n_pending == 0
            if unclocked > CLOCKED:
                unclocked = 0
                if monotonic() > deadline:
                    break
        return 0

    cdef intp _start_tree(self) noexcept nogil:
        """Draw the next tree's rows, and return their number."""
        cdef intp tree = self.first_tree + self.n_done, size = 0, i, turn
        self.state = self.seeds[tree]
        for i in range(self.n_columns):
            self.drawn[i] = i
        self.weights[:] = 0
        for turn in range(self.n_rows):
            i = draw_between(&self.state, 0, self.n_rows) if self.bootstrap else turn
            self.weights[i] += self.row_weights[i]
        for i in range(self.n_rows):
            self.members[size] = i
            size += self.weights[i] > 0
        return size

    cdef intp _grow_node(self, Pending* top) except -1 nogil:
        """Make the node a leaf or put its children in its place, and return how many it has.

        top: (2,) the node IN, its children OUT.
        """
        cdef Pending at = top[0]
        cdef int32_t* rows = &self.members[at.first]
        cdef Split best = Split(-1, 0, -INFINITY)
        cdef bint is_mixed
        if self.has_classes:
            is_mixed = self._count_classes(rows, at.size)
        else:
            is_mixed = self._average_targets(rows, at.size)
        if is_mixed and at.size >= 2 * self.min_leaf:
            at.n_constant = self._search(rows, at.size, at.n_constant, &best)
        if best.column < 0:
            self.table.make_leaf(at.node, &self.mean[0])
            return 0
        cdef intp n_left = self._partition(rows, at.size, best)
        cdef intp left = self.table.split(at.node, best.column, best.threshold, max(best.gain, 0))
        top[0] = Pending(left + 1, at.first + n_left, at.size - n_left, at.n_constant)
        top[1] = Pending(left, at.first, n_left, at.n_constant)
        return 2

    cdef bint _count_classes(self, const int32_t* rows, intp size) noexcept nogil:
        """Find the node's weight and class shares, and return whether it has several classes.

        rows: (size,) IN.
        """
        cdef double weight = 0
        cdef intp i, k
        for i in range(self.n_present):
            self.mean[self.present[i]] = 0
        self.n_present = 0
        for i in range(size):
            k = self.codes[rows[i]]
            if self.mean[k] == 0:
                self.present[self.n_present] = k
                self.n_present += 1
            self.mean[k] += self.weights[rows[i]]
            weight += self.weights[rows[i]]
        for i in range(self.n_present):
            self.mean[self.present[i]] /= weight
        self.weight, self.tie = weight, TIE * weight
        return self.n_present > 1

    cdef bint _average_targets(self, const int32_t* rows, intp size) noexcept nogil:
        """Find the node's weight and mean, and return whether its targets differ.

        rows: (size,) IN.
        """
        cdef const double* origin = &self.targets[rows[0], 0]
        cdef double weight = 0, spread = 0, w, difference
        cdef intp i, k
        memset(&self.mean[0], 0, self.n_outputs * sizeof(double))
        # Differences from the first row are exactly 0 in a pure node.
        for i in range(size):
            w = self.weights[rows[i]]
            weight += w
            for k in range(self.n_outputs):
                difference = self.targets[rows[i], k] - origin[k]
                self.mean[k] += w * difference
                spread += w * difference * difference
        for k in range(self.n_outputs):
            self.mean[k] = origin[k] + self.mean[k] / weight
        self.weight, self.tie = weight, TIE * spread
        return spread > 0

    cdef intp _search(
        self, const int32_t* rows, intp size, intp n_constant, Split* best
    ) noexcept nogil:
        """Try max_features columns that vary in the node, and return how many are known not to.

        rows: (size,) IN.
        """
        cdef intp n_drawn = n_constant, column
        cdef bint varies
        while n_drawn < self.n_columns and n_drawn - n_constant < self.max_features:
            self._swap(n_drawn, draw_between(&self.state, n_drawn, self.n_columns))
            column = self.drawn[n_drawn]
            if self.random_thresholds:
                varies = self._try_random_threshold(column, rows, size, best)
            else:
                varies = self._try_all_thresholds(column, rows, size, best)
            if not varies:
                self._swap(n_constant, n_drawn)
                n_constant += 1
            n_drawn += 1
        return n_constant

    cdef inline void _swap(self, intp i, intp j) noexcept nogil:
        self.drawn[i], self.drawn[j] = self.drawn[j], self.drawn[i]

    cdef bint _try_random_threshold(
        self, intp column, const int32_t* rows, intp size, Split* best
    ) noexcept nogil:
        """Offer a split at a uniform point of the column's range, and return whether it varies.

        rows: (size,) IN.
        """
        cdef const double* x = &self.columns[column, 0]
        cdef double* values = &self.values[0]
        cdef int32_t* chosen = &self.spare[0]
        cdef double low = x[rows[0]], high = low, value, weight = 0, norm = 0
        cdef intp i, k, n_left = 0
        for i in range(size):
            values[i] = value = x[rows[i]]
            low, high = min(low, value), max(high, value)
        if low == high:
            return False
        cdef double threshold = interpolate(low, high, uniform(&self.state))
        for i in range(size):
            chosen[n_left] = rows[i]
            n_left += values[i] <= threshold
        if min(n_left, size - n_left) < self.min_leaf:
            return True
        if self.has_classes:
            for i in range(n_left):
                self.left[self.codes[chosen[i]]] += self.weights[chosen[i]]
                weight += self.weights[chosen[i]]
            for i in range(self.n_present):
                k = self.present[i]
                value = self.left[k] - weight * self.mean[k]
                norm += value * value
                self.left[k] = 0
        else:
            for i in range(n_left):
                weight += self.weights[chosen[i]]
                norm = self._move_left(chosen[i])
            memset(&self.left[0], 0, self.n_outputs * sizeof(double))
        if self._beats(norm, weight, best):
            best[0] = Split(column, threshold, self._gain(norm, weight))
        return True

    cdef bint _try_all_thresholds(
        self, intp column, const int32_t* rows, intp size, Split* best
    ) noexcept nogil:
        """Offer each split of the column, and return whether it varies.

        rows: (size,) IN.
        """
        cdef const double* x = &self.columns[column, 0]
        cdef int32_t* ranked = &self.spare[0]
        cdef double weight = 0, squares = 0, product = 0, mean_norm = 0, w, norm, low, high
        cdef intp i = 1, k
        while i < size and x[rows[i]] == x[rows[0]]:
            i += 1
        if i == size:
            return False
        self._sort(column, rows, size, ranked)
        for i in range(self.n_present):
            mean_norm += self.mean[self.present[i]] * self.mean[self.present[i]]
        for i in range(size - self.min_leaf):
            w = self.weights[ranked[i]]
            weight += w
            if self.has_classes:
                # |L - V m|² = L·L - 2 V L·m + V² m·m, and a row changes one entry of L.
                k = self.codes[ranked[i]]
                squares += w * (2 * self.left[k] + w)
                product += w * self.mean[k]
                self.left[k] += w
                norm = squares + weight * (weight * mean_norm - 2 * product)
            else:
                norm = self._move_left(ranked[i])
            # Values are read last, because in a large table they are seldom in the cache.
            if self._beats(norm, weight, best) and i + 1 >= self.min_leaf:
                low, high = x[ranked[i]], x[ranked[i + 1]]
                if low < high:
                    best[0] = Split(column, halfway(low, high), self._gain(norm, weight))
        if self.has_classes:
            for i in range(self.n_present):
                self.left[self.present[i]] = 0
        else:
            memset(&self.left[0], 0, self.n_outputs * sizeof(double))
        return True

    cdef inline double _move_left(self, intp row) noexcept nogil:
        """Add a row's weighted residuals to the left sums, and return |L - V m|²."""
        cdef double w = self.weights[row], norm = 0
        cdef intp k
        for k in range(self.n_outputs):
            self.left[k] += w * (self.targets[row, k] - self.mean[k])
            norm += self.left[k] * self.left[k]
        return norm

    cdef inline double _balance(self, double weight) noexcept nogil:
        """Return V (W - V), which very unequal weights must not round to 0."""
        return weight * max(self.weight - weight, 1e-15 * self.weight)

    cdef inline double _gain(self, double norm, double weight) noexcept nogil:
        return norm * self.weight / self._balance(weight)

    cdef inline bint _beats(self, double norm, double weight, const Split* best) noexcept nogil:
        return norm * self.weight > (best.gain + self.tie) * self._balance(weight)

    cdef void _sort(
        self, intp column, const int32_t* rows, intp size, int32_t* ranked
    ) noexcept nogil:
        """Sort rows by a column. A second bit set says which words of the first are in use.

        rows: (size,) IN. ranked: (size,) OUT.
        """
        cdef const int32_t* ranks = &self.ranks[column, 0]
        cdef const int32_t* order = &self.order[column, 0]
        cdef uint64_t* marks = &self.marks[0]
        cdef uint64_t* marked_words = &self.marked_words[0]
        cdef uint64_t words, bits
        cdef intp i, rank, word
        for i in range(size):
            rank = ranks[rows[i]]
            marks[rank >> 6] |= 1ULL << (rank & 63)
            marked_words[rank >> 12] |= 1ULL << (rank >> 6 & 63)
        for i in range(self.marked_words.shape[0]):
            words, marked_words[i] = marked_words[i], 0
            while words:
                word = 64 * i + lowest_bit(words)
                words &= words - 1
                bits, marks[word] = marks[word], 0
                while bits:
                    ranked[0] = order[64 * word + lowest_bit(bits)]
                    ranked += 1
                    bits &= bits - 1

    cdef intp _partition(self, int32_t* rows, intp size, Split split) noexcept nogil:
        """Move the left child's rows first, in order, and return their number.

        rows: (size,) IN and OUT.
        """
        cdef const double* x = &self.columns[split.column, 0]
        cdef int32_t* right = &self.spare[0]
        cdef intp i, row, n_right = 0
        for i in range(size):
            row = rows[i]
            rows[i - n_right] = right[n_right] = row
            n_right += x[row] > split.threshold
        memcpy(rows + size - n_right, right, n_right * sizeof(int32_t))
        return size - n_right
