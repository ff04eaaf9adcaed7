"""Estimators that label the graph's own nodes. A new row takes the votes of its neighbours."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from sklearn.utils import Tags

from sslcore.base.schema import IF_SET, floats, shares
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Indices, Matrix, Progress, within
from sslcore.geometry.graph.affinity import scaled_to_unit_max, undirected
from sslcore.geometry.graph.propagation import (
    Method,
    PropagationSettings,
    votes_to_probabilities,
)
from sslcore.geometry.graph.transduction import transduce_on_graph
from sslcore.geometry.graph.uneven import are_labels_too_uneven
from sslkit._base.estimator import FitResult, as_scores
from sslkit._base.findings import FindingWarning
from sslkit._base.validation import (
    check_choice,
    check_count,
    check_graph,
    check_memory,
    check_weights,
)
from sslkit.graph.neighbors import METRICS, GraphParameters, NeighborGraph
from sslkit.graph.voting import BaseVoting

TABLES = 12  # how many arrays of shape (n_rows, n_classes) exist at the peak
UNEVEN = (
    "The unlabeled rows contradict the labels' class shares: the commonest classes were labeled "
    "more often than they occur, and may take over the others. Pass class_prior='uniform', or the "
    "shares that you expect."
)


class BaseTransductive(GraphParameters, BaseVoting):
    _relies_on_shares = False  # If True, a fit tests the labels' shares against the pool.

    graph_: Annotated[NeighborGraph, shares("d n=rows"), IF_SET]
    label_distributions_: Annotated[Floats, floats("rows k")]

    @abstractmethod
    def _method(self, rows: Indices, n_classes: int) -> tuple[Method, PropagationSettings]:
        """Return the propagation method and its settings, for the graph among `rows`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._is_precomputed
        return tags

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.metric, str) and self.metric == "precomputed"

    @property
    def _cure_for_unreached(self) -> str:
        cure = "add links to the graph" if self._is_precomputed else "raise n_neighbors"
        return f"{cure}; unreached_ marks them"

    def _check_params(self) -> None:
        check_choice("metric", self.metric, (*METRICS, "precomputed"))
        check_count("n_neighbors", self.n_neighbors)
        if self.graph is not None and (
            self._is_precomputed or not isinstance(self.graph, NeighborGraph)
        ):
            raise ValueError(
                "graph must be a NeighborGraph, and X its rows. To bring a matrix of weights, "
                "leave graph=None and pass the matrix as X, with metric='precomputed'."
            )

    def _fit(self, X: Matrix, labels: Labels, progress: Progress) -> FitResult:
        n = X.shape[0]
        check_memory("The scores", 8 * TABLES * n * len(labels.classes), "Merge some classes.")
        if self._is_precomputed:
            check_graph(X, n, "X")
            W, original = undirected(X), np.arange(n)
        else:
            W, original = self._affinity(X, within(progress, 0, 0.6)), self.graph_._index.original
        rows = np.flatnonzero(labels.counted(original))
        method, settings = self._method(rows, len(labels.classes))
        propagated = transduce_on_graph(
            W, original, labels, method, settings, within(progress, 0.6, 1)
        )
        self.label_distributions_, self.unreached_ = votes_to_probabilities(
            propagated.votes, labels.prior
        )
        scores = as_scores(self.label_distributions_)
        n_unreached, cautions = int(self.unreached_.sum()), []
        if self._relies_on_shares and not labels.is_prior_given:
            W = W if len(rows) == n else W[rows][:, rows]
            if are_labels_too_uneven(W, labels.of_rows(rows)):
                cautions.append(FindingWarning(UNEVEN, "shares_uneven"))
        return FitResult(scores, propagated.n_iter, propagated.status, None, n_unreached, cautions)

    def _votes(self, X: Matrix) -> Floats:
        if self._is_precomputed:
            check_weights(X, X.shape, "X")
            weights = scaled_to_unit_max(X)
        else:
            weights = self.graph_._interpolation(X)
        return weights @ (self.label_distributions_ * ~self.unreached_[:, None])
