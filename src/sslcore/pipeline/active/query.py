"""The query strategy: greedy kernel coverage of the pool, weighted by each row's uncertainty.

A label covers a row by their kernel value. Each pick is the row that adds most to the pool's cover,
where a row counts by its uncertainty (after Bae and others 2024). The kernel narrows as labels
come, so the picks first spread over the pool and then gather where the classes meet.
"""

import heapq
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from sslcore.algebra.kernels.functions import square_distances
from sslcore.base.schema import Sizes, array, floats, indices, require, shares, stored
from sslcore.base.threads import serial_blas
from sslcore.base.types import Floats, Indices, Mask, Matrix
from sslcore.geometry.decomposition.pca import Projected
from sslcore.geometry.neighbors.index import NeighborIndex
from sslcore.pipeline.active.audit import Audit, audit_slots
from sslcore.pipeline.active.outliers import Outliers

SHORTLIST, BATCH = 2000, 200  # Each batch of picks comes from a shortlist of so many rows.
WIDTH = 1.0  # The kernel's squared width, over a typical squared distance to the nearest label.
REMOTE = 6.0  # A row is remote from so many squared widths on.
SHARPNESS = 3  # A drawn row's chance is its uncertainty to this power.
MAX_LABELS = 3000
NEW_CLASS_WORTH = 5.0  # A row of a new class counts as this many that are wholly in doubt.


def _has_coordinates(pool: "QueryPool", sizes: Sizes) -> None:
    require(pool.Z.size >= sizes["n"] and pool.Z.flags.c_contiguous, "its projection is malformed")


@stored(rule=_has_coordinates)
@dataclass(frozen=True)
class QueryPool:
    """The rows to choose from, at the user's positions `rows`, with their principal components.

    Some of them may be `outliers`, which are picked by their distances alone. Without
    `covers`, the other picks are drawn by their uncertainty alone.
    """

    rows: Annotated[Indices, indices("n", "rows")]
    Z: Annotated[Projected, floats("n z", np.float32)]
    is_labeled: Annotated[Mask, array("n", np.bool_)]
    uncertainty: Annotated[Floats, floats("n")]
    novelty: Annotated[Floats, floats("n")]
    seed: int
    outliers: Annotated[Outliers | None, shares("rows d")] = None
    covers: bool = True

    def joined(
        self, rows: Indices, X: Matrix, Z: Projected, uncertainty: Floats, novelty: Floats
    ) -> Self:
        """The pool with further unlabeled rows, which have the features X."""
        return replace(
            self,
            rows=np.append(self.rows, rows),
            Z=np.vstack([self.Z, Z]),
            is_labeled=np.pad(self.is_labeled, (0, len(rows))),
            uncertainty=np.append(self.uncertainty, uncertainty),
            novelty=np.append(self.novelty, novelty),
            outliers=self.outliers and self.outliers.joined(rows, X),
        )

    def pick(self, n: int, audit_share: float, is_skipped: Mask) -> Indices:
        """At most n positions, the most useful first, with the audit's rows evenly among them.

        None is empty, a copy, or among those that `is_skipped` (n,) marks.
        """
        original = NeighborIndex.of(self.Z).original
        is_open = open_rows(self.Z, original, self.is_labeled | is_skipped)
        due = _first_copies(Audit.find(self.rows, self.is_labeled, is_open).due, original)
        is_audit = audit_slots(n, int(self.is_labeled.sum()), audit_share)
        audited = due[: is_audit.sum()]
        is_open &= original == np.arange(len(original))
        is_open[original[audited]] = False
        picked = self._chosen(n - len(audited), is_open, original, audited)
        return self.rows[_interleaved(audited, picked, is_audit)]

    def _chosen(self, n: int, is_open: Mask, original: Indices, audited: Indices) -> Indices:
        """Pick n of the rows that are open: the most useful, with the outliers among them."""
        if self.outliers is None:
            return self._most_useful(n, is_open, original, audited)
        known = np.append(self.rows[self.is_labeled], self.rows[audited])
        is_far = audit_slots(n, len(known) - len(audited), self.outliers.share)
        farthest = self.outliers.farthest(int(is_far.sum()), known, self.rows[is_open[original]])
        by_row = np.argsort(self.rows)
        far = _first_copies(by_row[self.rows[by_row].searchsorted(farthest)], original)
        is_open[original[far]] = False
        useful = self._most_useful(n - len(far), is_open, original, np.append(audited, far))
        return _interleaved(far, useful, is_far)

    def _most_useful(self, n: int, is_open: Mask, original: Indices, asked: Indices) -> Indices:
        """Pick n of the rows that are open, beside those already `asked` in the same batch."""
        # A row stands for its copies too, but a huge block of them is still only one question.
        copies = np.sqrt(np.bincount(original, minlength=len(original)))
        worth, picked = copies * (self.uncertainty + 1e-6), np.empty(0, np.intp)
        rng, nearest = np.random.default_rng(self.seed), np.full(len(original), np.inf)
        if not self.covers:  # An exponential race draws without replacement.
            rows, draws = np.flatnonzero(is_open), rng.exponential(size=len(worth))
            return rows[np.argsort(draws[rows] / np.minimum(worth[rows], 1) ** SHARPNESS)[:n]]
        batch = np.append(rng.permutation(np.flatnonzero(self.is_labeled))[:MAX_LABELS], asked)
        n_known = len(batch)
        with serial_blas():
            while len(picked) < n and is_open.any():
                nearest = np.minimum(nearest, _nearest(self.Z[batch], self.Z))
                count = min(n - len(picked), BATCH)
                rows, weights = _shortlist(np.flatnonzero(is_open), worth, nearest, rng)
                squares = square_distances(self.Z[rows], self.Z[rows]).astype(np.float32)
                width = _width(squares, n_known + len(picked) + count)
                batch = rows[_cover(squares, weights, nearest[rows], count, width)]
                picked, is_open[batch] = np.append(picked, batch), False
        return picked


