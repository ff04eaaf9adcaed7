"""Classifiers in the span of the graph's smoothest eigenvectors."""

from functools import partial
from typing import Annotated, Any

from sslcore.base.schema import FINITE, stored
from sslcore.base.types import Indices
from sslcore.geometry.graph.affinity import link_lengths
from sslcore.geometry.graph.propagation import Method, PropagationSettings
from sslcore.methods.manifold.components import per_component
from sslcore.methods.manifold.nearest import in_eigenmap, in_unfolding
from sslcore.methods.manifold.transducer import spectral_transducer_scores
from sslcore.methods.manifold.unfolding import MAX_EIGENVECTORS
from sslkit._base.validation import check_choice, check_count, check_memory, check_number
from sslkit.graph.neighbors import NeighborGraph
from sslkit.graph.transductive import BaseTransductive

DEFAULT_C = 3200.0
BYTES_PER_VALUE = 60  # peak memory per entry of the eigenvectors


@stored()
class SpectralGraphTransducer(BaseTransductive):
    """A balanced minimum cut of the neighbour graph that agrees with the labels (Joachims 2003).

    It is relaxed to the span of the Laplacian's smoothest eigenvectors, where its optimum is exact.
    Each class is cut from the rest. Time and memory are near-linear. New rows are treated as by
    `GraphPropagation`.

    Parameters
    ----------
    n_components : int, default=80
        The number of eigenvectors. It should be well over the number of classes.
    C : float or None, default=None
        The cost of a label's squared error, against the cut's. None is Joachims' 3,200.
    n_neighbors, metric, graph, class_prior, unlabeled, verbose, random_state
        As in `GraphPropagation`.

    Attributes
    ----------
    classes_, class_prior_, transduction_, label_distributions_, unreached_, graph_
        As in `GraphPropagation`.
    C_ : float

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, truth = load_digits(return_X_y=True)
    >>> y = truth.copy()
    >>> y[50:] = -1
    >>> SpectralGraphTransducer().fit(X, y).score(X, truth) > 0.85
    True
    """

    C_: Annotated[float, FINITE]

    def __init__(
        self,
        n_components: int = 80,
        *,
        C: float | None = None,
        n_neighbors: int = 10,
        metric: str = "euclidean",
        graph: NeighborGraph | None = None,
        class_prior: Any = None,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.C = C
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.graph = graph
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    def _check_params(self) -> None:
        super()._check_params()
        check_count("n_components", self.n_components, most=1000)
        check_number("C", self.C, "[1e-6, 1e12]", also=[None])

    def _method(self, rows: Indices, n_classes: int) -> tuple[Method, PropagationSettings]:
        count = _checked_count(int(self.n_components), len(rows))
        self.C_ = float(self.C or DEFAULT_C)
        scorer = partial(spectral_transducer_scores, count, self.C_)
        return per_component(scorer), PropagationSettings()


@stored()
class ManifoldNeighbors(BaseTransductive):
    """A nearest-label classifier in an embedding of the neighbour graph.

    Time and memory are near-linear. New rows are treated as by `GraphPropagation`.

    Parameters
    ----------
    embedding : {"eigenmap", "unfolding"}, default="eigenmap"
        The Laplacian's smoothest eigenvectors (Belkin and Niyogi 2003); or maximum variance
        unfolding, which mixes them so that the links keep their lengths (Weinberger et al. 2006).
    n_components : int or None, default=None
        The number of eigenvectors, at most 50 for "unfolding". None is 5 more than the classes.
    n_neighbors, metric, graph, class_prior, unlabeled, verbose, random_state
        As in `GraphPropagation`. "unfolding" needs distances, so its metric is not "precomputed".

    Attributes
    ----------
    classes_, class_prior_, transduction_, label_distributions_, unreached_, graph_
        As in `GraphPropagation`.

    Examples
    --------
    >>> from sklearn.datasets import make_swiss_roll
    >>> X, along = make_swiss_roll(2000, random_state=0)
    >>> y = [None] * 2000
    >>> y[along.argmin()], y[along.argmax()] = "inner", "outer"
    >>> labels = ManifoldNeighbors("unfolding").fit(X, y).transduction_
    >>> {*labels[along < 9].tolist()}, {*labels[along > 12].tolist()}
    ({'inner'}, {'outer'})
    """

    def __init__(
        self,
        embedding: str = "eigenmap",
        *,
        n_components: int | None = None,
        n_neighbors: int = 10,
        metric: str = "euclidean",
        graph: NeighborGraph | None = None,
        class_prior: Any = None,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.embedding = embedding
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.graph = graph
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    @property
    def _max_components(self) -> int:
        return MAX_EIGENVECTORS if self.embedding == "unfolding" else 1000

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("embedding", self.embedding, ("eigenmap", "unfolding"))
        check_count("n_components", self.n_components, most=self._max_components, or_none=True)
        if self.embedding == "unfolding" and self._is_precomputed:
            raise ValueError(
                "Unfolding needs the links' lengths, and a precomputed graph has only weights. "
                "Pass the rows themselves, or use embedding='eigenmap'."
            )

    def _method(self, rows: Indices, n_classes: int) -> tuple[Method, PropagationSettings]:
        count = int(self.n_components or min(n_classes + 5, self._max_components))
        count = _checked_count(count, len(rows))
        if self.embedding == "eigenmap":
            return per_component(partial(in_eigenmap, count)), PropagationSettings()
        graph, is_cosine = self.graph_, self.graph_.metric == "cosine"
        lengths = link_lengths(graph.neighbors_, graph.distances_, is_cosine=is_cosine)
        scorer = partial(in_unfolding, count, lengths[rows][:, rows])
        return per_component(scorer), PropagationSettings()


def _checked_count(count: int, n_rows: int) -> int:
    """Return `count`, or raise if that many eigenvectors would not fit in memory."""
    check_memory(
        "The eigenvectors", BYTES_PER_VALUE * n_rows * (count + 6.0), "Lower n_components."
    )
    return count
