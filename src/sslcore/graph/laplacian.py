"""Linear systems in A = diag(W 1 + leak) - W: a graph's Laplacian, with some flow to ground."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sslcore._base.types import Floats, Matrix
from sslcore.graph._laplacian import MAX_COLUMNS, LaplacianSolver
from sslcore.graph.hierarchy import Hierarchy
from sslcore.neighbors.coarsening import places_in

FAINTEST = 1e-280  # a row's sum, short of float64's underflow
MAX_REFINEMENTS = 300


@dataclass(frozen=True)
class LinearSolution:
    x: Floats
    n_iter: int
    converged: bool


class Laplacian:
    """Every table that goes in or out has a row for each node, in the sequence `order`.

    A `start` is overwritten.
    """

    def __init__(self, W: Matrix, leak: Floats) -> None:
        hierarchy = Hierarchy.of(W, leak)
        self.order = hierarchy.order
        W = W[self.order]
        self.W = sp.csr_array((W.data, places_in(self.order)[W.indices], W.indptr), shape=W.shape)
        self.degrees = W.sum(axis=1)
        self.diagonal = self.degrees + leak[self.order]
        self._solver = LaplacianSolver(self.W, self.diagonal, hierarchy)

    def solve(self, b: Floats, tol: float, max_iter: int) -> LinearSolution:
        """To about tol in A's own norm. In a component with no leak, b must sum to 0."""
        size = max(b.max(), -b.min()) or 1.0
        results = (self._solver.solve(r, tol, max_iter) for r in _panels(b / size))
        panels, counts, verdicts = zip(*results, strict=True)
        x = _joined(panels)
        x *= size
        return LinearSolution(x, max(counts), all(verdicts))

    def solve_in_every_row(
        self, b: Floats, tol: float, max_iter: int, start: Floats | None = None
    ) -> LinearSolution:
        """For b ≥ 0. Far from the sources x is tiny, and a small residual says nothing of it there.

        So rows whose residual is not small beside their own sum are solved for again, each time at
        a smaller scale. Those that stay under FAINTEST come out as 0.
        """
        x, residual, n_iter = np.zeros_like(b), b, 0
        if start is not None:
            x, residual = start, self._residual(start, b, scratch=x)
        for _ in range(MAX_REFINEMENTS):
            step = self.solve(residual, tol, max_iter)
            x, n_iter = np.maximum(np.add(x, step.x, out=x), 0, out=x), max(n_iter, step.n_iter)
            residual = self._residual(x, b, scratch=step.x)
            allowed = self.diagonal * np.maximum(x.sum(axis=1), FAINTEST)
            settled = np.abs(residual, out=step.x).sum(axis=1) <= max(tol, 1e-13) * allowed
            if settled.all() or not step.converged:
                break
            residual[settled] = 0
        x[x.sum(axis=1) < FAINTEST] = 0
        return LinearSolution(x, n_iter, bool(settled.all()))

    def _residual(self, x: Floats, b: Floats, scratch: Floats) -> Floats:
        """b - A x."""
        residual = self.W @ x
        residual += b
        residual -= np.multiply(self.diagonal[:, None], x, out=scratch)
        return residual

    def iterate(self, start: Floats, b: Floats, tol: float, max_steps: int) -> LinearSolution:
        """Jacobi's iteration, until no row moves by tol of its sum or the steps run out."""
        sources = np.flatnonzero(b.any(axis=1))
        panels = zip(_panels(start), _panels(b[sources]), strict=True)
        x, counts = zip(
            *(self._solver.iterate(x, sources, own, tol, max_steps) for x, own in panels),
            strict=True,
        )
        return LinearSolution(np.maximum(_joined(x), 0), max(counts), True)

    def diffuse(self, start: Floats, rates: Floats, lengths: Floats) -> Floats:
        """A step x ← x - length · rates · A x for each of the lengths."""
        return _joined([self._solver.diffuse(x, rates, lengths) for x in _panels(start)])


def _panels(table: Floats) -> Iterator[Floats]:
    """The columns, as many at a time as the solver takes. Fresh memory is slow: one is no copy."""
    n_panels = -(-table.shape[1] // MAX_COLUMNS)
    return map(np.ascontiguousarray, np.array_split(table, n_panels, axis=1))


def _joined(panels: Sequence[Floats]) -> Floats:
    return panels[0] if len(panels) == 1 else np.hstack(panels)
