"""Hard labels under fixed class counts: the transportation problem, solved by switching.

With best[a, b] the most that any row of class a gains by moving to b, the labels are optimal
exactly when no cycle a → b → … → a has a positive sum. Of two classes the only cycle is a swap.

Counts never change, so each class owns a fixed range of seats. A tournament tree over them keeps
best[a, :] at its root, and a new occupant costs one walk from its leaf.
"""

import numpy as np

from libc.math cimport INFINITY, fabs

from sslcore._base.parallel cimport check_interrupt
from sslcore._base.types cimport intp


cdef enum:
    LEAF = 16  # seats


cdef class Assignment:
    """`labels` are changed in place by `switch`. Node j of a tree has children 2j and 2j + 1."""

    cdef readonly object labels
    cdef intp n_classes
    cdef intp[::1] label_of, occupant, first_seat, first_node, n_leaves, cycle, seats, previous
    cdef double[::1] reach
    cdef double[:, ::1] nodes
    cdef const double[:, ::1] gains

    def __init__(self, labels, intp n_classes):
        self.labels = self.label_of = np.array(labels, dtype=np.intp)
        counts = np.bincount(self.labels, minlength=n_classes)
        n_leaves = np.maximum((counts + (LEAF - 1)) // LEAF, 1)
        self.n_classes, self.n_leaves = n_classes, n_leaves
        self.occupant = np.argsort(self.labels, kind="stable")
        self.first_seat = np.append(0, np.cumsum(counts))
        self.first_node = np.append(0, np.cumsum(2 * n_leaves))
        self.nodes = np.empty((self.first_node[n_classes], n_classes))
        self.cycle, self.seats, self.previous = np.empty((3, n_classes), dtype=np.intp)
        self.reach = np.empty(n_classes)

    def switch(self, const double[:, ::1] gains, double tol, double most=INFINITY):
        """Raise Σ gains[label_i, i] by up to `most` switches, best swaps first; count them.

        A switch must gain more than tol for each row that it moves.
        """
        if (gains.shape[0], gains.shape[1]) != (self.n_classes, self.label_of.shape[0]):
            raise ValueError("gains must have a row for each class and a column for each label.")
        cdef intp count = 0, length, a, node
        cdef double due = 0
        self.gains = gains
        with nogil:
            for a in range(self.n_classes):
                for node in range(2 * self.n_leaves[a] - 1, 0, -1):
                    self._replay(a, node)
            while count < most:
                check_interrupt(&due)
                length = self._best_swap(tol) or self._long_cycle(tol)
                if length == 0:
                    break
                self._rotate(length)
                count += 1
        self.gains = None
        return count

    cdef inline double* _node(self, intp a, intp node) noexcept nogil:
        return &self.nodes[self.first_node[a] + node, 0]

    cdef inline double _gain(self, intp seat, intp a, intp b) noexcept nogil:
        return self.gains[b, self.occupant[seat]] - self.gains[a, self.occupant[seat]]

    cdef inline double _worth(self, intp a, intp b, double tol) noexcept nogil:
        """best[a, b], less tol and more than its rounding: so ties cannot go round for ever."""
        cdef double best = self._node(a, 1)[b]
        return best - tol - 1e-12 * fabs(best)

    cdef void _replay(self, intp a, intp node) noexcept nogil:
        """Set a node from its children, or a leaf from its seats."""
        cdef intp first = self.first_seat[a] + (node - self.n_leaves[a]) * LEAF, b, seat
        cdef double best
        for b in range(self.n_classes):
            best = -INFINITY
            if node < self.n_leaves[a]:
                best = max(self._node(a, 2 * node)[b], self._node(a, 2 * node + 1)[b])
            elif b != a:
                for seat in range(first, min(first + LEAF, self.first_seat[a + 1])):
                    best = max(best, self._gain(seat, a, b))
            self._node(a, node)[b] = best

    cdef intp _winner(self, intp a, intp b) noexcept nogil:
        """The seat whose occupant has best[a, b]."""
        cdef intp node = 1, seat
        while node < self.n_leaves[a]:
            node = 2 * node + (self._node(a, 2 * node + 1)[b] > self._node(a, 2 * node)[b])
        seat = self.first_seat[a] + (node - self.n_leaves[a]) * LEAF
        while self._gain(seat, a, b) != self._node(a, node)[b]:
            seat += 1
        return seat

    cdef intp _best_swap(self, double tol) noexcept nogil:
        """Put the best swap in `cycle`, if one gains, and return its length."""
        cdef intp a, b
        cdef double best = 0, worth
        for a in range(self.n_classes):
            for b in range(a):
                worth = self._worth(a, b, tol) + self._worth(b, a, tol)
                if worth > best:
                    best, self.cycle[0], self.cycle[1] = worth, a, b
        return 2 if best > 0 else 0

    cdef intp _long_cycle(self, double tol) noexcept nogil:
        """The same for any cycle, by Bellman and Ford: it shows as a loop among `previous`."""
        cdef intp a, b, k, last = 0, length
        cdef double total
        self.reach[:] = 0
        self.previous[:] = -1
        while last >= 0:
            last = -1
            for a in range(self.n_classes):
                for b in range(self.n_classes):
                    total = self.reach[a] + self._worth(a, b, tol)
                    if total > self.reach[b] * (1 + 1e-14):
                        self.reach[b], self.previous[b], last = total, a, b
            a = last
            for _ in range(self.n_classes):  # so many steps back, a walk has ended or is looping
                a = self.previous[a] if a >= 0 else a
            if a >= 0:
                length, b = 1, self.previous[a]
                while b != a:
                    length, b = length + 1, self.previous[b]
                for k in range(length - 1, -1, -1):
                    self.cycle[k], a = a, self.previous[a]
                return length
        return 0

    cdef void _rotate(self, intp length) noexcept nogil:
        """Each class of the cycle sends its winner to the seat that the next one's winner frees."""
        cdef intp k, a, node, row
        for k in range(length):
            self.seats[k] = self._winner(self.cycle[k], self.cycle[(k + 1) % length])
        row = self.occupant[self.seats[length - 1]]
        for k in range(length):
            a = self.label_of[row] = self.cycle[k]
            row, self.occupant[self.seats[k]] = self.occupant[self.seats[k]], row
            node = self.n_leaves[a] + (self.seats[k] - self.first_seat[a]) // LEAF
            while node:
                self._replay(a, node)
                node //= 2
