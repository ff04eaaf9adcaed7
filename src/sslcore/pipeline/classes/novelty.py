"""How likely a row is to be of no labeled class. Two kinds of evidence are combined.

A region of the pool is novel if labels are too rare in it for chance. Hidden labels show how remote
rows of the known classes can be, and the part of the pool beyond all of them is of other classes.
A single row is novel if it lies far further from the nearest label than the pool's rows do, or than
hidden labels do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, softmax
from scipy.stats import rankdata

from sslcore.algebra.kernels.functions import square_distances
from sslcore.base.schema import FINITE, POSITIVE, shares, stored
from sslcore.base.types import Floats, Indices, Mask, Matrix
from sslcore.geometry.decomposition.pca import Projected
from sslcore.geometry.neighbors.index import NeighborIndex
from sslcore.methods.predictors.neighbors import NeighborVote
from sslcore.methods.predictors.shared import SharedWork
from sslcore.pipeline.classes.trial import ClassTrial
from sslcore.pipeline.evaluation.ranks import quantiles_in
from sslcore.pipeline.prepared import PreparedFeatures

SMOOTHING, N_STEPS = 0.88, 16
DOUBT_WEIGHT = 0.8
RIDGE = 0.5  # The penalty of the linear model, over the labeled rows' total variance.
# Where other classes may begin, as a quantile of the pool, and how far they overlap the known ones.
EDGES, WIDTHS = np.tile(np.linspace(0.1, 0.96, 44), 2), np.repeat([0.03, 0.07], 44)
GRID = np.linspace(0, 1, 401)
# The prior odds that a pool holds other classes grow as the square of the number of known ones.
NOVEL_ODDS, MOST_ODDS = 0.005, 0.5
STRAY = 0.002  # The chance that the remotest row is novel where the labels show no sign of it.
CONCENTRATION_EXPONENTS = np.array([0, 1, 2, 4, 8])
CONCENTRATION_ODDS = np.array([1, 0.02, 0.02, 0.02, 0.02])
FAR, STEEPNESS = 4.5, 3.0  # A row is even odds at so many deviations of the log distance.
SPREADS = 0.2, 0.5  # Distances concentrate in many dimensions, and in few their log's tail is thin.
LEAST_REFERENCE = 20
FEW_VOTERS = 2000  # If no region is likely novel, so many rows are enough to rank the others.
MANY_ROWS, FAINT = 5000, 0.1  # On more rows, fainter signs do not pay for a search of neighbours.


@stored(rule=lambda _, sizes: sizes.meet("m", 1))
@dataclass(frozen=True)
class Novelty:
    """The probability that a row is of no labeled class.

    `labeled` indexes the encoded rows that have labels. A row whose log distance to the nearest is
    `far` has even odds, and each further `width` adds 1 to its logit. `regions` reads the principal
    components, and is None if there was no pool to learn them from.
    """

    labeled: Annotated[NeighborIndex, shares("d")]
    far: Annotated[float, FINITE]
    width: Annotated[float, POSITIVE]
    regions: Annotated[NeighborVote | None, shares("m d=z")]

    def of_training_rows(self, data: PreparedFeatures, pool: Mask) -> Floats:
        """The probabilities of all the training rows, which are 0 for the labeled ones."""
        return self.of_rows(data.X, lambda _: data.Z, SharedWork()) * pool

    def of_rows(self, X: Matrix, pca: Callable[[Matrix], Any] | None, work: SharedWork) -> Floats:
        """The probabilities, of shape (n_rows,), for rows X that `pca` projects."""
        alone = expit((_log_distances(self.labeled, X, 1) - self.far) / self.width)
        if not (self.regions and pca):
            return alone
        return 1 - (1 - alone) * (1 - work.outputs(self.regions, work.transformed(pca, X))[:, 0])


class NovelRegions(NamedTuple):
    """Each row's chance of lying in a novel region, and the share of novel rows that lie alone."""

    chances: Floats
    scattered: float


