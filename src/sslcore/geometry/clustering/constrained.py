"""k-means with labels and pairwise constraints.

Labeled rows keep their cluster (Basu, Banerjee and Mooney 2002), and must-link and cannot-link
pairs stay together or apart (Wagstaff, Cardie, Rogers and Schrödl 2001). Unconstrained rows take
Lloyd's steps, and the constrained groups are assigned after them. No step raises the inertia or
breaks a constraint.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from sslcore.base.blocks import row_blocks
from sslcore.base.columns import UsedColumns, WideMatrix
from sslcore.base.status import Status
from sslcore.base.threads import serial_blas
from sslcore.base.types import Floats, Indices, Matrix, Progress, no_progress
from sslcore.geometry.clustering._lloyd import Lloyd
from sslcore.geometry.clustering.colouring import colour, conflicts, improved
from sslcore.geometry.clustering.groups import Groups
from sslcore.geometry.clustering.lloyd import SETTLED, iterate, nearest_centres, seed_centres
from sslcore.geometry.neighbors.points import Metric, Points

N_SEARCHES = 3  # attempts at a colouring that keeps every cannot-link


@dataclass(frozen=True)
class ConstrainedRun:
    """The result of constrained k-means, in the units of the points.

    `centres` is (k, n_features), and `labels` is (n_points,). The first clusters are the classes.
    """

    centres: Floats
    labels: Indices
    inertia: float
    n_iter: int
    status: Status


def constrained_kmeans(
    points: Points,
    groups: Groups,
    k: int,
    *,
    is_spherical: bool,
    n_init: int,
    max_iter: int,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> ConstrainedRun:
    """The run of least inertia among n_init runs of constrained k-means with k clusters.

    Each run first roughly converges without the cannot-links, and then enforces them.
    """
    assigner, runs = GroupAssigner(points, groups), list[ConstrainedRun]()
    with serial_blas():
        for done in range(n_init):
            state = _initial_state(points, assigner, k, is_spherical, rng)
            if groups.apart.nnz:
                iterate(state, max_iter, tol=SETTLED, assign=assigner.assign)
                assigner.separate(state, rng)
            n_iter, has_converged = iterate(state, max_iter, assign=assigner.assign)
            status = Status.CONVERGED if has_converged else Status.MAX_ITER
            inertia = float(state.square_distances().sum())
            labels = state.labels.astype(np.intp)
            run = ConstrainedRun(state.centres, labels, inertia, n_iter, status)
            runs = [min([*runs, run], key=lambda run: run.inertia)]
            progress((done + 1) / n_init)
    return _sorted_by_size(runs[0], groups.fixed.max(initial=-1) + 1)


def _sorted_by_size(run: ConstrainedRun, n_classes: int) -> ConstrainedRun:
    """Renumber the clusters that follow the first n_classes by falling size."""
    sizes = np.bincount(run.labels, minlength=len(run.centres))
    sizes[:n_classes] = len(run.labels)
    order = np.argsort(-sizes, kind="stable")
    return replace(run, centres=run.centres[order], labels=np.argsort(order)[run.labels])


def unscaled(run: ConstrainedRun, metric: Metric, n_columns: int) -> tuple[WideMatrix, float]:
    """Return the centres, (n_clusters, n_columns), and the inertia, without the metric's scale."""
    unit = 1.0 if metric.is_cosine else metric.scale
    used = np.arange(n_columns) if metric.used is None else metric.used
    centres = run.centres[:, : len(used)].astype(np.float64) / unit
    return WideMatrix(centres, UsedColumns(used, n_columns)), run.inertia / unit**2


def nearest_cluster(X: Matrix, metric: Metric, centres: Floats) -> Indices:
    """Return the nearest centre, (n_rows,), to each row of X, (n_rows, n_columns).

    `centres` has a row for each cluster, in the coordinates of the metric's points.
    """
    per_row = metric.stored_per_row(X)
    blocks = (metric.points(X[rows]) for rows in row_blocks(X.shape[0], per_row))
    with serial_blas():
        return np.concatenate([next(nearest_centres(points, [centres])) for points in blocks])


class GroupAssigner:
    """The assignment step for constrained groups of rows.

    A group's cost in a cluster is its size times the squared distance from its mean to the centre.
    """

    def __init__(self, points: Points, groups: Groups) -> None:
        self.groups, self.sizes = groups, np.bincount(groups.members)
        entries = 1 / self.sizes[groups.members], (groups.members, np.arange(len(groups.rows)))
        shape = len(self.sizes), len(groups.rows)
        means = sp.csr_array(entries, shape) @ points[groups.rows].matrix()
        self.origin = np.zeros(points.width) if sp.issparse(means) else points.median()
        self.means = means if sp.issparse(means) else means - self.origin
        self.linked = np.flatnonzero(np.diff(groups.apart.indptr))
        self.G = groups.apart[self.linked][:, self.linked]
        self.colours: Indices | None = None  # the clusters of the groups with cannot-links
        self.last_valid: Indices | None = None  # the last valid colouring that a search found

    def costs(self, state: Lloyd) -> Floats:
        """Each group's cost in each cluster, (n_groups, k), up to a constant for each group."""
        centres, fixed = state.centres - self.origin, self.groups.fixed[:, None]
        costs = self.sizes[:, None] * (np.square(centres).sum(axis=1) - 2 * self.means @ centres.T)
        return np.where((fixed < 0) | (fixed == np.arange(len(centres))), costs, np.inf)

    def separate(self, state: Lloyd, rng: np.random.Generator) -> None:
        """Find clusters that keep every cannot-link, by graph colouring, or raise ValueError.

        If the search fails but an earlier run's succeeded, that run's colouring is used.
        """
        costs, k = self.costs(state)[self.linked], state.size
        for _ in range(1 if k <= 2 or self.last_valid is not None else N_SEARCHES):
            colours = colour(self.G, costs, rng)
            if len(pairs := conflicts(self.G, colours)) == 0:
                self.last_valid = colours
                break
        if self.last_valid is None:
            ends = [self.groups.rows[self.groups.members == g][0] for g in self.linked[pairs[0]]]
            how, verb = ("There is", "do") if k <= 2 else ("A long search found", "may")
            raise ValueError(
                f"{how} no way to keep every cannot-link with {k} clusters: see those around rows "
                f"{ends[0]} and {ends[1]}. They {verb} contradict each other at this n_clusters."
            )
        self.colours = self.last_valid

    def assign(self, state: Lloyd) -> Indices:
        """Assign every group to a cluster, and return the indices of the groups' rows."""
        costs = self.costs(state)
        labels = costs.argmin(axis=1)
        if self.colours is not None:
            labels[self.linked] = self.colours = improved(self.G, costs[self.linked], self.colours)
        state.relabel(self.groups.rows, labels[self.groups.members])
        return self.groups.rows


def _initial_state(
    points: Points, assigner: GroupAssigner, k: int, is_spherical: bool, rng: np.random.Generator
) -> Lloyd:
    """A state whose first centres are the class means, and whose others come from k-means++."""
    state, groups = Lloyd(points, k, is_spherical), assigner.groups
    classes, assigner.colours = groups.fixed[groups.members], None
    if (classes >= 0).any():
        state.place(np.zeros((classes.max() + 1, points.width)))
        state.relabel(groups.rows, classes)
        state.count()
        state.move()
    seed_centres(state, k, rng)
    if state.size < k:  # too few distinct rows; copies may still have to be kept apart
        state.place(state.centres[np.arange(k) % state.size])
    return state
