"""A kernel machine under the graph's penalty, from its Gram matrix to balanced scores."""

from dataclasses import dataclass

import numpy as np

from sslcore._base.status import Status
from sslcore._base.threads import serial_blas
from sslcore._base.types import Indices, Mask, Progress, no_progress
from sslcore.kernels._cache import RowCache
from sslcore.kernels.functions import Gram
from sslcore.kernels.reach import find_unreached
from sslcore.linear.kernel_space import KernelSpace
from sslcore.manifold.penalty import LaplacianPenalty, check_cost
from sslcore.manifold.primal import LabeledLoss, minimise
from sslcore.optim.problem import Problem, Solution, SolverSettings
from sslcore.supervision.prior import Prior, class_mass_normalisation

MAX_RIDGE = 0.01  # on K's unit diagonal, to cover its rounding; more changes the problem


@dataclass(frozen=True)
class ManifoldFit:
    solution: Solution
    C_graph: float
    unreached: Mask


def fit_manifold(
    gram: Gram,
    roughness: LaplacianPenalty,
    codes: Indices,
    prior: Prior,
    *,
    balanced: Mask,
    C: float,
    C_graph: float | None,
    is_hinge: bool,
    settings: SolverSettings,
    progress: Progress = no_progress,
) -> ManifoldFit:
    """The solution's w are coefficients of K's rows. The prior is kept among the rows `balanced`.

    With no C_graph, it comes from the data.
    """
    gram.require_resolution(1e3)  # K may then be far from positive, and the descent diverge
    check_cost(C_graph or 0, gram.unit)
    n, cache = len(codes), RowCache(gram.matrix, np.inf)
    with serial_blas():
        cache.fill()
        K, links = cache.whole(), roughness.L.tocoo()
        if C_graph is None:
            C_graph = roughness.default_cost(links.data @ K[links.row, links.col]) / gram.unit
        problem = Problem(codes, prior.shares, C, C_graph).in_units_of(gram.unit)
        loss = LabeledLoss(
            problem.labeled, problem.signs(codes[problem.labeled]), problem.C, is_hinge
        )
        space = KernelSpace(K, np.arange(n), float(np.mean(gram.resolution)))
        found = minimise(
            space, loss, roughness, problem.C_unlabeled, settings.tol, settings.max_iter, progress
        )
        coef, bias, outputs = space.expansion(found.w, found.bias)
        unreached = find_unreached(cache, codes >= 0) if gram.is_local else np.zeros(n, dtype=bool)

    status = Status.IMPRECISE if gram.blurs(coef) or space.ridge > MAX_RIDGE else found.status
    if C_graph > 0:
        scales, shifts = class_mass_normalisation(outputs[:, balanced], prior)
        coef, bias = scales[:, None] * coef, scales * bias + shifts
        outputs = scales[:, None] * outputs + shifts[:, None]
    solution = Solution(coef / gram.unit, bias, outputs, found.objective, found.n_iter, status)
    return ManifoldFit(solution.from_units_of(gram.unit), C_graph, unreached)
