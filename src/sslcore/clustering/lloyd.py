"""Lloyd's iterations and k-means++ seeding, on points."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from sslcore._base.types import Floats, Indices, Progress, no_progress
from sslcore.clustering._lloyd import Lloyd
from sslcore.neighbors.points import Points

MAX_BATCH = 1024
SETTLED = 0.01


def seed_centres(state: Lloyd, k: int, rng: np.random.Generator) -> None:
    """k-means++ (Arthur and Vassilvitskii 2007), on from any centres that are there. It stops
    early if every point is a centre.

    A pass over the points serves a batch of centres. Candidates are drawn by the D² of the last
    pass, and each is accepted with probability (its D² now) / (that D²): rejection sampling, which
    leaves the distribution exact.
    """
    weights = np.ones(len(state.labels))
    while state.size < k:
        if state.size:
            state.assign()
            weights = state.square_distances()
        if (mass := np.cumsum(weights))[-1] == 0:
            return
        draws, chances = rng.random((2, min(3 * state.size + 1, MAX_BATCH)))
        candidates = np.searchsorted(mass, mass[-1] * draws, side="right")
        state.add_centres(candidates, chances * weights[candidates])


def iterate(
    state: Lloyd,
    max_iter: int,
    tol: float = 0.0,
    progress: Progress = no_progress,
    place: Callable[[Lloyd], Indices] | None = None,
) -> tuple[int, bool]:
    """Assign and move until at most a share tol of the points change clusters.

    It returns the number of iterations, and whether that happened. The labels are those before the
    last move. An empty cluster takes the point that is farthest from its centre. `place` may
    overrule the nearest centre for some points, which it returns.
    """
    for n_iter in range(1, max_iter + 1):
        progress((n_iter - 1) / max_iter)
        state.assign()
        placed = place(state) if place else np.empty(0, np.intp)
        n_moved = state.count()
        if len(empty := np.flatnonzero(state.sizes == 0)):
            distances = state.square_distances()
            distances[placed] = 0
            farthest = np.argsort(-distances, kind="stable")[: len(empty)]
            farthest = farthest[distances[farthest] > 0]
            state.relabel(farthest, empty[: len(farthest)])
            n_moved += state.count()
        state.move()
        if n_moved <= tol * len(state.labels):
            return n_iter, True
    return max_iter, False


def run_lloyd(
    points: Points,
    k: int,
    max_iter: int,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> Lloyd:
    """At most k centres, seeded and then moved until few points still change clusters."""
    state = Lloyd(points, k)
    seed_centres(state, k, rng)
    iterate(state, max_iter, SETTLED, progress)
    return state


def nearest_centres(points: Points, runs: list[Floats]) -> Iterator[NDArray[np.int32]]:
    """The points' labels under each set of centres."""
    state = Lloyd(points, max(map(len, runs)))
    for centres in runs:
        state.place(centres)
        state.assign()
        yield state.labels.copy()
