"""Candidates that use the user's links. They label the training rows, since a new row has none."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslcore.base.caching import cached_property
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Indices
from sslcore.geometry.decomposition.pca import Projected
from sslcore.geometry.graph.links import Links
from sslcore.methods.logistic.multinomial import softmax_regression
from sslcore.methods.predictors.linear import Linear
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.prepared import PreparedFeatures

RESTART, C = 0.08, 2.0
FAINT = 0.1  # Votes under this share of the typical row's count for little.


@dataclass(frozen=True)
class LinkedRows:
    """The `links` among all the rows, and their principal components Z."""

    links: Links
    Z: Projected

    @cached_property
    def centre(self) -> NDArray[np.float32]:
        return self.Z.mean(axis=0, dtype=np.float64).astype(np.float32)

    @cached_property
    def smoothed(self) -> NDArray[np.float32]:
        """The components smoothed along the links, and centred."""
        H = self.links.smoothed(self.Z - self.centre, RESTART)
        H -= H.mean(axis=0, dtype=np.float64)
        return H


class OnLinks(Candidate[Labels]):
    """A method that sees the whole graph, even when it is given only a sample's labels."""

    uses_unlabeled = reads_links = is_users = True

    def __init__(self, rows: LinkedRows) -> None:
        self.rows = rows

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        data, known = request.data, ~request.labels.pool
        wanted = slice(None) if len(data) == len(self.rows.Z) else data.positions
        scores = self.scores(data.positions[known], request.labels.of_rows(known), wanted)
        nothing = Linear(np.zeros((scores.shape[1], data.Z.shape[1])), np.zeros(scores.shape[1]))
        return CandidateFit(nothing, True, scores.astype(np.float64))

    @abstractmethod
    def scores(self, labeled: Indices, labels: Labels, wanted: Any) -> NDArray[Any]:
        """The scores of the `wanted` rows, given the `labels` of the rows `labeled`."""


class SmoothedLogistic(OnLinks):
    """Logistic regression on features that are smoothed along the links."""

    name = "links: smoothed features"

    def scores(self, labeled: Indices, labels: Labels, wanted: Any) -> NDArray[Any]:
        H = self.rows.smoothed
        return _regression(H[labeled], labels)(H[wanted])


class SmoothedMeans(OnLinks):
    """The nearest class direction among the smoothed features."""

    name = "links: class means"

    def scores(self, labeled: Indices, labels: Labels, wanted: Any) -> NDArray[Any]:
        H = self.rows.smoothed
        means = _directions((labels.matrix.T * labels.label_weights) @ _directions(H[labeled]))
        return H[wanted] @ means.T.astype(np.float32) / _lengths(H[wanted])


class LabelSpreading(OnLinks):
    """The labels themselves, spread along the links. It needs no features."""

    name = "links: propagation"

    def scores(self, labeled: Indices, labels: Labels, wanted: Any) -> NDArray[Any]:
        seeds = np.zeros((len(self.rows.Z), len(labels.classes)), np.float32)
        seeds[labeled, labels.codes] = labels.label_weights
        votes = self.rows.links.smoothed(seeds, RESTART)
        votes *= labels.prior / np.maximum(votes.sum(axis=0), 1e-30)
        totals = votes.sum(axis=1, keepdims=True)
        return votes[wanted] / (totals[wanted] + FAINT * np.median(totals[totals > 0]))


class NeighborLogistic(OnLinks):
    """Logistic regression on a row's features beside its neighbours' mean.

    The two have weights of their own, so it gains from links that join unlike classes too.
    """

    name = "links: neighbours' features"

    def scores(self, labeled: Indices, labels: Labels, wanted: Any) -> NDArray[Any]:
        Z, links = self.rows.Z, self.rows.links
        linear = _regression(np.hstack([Z[labeled], links.neighbor_means(Z, labeled)]), labels)
        direct, linked = np.hsplit(linear.coef.astype(np.float32), 2)
        return Z[wanted] @ direct.T + links.neighbor_means(Z @ linked.T, wanted) + linear.intercept


def link_candidates(links: Links, data: PreparedFeatures) -> list[Candidate[Labels]]:
    """The candidates for these links among the rows of `data`."""
    rows = LinkedRows(links, data.Z)
    return [
        SmoothedLogistic(rows),
        SmoothedMeans(rows),
        LabelSpreading(rows),
        NeighborLogistic(rows),
    ]


def _regression(F: NDArray[Any], labels: Labels) -> Linear:
    scale = np.sqrt(F.var(axis=0, dtype=np.float64).sum()) or 1.0
    rows: Floats = F.astype(np.float64) / scale
    linear = softmax_regression(rows, labels.codes, labels.label_weights, len(labels.classes), C)
    return Linear(linear.coef / scale, linear.intercept)


def _lengths(F: NDArray[Any]) -> NDArray[Any]:
    return np.sqrt(np.einsum("ij,ij->i", F, F))[:, None] + 1e-30


def _directions(F: NDArray[Any]) -> NDArray[Any]:
    return F / _lengths(F)
