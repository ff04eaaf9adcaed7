"""Methods of propagation that take one connected part of the graph at a time.

A graph in parts has no one set of smoothest functions. And a part whose labels agree needs none.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sslcore._base.types import Floats, Indices, Matrix, Progress
from sslcore.graph.laplacian import Solved
from sslcore.graph.prior import sharpness
from sslcore.graph.propagation import Method, Settings, Task

# From a part's weights, its nodes' names, and their codes among its own classes, to a column of
# scores for each of those classes.
Scorer: TypeAlias = Callable[[Matrix, Indices, Indices], Floats]


def part_by_part(scorer: Scorer) -> Method:
    def method(task: Task, _: Settings, progress: Progress) -> tuple[Indices, Solved]:
        n, labeled = len(task.codes), task.codes >= 0
        has = np.zeros((task.components.max() + 1, len(task.prior.shares)), dtype=bool)
        has[task.components[labeled], task.codes[labeled]] = True
        order = np.argsort(task.components, kind="stable")
        W, ends = task.W[order][:, order], np.append(0, np.cumsum(np.bincount(task.components)))
        logits = np.where(has, 0.0, -np.inf)[task.components[order]]
        for part in np.flatnonzero(has.sum(axis=1) > 1):
            progress(ends[part] / n)
            span = slice(ends[part], ends[part + 1])
            codes = np.append(np.cumsum(has[part]) - 1, -1)[task.codes[order[span]]]
            scores = scorer(W[span, span], task.nodes[order[span]], codes)
            logits[span, has[part]] = sharpness(scores[codes < 0]) * scores
        return order, Solved(logits, 1, True)

    return method
