"""Propagation methods that treat each connected component of the graph separately.

A disconnected graph has no unique set of smoothest eigenvectors, and a component whose labels all
agree needs none.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sslcore.base.supervision.prior import sharpness
from sslcore.base.types import Floats, Indices, Matrix, Progress
from sslcore.geometry.graph.laplacian import LinearSolution
from sslcore.geometry.graph.propagation import GraphProblem, Method, PropagationSettings

# A scorer takes a component's weights, (n, n), its nodes' positions in the whole graph, (n,), and
# their codes among the component's own classes, (n,). It returns scores, (n, n_own_classes).
Scorer: TypeAlias = Callable[[Matrix, Indices, Indices], Floats]


def per_component(scorer: Scorer) -> Method:
    """Return a propagation method that runs `scorer` on each component with several classes."""

    def method(
        problem: GraphProblem, _: PropagationSettings, progress: Progress
    ) -> tuple[Indices, LinearSolution]:
        n, labeled = len(problem.codes), problem.codes >= 0
        has_class = np.zeros((problem.components.max() + 1, len(problem.prior.shares)), dtype=bool)
        has_class[problem.components[labeled], problem.codes[labeled]] = True
        order = np.argsort(problem.components, kind="stable")
        W = problem.W[order][:, order]
        ends = np.append(0, np.cumsum(np.bincount(problem.components)))
        logits = np.where(has_class, 0.0, -np.inf)[problem.components[order]]
        for component in np.flatnonzero(has_class.sum(axis=1) > 1):
            progress(ends[component] / n)
            span = slice(ends[component], ends[component + 1])
            codes = np.append(np.cumsum(has_class[component]) - 1, -1)[problem.codes[order[span]]]
            scores = scorer(W[span, span], problem.nodes[order[span]], codes)
            logits[span, has_class[component]] = sharpness(scores[codes < 0]) * scores
        return order, LinearSolution(logits, 1, True)

    return method
