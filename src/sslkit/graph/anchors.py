"""Propagation over a graph of anchors."""

from typing import Annotated, Any

from sslcore.base.schema import COUNT, floats, matrix, shares, stored
from sslcore.base.status import Status
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Matrix, Progress, within
from sslcore.geometry.graph.affinity import interpolation
from sslcore.geometry.graph.anchors import anchor_votes, default_anchor_count, place_anchors
from sslcore.geometry.graph.propagation import votes_to_probabilities
from sslcore.geometry.neighbors.empty_rows import length_beside_empty_rows
from sslcore.geometry.neighbors.index import NeighborIndex
from sslkit._base.estimator import FitResult, as_scores
from sslkit._base.validation import check_choice, check_count, check_memory, seed_from
from sslkit.graph.neighbors import BYTES_PER_LINK, METRICS
from sslkit.graph.voting import BaseVoting


@stored()
class AnchorGraphClassifier(BaseVoting):
    """Label propagation in which each row is a weighted mean of its nearest anchors.

    Only the m anchors' scores are solved for, so time is linear in the rows plus m³. The model's
    size and the cost of a prediction do not depend on the number of training rows.

    Parameters
    ----------
    n_anchors : int or None, default=None
        The number of k-means centres, at most. None is a third of the rows, from 100 to 2,000.
    n_nearest_anchors : int, default=5
        How many anchors each row is a weighted mean of.
    metric : {"euclidean", "cosine"}, default="euclidean"
    class_prior, unlabeled, verbose
        As in `GraphPropagation`.
    random_state : int, RandomState or None, default=None
        For the anchors.

    Attributes
    ----------
    classes_, class_prior_, transduction_
        As in `GraphPropagation`.
    anchors_ : array or CSR array of shape (n_anchors, n_features)
    unreached_ : bool array of shape (n_rows,)
        The unlabeled rows that no label reaches. They have the class prior.
    n_iter_ : int
        1: the system is solved directly.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, truth = load_digits(return_X_y=True)
    >>> y = truth.copy()
    >>> y[50:] = -1
    >>> AnchorGraphClassifier(random_state=0).fit(X, y).score(X, truth) > 0.85
    True
    """

    anchors_: Annotated[Matrix, matrix("n d")]
    _k: Annotated[int, COUNT]
    _index: Annotated[NeighborIndex, shares("d n")]
    _radii: Annotated[Floats, floats("n")]
    _anchor_votes: Annotated[Floats, floats("n k")]

    _cure_for_unreached = "raise n_nearest_anchors; unreached_ marks them"

    def __init__(
        self,
        n_anchors: int | None = None,
        *,
        n_nearest_anchors: int = 5,
        metric: str = "euclidean",
        class_prior: Any = None,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_anchors = n_anchors
        self.n_nearest_anchors = n_nearest_anchors
        self.metric = metric
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    def _check_params(self) -> None:
        check_count("n_anchors", self.n_anchors, or_none=True)
        check_count("n_nearest_anchors", self.n_nearest_anchors)
        check_choice("metric", self.metric, METRICS)

    def _fit(self, X: Matrix, labels: Labels, progress: Progress) -> FitResult:
        n, is_cosine = X.shape[0], self.metric == "cosine" or bool(length_beside_empty_rows(X))
        m = min(int(self.n_anchors or default_anchor_count(n)), n)
        self._k = min(int(self.n_nearest_anchors), m)
        check_memory(
            "The anchors' system",
            8.0 * m * m + BYTES_PER_LINK * n * self._k,
            "Lower n_anchors or n_nearest_anchors, or use GraphPropagation.",
        )
        seed, progress = seed_from(self.random_state), within(progress, 0, 0.5)
        self.anchors_, self._index, self._radii = place_anchors(
            X, m, self._k, is_cosine=is_cosine, seed=seed, progress=progress
        )
        Z = self._anchor_weights(X)
        counted = labels.counted(NeighborIndex.of(X, is_cosine=is_cosine).original)
        self._anchor_votes = anchor_votes(Z[counted], labels.codes[counted], labels.prior_belief)
        probabilities, unreached = votes_to_probabilities(Z @ self._anchor_votes, labels.prior)
        self.unreached_ = unreached & labels.pool
        n_unreached = int(self.unreached_.sum())
        return FitResult(as_scores(probabilities), 1, Status.CONVERGED, n_unreached=n_unreached)

    def _votes(self, X: Matrix) -> Floats:
        return self._anchor_weights(X) @ self._anchor_votes

    def _anchor_weights(self, X: Matrix) -> Matrix:
        return interpolation(self._index.query(X, self._k), self._radii, is_exact_at_rows=False)
