"""Two gradient S3VMs that should agree on the pool (Brefeld and Scheffer 2006):

    minimise  Σ_views (the objective of gradient.py)  +  C_agreement Σ_pool (f₁ - f₂)².

The coupling is convex, so it is there from the start, while the pool's own cost rises. More than
two classes start from each view's annealed solution instead.
"""

from dataclasses import dataclass

import numpy as np

from sslcore._base.types import Floats, Progress, no_progress
from sslcore.optim.landscape import Loss, Outputs
from sslcore.optim.space import Space
from sslcore.s3vm.gradient import LEVELS, annealed_start, follow, smooth_loss
from sslcore.s3vm.problem import Problem, Settings, Solution


@dataclass(frozen=True)
class Pair:
    """Two spaces as one: the first's weights and then the second's, and so with their outputs."""

    first: Space
    second: Space

    @property
    def size(self) -> int:
        return self.first.size + self.second.size

    def split(self, w: Floats) -> list[Floats]:
        return list(map(np.ascontiguousarray, np.hsplit(w, [self.first.size])))

    def outputs(self, w: Floats) -> Floats:
        left, right = self.split(w)
        return np.hstack([self.first.outputs(left), self.second.outputs(right)])

    def combine(self, coef: Floats) -> Floats:
        left, right = _halves(coef)
        return np.hstack([self.first.combine(left), self.second.combine(right)])

    def inner(self, u: Floats, v: Floats) -> Floats:
        return np.einsum("ij,ij->i", u, v)

    def square_norms(self) -> Floats:
        return np.append(self.first.square_norms(), self.second.square_norms())


def fit_two_views(
    views: Pair,
    problem: Problem,
    C_agreement: float,
    settings: Settings,
    progress: Progress = no_progress,
) -> Solution:
    """Both spaces are centred on the pool."""
    coupling = C_agreement * (problem.codes < 0)

    def coupled(level: float) -> Loss:
        own = smooth_loss(problem, level, np.zeros(len(coupling)))

        def loss(f: Floats) -> tuple[float, Floats]:
            left, right = _halves(f)
            (first, in_first), (second, in_second), gaps = own(left), own(right), left - right
            pulls = coupling * gaps
            slopes = np.hstack([in_first + 2 * pulls, in_second - 2 * pulls])
            return first + second + float(np.vdot(pulls, gaps)), slopes

        return loss

    start, levels = None, LEVELS
    if len(problem.prior) > 2 and problem.C_unlabeled:  # each class is rare: see `is_stuck`
        starts = [annealed_start(view, problem, settings) for view in (views.first, views.second)]
        start, levels = np.hstack(starts), LEVELS[:0]
    place = Outputs(views, problem.mean_label, start)
    end = follow(place, map(coupled, levels), coupled(1), settings, progress)
    return Solution(place.w, problem.mean_label, place.f, *end)


def _halves(table: Floats) -> list[Floats]:
    return list(map(np.ascontiguousarray, np.hsplit(table, 2)))
