"""Propagation on a graph whose rows may repeat."""

from dataclasses import replace

import numpy as np

from sslcore._base.types import Indices, Matrix, Progress, no_progress
from sslcore.graph.propagation import (
    Method,
    Propagation,
    PropagationSettings,
    mbo,
    merge_copies,
    propagate,
)
from sslcore.supervision.labels import Labels


def transduce_on_graph(
    W: Matrix,
    original: Indices,
    labels: Labels,
    method: Method = mbo,
    settings: PropagationSettings | None = None,
    progress: Progress = no_progress,
) -> Propagation:
    """Carry the labels over the graph W, of shape (n_rows, n_rows). Equal rows share their votes.

    `original`, of shape (n_rows,), is the first row that equals each row. The method sees only the
    rows that `labels.counted` marks.
    """
    rows = np.flatnonzero(labels.counted(original))
    W = W if len(rows) == len(original) else W[rows][:, rows]
    settings = settings or PropagationSettings()
    found = propagate(method, W, labels.codes[rows], labels.prior_belief, settings, progress)
    votes = merge_copies(found.votes, np.searchsorted(rows, original[rows]), labels.pool[rows])
    return replace(found, votes=votes[np.searchsorted(rows, original)])
