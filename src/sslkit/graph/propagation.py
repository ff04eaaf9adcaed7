"""Label propagation over the neighbour graph."""

from typing import Any

from sslcore.base.schema import stored
from sslcore.base.types import Indices
from sslcore.geometry.graph.propagation import METHODS, Method, PropagationSettings
from sslkit._base.estimator import BaseWeighted
from sslkit._base.validation import check_choice, check_count, check_number
from sslkit.graph.neighbors import NeighborGraph
from sslkit.graph.transductive import BaseTransductive


@stored()
class GraphPropagation(BaseTransductive, BaseWeighted):
    """Label propagation over the graph of nearest neighbours, in near-linear time and memory.

    A new row takes the weighted votes of its nearest training rows, so with no unlabeled row this
    is a nearest-neighbour classifier. Dense C-ordered X is not copied but referred to: do not
    change it afterwards.

    `fit` takes `sample_weight`, of which only the ratios count. The heaviest labels are fixed. A
    label of t times their weight pulls less, and its row's probabilities are t times that label
    plus 1 - t times its neighbours', which can outvote it if t < 0.5. A weight of 0 is no label.

    Parameters
    ----------
    method : {"mbo", "harmonic", "poisson", "poisson_mbo", "spreading", "discrete"}, default="mbo"
        "harmonic" makes each row the mean of its neighbours, with class mass normalisation; "mbo"
        then moves the boundaries into sparse regions. "poisson" makes the labels sources and sinks
        of a potential, and "poisson_mbo" moves that one's boundaries. "spreading" is Zhou's
        iteration, or its limit, and "discrete" is that limit under another power of the gradient.
    n_neighbors : int, default=10
    metric : {"euclidean", "cosine", "precomputed"}, default="euclidean"
        As in `NeighborGraph`. With "precomputed", X is the graph: non-negative similarities, of
        which `fit` takes (X + Xᵀ) / 2 without the diagonal. `predict` takes those of new rows to
        the training rows.
    graph : NeighborGraph or None, default=None
        In place of `n_neighbors` and `metric`. One that is fitted on X is used as it is.
    alpha : float in (0, 1), default=0.99
        For "spreading" and "discrete": the share of a row's score that comes from its neighbours.
    n_steps : int or None, default=None
        For "spreading": iterate, and stop after this many steps or when no row moves. None
        solves for the limit, by conjugate gradients.
    gradient_power : float in [1, 2], default=1
        For "discrete". 2 is spreading; 1, total variation, has sharper boundaries.
    tol : float, default=1e-3
        The relative precision of a linear solve.
    max_iter : int, default=5000
        The most iterations of one linear solve.
    class_prior : None, "uniform", mapping or array, default=None
        The class shares of the unlabeled rows, which bound the class sizes. None estimates them
        from the labels, and the fewer labels there are, the looser the bounds.
    unlabeled, verbose
        As in `TSVM`.
    random_state : int, RandomState or None, default=None
        For the approximate search, which is used on large X.

    Attributes
    ----------
    classes_, class_prior_ : arrays of shape (n_classes,)
    transduction_ : array of shape (n_rows,)
        The given label of each labeled row, and the predicted one of every other row.
    label_distributions_ : array of shape (n_rows, n_classes)
        Each training row's probabilities. Equal rows share theirs.
    unreached_ : bool array of shape (n_rows,)
        The rows that no label reaches. They have the class prior.
    graph_ : NeighborGraph
        Unless the metric is "precomputed". Pass it as `graph` to fit other labels on the same X.
    n_iter_ : int
        The most iterations that a linear solve took, or spreading's steps.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, truth = load_digits(return_X_y=True)
    >>> y = truth.copy()
    >>> y[50:] = -1
    >>> GraphPropagation().fit(X, y).score(X, truth) > 0.9
    True
    """

    def __init__(
        self,
        method: str = "mbo",
        *,
        n_neighbors: int = 10,
        metric: str = "euclidean",
        graph: NeighborGraph | None = None,
        alpha: float = 0.99,
        n_steps: int | None = None,
        gradient_power: float = 1,
        tol: float = 1e-3,
        max_iter: int = 5000,
        class_prior: Any = None,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.graph = graph
        self.alpha = alpha
        self.n_steps = n_steps
        self.gradient_power = gradient_power
        self.tol = tol
        self.max_iter = max_iter
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    _relies_on_shares = True

    @property
    def _cure_for_unreached(self) -> str:
        if self.method not in ("spreading", "discrete"):
            return super()._cure_for_unreached
        iterates = self.method == "spreading" and self.n_steps is not None
        return f"raise {'n_steps' if iterates else 'alpha'}, or {super()._cure_for_unreached}"

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("method", self.method, METHODS)
        check_number("alpha", self.alpha, "[1e-6, 1)")
        check_number("gradient_power", self.gradient_power, "[1, 2]")
        check_number("tol", self.tol, "[1e-12, 1)")
        check_count("max_iter", self.max_iter)
        check_count("n_steps", self.n_steps, or_none=True)

    def _method(self, rows: Indices, n_classes: int) -> tuple[Method, PropagationSettings]:
        numbers = float(self.tol), int(self.max_iter), float(self.alpha), self.n_steps
        return METHODS[self.method], PropagationSettings(*numbers, float(self.gradient_power))