def fit_novelty(
    data: PreparedFeatures, pool: Mask, regions: NovelRegions | None, n_rows: int = 0
) -> Novelty:
    """Learn how far the pool lies from the labels. The data may be a sample of `n_rows`."""
    index, places = data.index_of(labeled := np.flatnonzero(~pool))
    known = np.flatnonzero(pool if regions is None else pool & (regions.chances < 0.5))
    reference = np.empty(0)
    if len(known):
        reference = _log_distances(index, data.X[known[:: 1 + len(known) // 1000]], 1)
    if np.isfinite(reference).sum() < LEAST_REFERENCE:
        # Copies of labels tell no distance. A labeled row's nearest label is itself.
        reference = np.append(reference, _log_distances(index, data.X[labeled[places]], 2))
    centre, spread = 0.0, 1e3
    if len(reference := reference[np.isfinite(reference)]):
        centre, upper = np.quantile(reference, [0.5, 0.75])
        spread = np.clip((upper - centre) / 0.67, *SPREADS) + len(reference) ** -0.5
    far, width = float(centre + FAR * spread), float(spread / STEEPNESS)
    if regions is None:
        return Novelty(index, far, width, None)

    # The hidden labels may show more scattered rows than lie that far out.
    def surplus(even_odds: float) -> float:
        return float(
            expit((reference - even_odds) / width).sum() - regions.scattered * len(reference)
        )

    if surplus(far) < 0:
        far = brentq(surplus, reference.min() - 40 * width, far)
    is_faint = max(len(data), n_rows) > MANY_ROWS and regions.chances.max() < FAINT
    return Novelty(index, far, width, None if is_faint else _vote(data, pool, regions.chances))


def with_empty_rows(novelty: Floats, empty: Indices | None) -> Floats:
    """The novelty, with 1 in the rows that are all gaps, unless a labeled row is so too.

    Filled gaps look like a typical row. Only a row that equals a labeled one has a novelty of 0.
    """
    novelty = novelty.copy()
    if empty is not None:
        novelty[empty] = novelty[empty] > 0
    return novelty


def novel_regions(data: PreparedFeatures, trial: ClassTrial) -> NovelRegions:
    """Find the part of the pool that is more remote than hidden labels are."""
    pool, labeled = trial.labels.pool, np.flatnonzero(~trial.labels.pool)
    is_label = np.isin(data.graph.index.original, data.graph.index.original[labeled])
    labeled = labeled[data.index_of(labeled)[1]]
    codes = trial.labels.codes[labeled]
    distances = square_distances(data.Z[labeled], data.Z).astype(np.float32)
    # A set for each fold, with its labels hidden, and a last one of all the labels.
    is_seen = np.array([np.isin(labeled, train) for train in [*trial.folds.trains, labeled]])
    views = _remoteness(data, labeled, codes, distances, is_seen)
    chances = STRAY * quantiles_in(views[0, -1, pool], views[0, -1]) ** 3

    # A class's only label is never hidden, so no test speaks of the rows nearest to it.
    cells = codes[distances.argmin(axis=0)]
    tested = pool & np.isin(cells, trial.answers)
    if not trial.importance.any() or tested.sum() < LEAST_REFERENCE:
        return NovelRegions(chances * ~is_label, 0.0)
    # A class with few labels for its size is remote as a whole, so its labels must count for more.
    sizes = np.bincount(cells[tested], minlength=len(trial.labels.classes)) / tested.sum()
    importance = trial.importance_under((3 * sizes + trial.labels.shares) / 4)
    quantiles = np.apply_along_axis(lambda view: quantiles_in(view[tested], view), 2, views)
    hidden = [quantiles[:, fold, test] for fold, (_, test) in enumerate(trial.folds.splits)]
    odds = min(NOVEL_ODDS * len(sizes) ** 2, MOST_ODDS)
    weights = _posterior_of_edges(np.hstack(hidden), importance, odds)
    beyond = weights @ expit((GRID - EDGES[:, None]) / WIDTHS[:, None])
    curves = zip(quantiles[:, -1], beyond, strict=True)
    *of_regions, alone = np.array([np.interp(u, GRID, curve) for u, curve in curves])
    chances += (1 - chances) * tested * sum(of_regions)
    return NovelRegions(chances * ~is_label, float(alone[tested].mean()))


def _posterior_of_edges(hidden: Floats, importance: Floats, odds: float) -> Floats:
    """The chance that other classes begin at each edge of each view, of shape (n_views, n_edges).

    Let u be the share of the pool that is less remote than a row; `hidden`, (n_views, n_hidden),
    has it for the hidden labels. If the rows beyond u = t are of other classes, a random label's u
    is uniform below t. Labels may also be concentrated, as those of a file's first rows are: u then
    thins out like (1 - u / t)^b. The labels' likelihood weighs each t and b against a t beyond 1,
    where no row is novel.
    """
    totals = _density(np.linspace(0, 1, 101)).mean(axis=2, keepdims=True)
    # A label in a hundred may lie anywhere, so that one odd label does not hide a class.
    evidence = [np.log(0.01 + 0.99 * _density(u) / totals) @ importance for u in hidden]
    prior = np.outer(CONCENTRATION_ODDS, np.append(np.full(len(EDGES), odds / len(EDGES)), 1))
    return softmax(np.log(prior) + evidence).sum(axis=1)[:, :-1]


def _density(u: Floats) -> Floats:
    """The density of hidden labels at u, up to a factor: (n_exponents, n_edges + 1, len(u))."""
    edges, widths = np.append(EDGES, 1.1)[:, None], np.append(WIDTHS, WIDTHS[0])[:, None]
    inside = np.maximum(1 - u / (edges + widths), 0.02)
    return inside ** CONCENTRATION_EXPONENTS[:, None, None] * expit((edges - u) / widths)


def _remoteness(
    data: PreparedFeatures, labeled: Indices, codes: Indices, distances: Matrix, is_seen: Mask
) -> Floats:
    """Three views of each row's remoteness from each set of labels, of shape (3, n_sets, n_rows).

    The first adds ranks that are smoothed over the graph: of how little of the labels' mass reaches
    the row, of its distance to the nearest label, and of a linear model's doubt. Doubt is left out
    for a table, where a new class tends to lie far out, and such a model is surest there. The
    second is of distance alone, and the third is not smoothed, for rows that form no region.
    """
    sets = (distances.min(axis=0, where=seen[:, None], initial=np.inf) for seen in is_seen)
    nearest = rankdata(list(sets), axis=1)
    original, mass = data.graph.index.original, np.zeros(nearest.T.shape)
    np.add.at(mass, original[labeled], is_seen.T)
    distant = _smoothed_ranks(data, nearest)
    remote = distant + _smoothed_ranks(data, -mass[original].T)
    if not data.is_table:
        doubt = [_doubt(data.Z, labeled[seen], codes[seen]) for seen in is_seen]
        remote += DOUBT_WEIGHT * _smoothed_ranks(data, rankdata(doubt, axis=1))
    return np.array([remote, distant + nearest, nearest])


def _smoothed_ranks(data: PreparedFeatures, scores: Floats) -> Floats:
    """The rows' ranks once the `scores`, (n_sets, n_rows), have diffused over the graph."""
    smoothed = start = np.ascontiguousarray(scores.T, np.float32)
    for _ in range(N_STEPS):
        smoothed = (1 - SMOOTHING) * start + SMOOTHING * (data.averaging @ smoothed)
    return rankdata(smoothed.T, axis=1)


def _doubt(Z: Projected, labeled: Indices, codes: Indices) -> Floats:
    """Minus each row's best score, (n_rows,), under ridge regression on the labeled rows."""
    mean = Z[labeled].mean(axis=0, dtype=np.float64)
    A = Z[labeled] - mean
    scatter = A.T @ A
    scatter += np.eye(len(mean)) * (RIDGE * scatter.trace() / len(A) or 1.0)
    coef = np.linalg.solve(scatter, A.T @ (codes[:, None] == np.unique(codes)))
    return -(Z @ coef - mean @ coef).max(axis=1)


def _vote(data: PreparedFeatures, pool: Mask, regions: Floats) -> NeighborVote:
    """Let any row take the `regions` of its neighbours among these rows."""
    step = 1 if regions.max() >= 0.5 else -(-len(data) // FEW_VOTERS)
    voters = np.flatnonzero((np.arange(len(data)) % step == 0) | ~pool)
    graph = data.of_rows(voters).graph
    return NeighborVote(graph.index, graph.radii, graph.n_neighbors, regions[voters, None])


def _log_distances(index: NeighborIndex, X: Matrix, rank: int) -> Floats:
    """Each row's log distance to its rank-th nearest indexed row, of shape (n_rows,).

    For directions the distance is the angle's tangent, so that a row with nothing in common with
    any label is infinitely far.
    """
    squares = index.query(X, rank).square_distances[:, -1].astype(np.float64)
    with np.errstate(divide="ignore"):
        if index.metric.is_cosine:
            squares = 1 / np.square(np.maximum(1 - squares / 2, 0)) - 1
        return np.log(squares) / 2
