"""The manifold penalty fᵀMf, which measures how much a function varies along the graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from sslcore.base.types import Floats, Indices, Matrix

SMOOTHING = 500.0  # the default penalty of a typical kernel function, over its square norm
SHALLOW, DEEP = 5, 50  # Depths of a graph, in links. SMOOTHING carries a label as far as DEEP.
MAX_COST = 1e13  # for a K whose diagonal is near 1; beyond it, ‖f‖² is lost in the rounding
# what rounding leaves of the roughness of a kernel that is constant along the graph
MIN_ROUGHNESS = 1e-5


@dataclass(frozen=True)
class LaplacianPenalty:
    """The matrix M = L^power, for a sparse L of shape (n_rows, n_rows).

    L is the Laplacian of the weights D^(-1/2) W D^(-1/2), scaled to a mean diagonal of 1 over the
    rows that have a link. Those weights keep hubs from dominating and, unlike the usual normalised
    Laplacian, L does not penalise a constant. `depth` is the number of links within which 90% of
    the reachable rows have a label.
    """

    L: Matrix
    power: int
    depth: float = 0.0

    @classmethod
    def of(cls, W: Matrix, power: int | None, labeled: Indices | None = None) -> Self:
        """Build from W, (n_rows, n_rows), and the positions of the labels, (n_labeled,).

        To carry a label over h links takes a cost of h^(2 power), and the iterations grow as its
        square root. So by default a deep graph gets the power 1, and others the more accurate 2.
        """
        degrees, depth = W.sum(axis=1), 0.0
        if labeled is not None:
            hops = dijkstra(W, indices=labeled, unweighted=True, min_only=True)
            depth = float(np.quantile(hops[np.isfinite(hops)], 0.9))
        scales = sp.diags_array(np.where(degrees > 0, degrees, 1) ** -0.5)
        S = scales @ W @ scales
        degrees = S.sum(axis=1)
        mean_degree = degrees[degrees > 0].mean() if W.nnz else 1.0
        L = sp.csr_array(sp.diags_array(degrees) - S) / mean_degree
        return cls(L, power or (1 if depth > SHALLOW else 2), depth)

    def times(self, F: Floats) -> Floats:
        """Return M F, for F of shape (n_rows, n_columns)."""
        for _ in range(self.power):
            F = self.L @ F
        return F

    def default_cost(self, trace: float) -> float:
        """Return the default C_graph from the trace of L K, for a K whose diagonal is near 1.

        If neighbours are close compared with the kernel's width, all its functions vary little
        along a link, and the cost must be that much higher to tell them apart.
        """
        stretch = max(self.depth / DEEP, 1) ** 2
        typical = trace / max(int(np.count_nonzero(self.L.diagonal())), 1)
        return float(f"{stretch * SMOOTHING / max(typical, MIN_ROUGHNESS):.3g}")


def check_cost(C_graph: float, unit: float) -> None:
    """Raise if C_graph is too large for a kernel whose diagonal is about `unit`."""
    if C_graph > MAX_COST / unit:
        raise ValueError(f"C_graph must be under {MAX_COST / unit:.0e} on this X. Try the default.")