def open_rows(Z: Projected, original: Indices, is_labeled: Mask) -> Mask:
    """Which rows are neither empty nor equal to a labeled one, given the first equal of each."""
    is_open = ~np.isin(original, original[is_labeled])
    norms = np.einsum("ij,ij->i", Z, Z)
    if np.allclose(norms[norms > 0], 1, atol=1e-4) and norms.any():
        is_open &= norms > 0  # Among directions, a row of zeros is an empty one.
    return is_open


def margin_uncertainty(probabilities: Floats, novelty: Floats) -> Floats:
    """1 less the margin between each row's two best classes, and more if the row is novel."""
    second, best = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return 1 - (best - second) + NEW_CLASS_WORTH * novelty**2


def unseen_class_uncertainty(codes: Indices) -> float:
    """The uncertainty of even a sure row, given the labels' classes `codes`, (n_labels,).

    A class with no label can hide inside one that has. By Good and Turing's estimate, such classes
    hold as large a share of the rows as the classes with one label hold of the labels.
    """
    return NEW_CLASS_WORTH * np.count_nonzero(np.bincount(codes) == 1) / len(codes)


def _first_copies(rows: Indices, original: Indices) -> Indices:
    """The rows in their order, without those that equal an earlier one."""
    return rows[np.sort(np.unique(original[rows], return_index=True)[1])]


def _interleaved(few: Indices, others: Indices, is_turn: Mask) -> Indices:
    """One list of both, in which the `few` take the first places that `is_turn` marks."""
    turns = np.flatnonzero(is_turn)[: len(few)]
    return np.insert(others, np.minimum(turns - np.arange(len(few)), len(others)), few)


def _nearest(labeled: Projected, Z: Projected) -> Floats:
    """Each row's squared distance to the nearest labeled row, or infinity if there is none."""
    if len(labeled) == 0:
        return np.full(len(Z), np.inf)
    index = NeighborIndex.of(labeled)
    return np.square(index.metric.distances(index.query(Z, 1).square_distances[:, 0]))


def _shortlist(
    rows: Indices, worth: Floats, nearest: Floats, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """A priority sample of the rows, and the weights under which it stands for them all.

    Doubtful rows far from every label are the likeliest, so a small new class in a huge pool is in.
    """
    if len(rows) <= SHORTLIST:
        return rows, worth[rows]
    remoteness = np.ones(len(rows))
    if np.isfinite(typical := np.median(nearest[rows])) and typical > 0:
        remoteness = np.clip(nearest[rows] / typical, 0.1, 100)
    sizes = worth[rows] * remoteness
    priorities = sizes / rng.random(len(rows))
    order = np.argpartition(-priorities, SHORTLIST)
    kept, threshold = np.sort(order[:SHORTLIST]), priorities[order[SHORTLIST]]
    return rows[kept], worth[rows[kept]] * np.maximum(1, threshold / sizes[kept])


def _width(squares: NDArray[Any], n_labels: int) -> float:
    """The kernel's squared width, from the squared distances between n rows, of shape (n, n).

    With so many labels spread evenly, a row's nearest is about its (n / n_labels)-th neighbour.
    """
    rank = min(max(len(squares) // n_labels, 1), len(squares) - 1)
    reach = np.partition(squares[:: 1 + len(squares) // 200], rank, axis=1)[:, rank]
    return WIDTH * float(np.median(reach)) or 1.0


def _cover(
    squares: NDArray[Any], weights: Floats, nearest: Floats, count: int, width: float
) -> Indices:
    """The `count` rows that greedily add most to the weighted cover. `squares` is overwritten.

    A row's gain only falls as others are picked, so an old gain is a bound, and few are recomputed.
    """
    # A remote row is well served by any label that is much nearer than its present one.
    widths = np.maximum(width, np.where(np.isfinite(nearest), nearest, 0) / REMOTE)
    K = np.exp(np.maximum(squares / -widths.astype(squares.dtype), -60), out=squares)
    cover, weights = np.exp(-nearest / widths).astype(np.float32), weights.astype(np.float32)
    bounds = [
        (-gain, row) for row, gain in enumerate((np.maximum(K - cover, 0) @ weights).tolist())
    ]
    heapq.heapify(bounds)
    picked: list[int] = []
    while bounds and len(picked) < count:
        _, row = heapq.heappop(bounds)
        gain = float(np.maximum(K[row] - cover, 0) @ weights)
        if bounds and gain < -bounds[0][0]:
            heapq.heappush(bounds, (-gain, row))
        else:
            picked.append(row)
            np.maximum(cover, K[row], out=cover)
    return np.array(picked, np.intp)
