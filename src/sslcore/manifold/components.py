"""Methods of propagation that take one connected part of the graph at a time.

A graph in parts has no one set of smoothest functions. And a part whose labels agree needs none.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sslcore._base.types import Floats, Indices, Matrix, Progress
from sslcore.graph.laplacian import LinearSolution
from sslcore.graph.propagation import GraphProblem, Method, PropagationSettings
from sslcore.supervision.prior import sharpness

# From a part's weights, its nodes' names, and their codes among its own classes, to a column of
# scores for each of those classes.
Scorer: TypeAlias = Callable[[Matrix, Indices, Indices], Floats]


def part_by_part(scorer: Scorer) -> Method:
    def method(
        problem: GraphProblem, _: PropagationSettings, progress: Progress
    ) -> tuple[Indices, LinearSolution]:
        n, labeled = len(problem.codes), problem.codes >= 0
        has = np.zeros((problem.components.max() + 1, len(problem.prior.shares)), dtype=bool)
        has[problem.components[labeled], problem.codes[labeled]] = True
        order = np.argsort(problem.components, kind="stable")
        W, ends = (
            problem.W[order][:, order],
            np.append(0, np.cumsum(np.bincount(problem.components))),
        )
        logits = np.where(has, 0.0, -np.inf)[problem.components[order]]
        for part in np.flatnonzero(has.sum(axis=1) > 1):
            progress(ends[part] / n)
            span = slice(ends[part], ends[part + 1])
            codes = np.append(np.cumsum(has[part]) - 1, -1)[problem.codes[order[span]]]
            scores = scorer(W[span, span], problem.nodes[order[span]], codes)
            logits[span, has[part]] = sharpness(scores[codes < 0]) * scores
        return order, LinearSolution(logits, 1, True)

    return method
