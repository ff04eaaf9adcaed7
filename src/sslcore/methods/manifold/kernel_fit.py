"""The fit of LapSVM and LapRLS, from a Gram matrix to scores adjusted to the class prior."""

from dataclasses import dataclass

import numpy as np

from sslcore.algebra.kernels._cache import RowCache
from sslcore.algebra.kernels.functions import Gram
from sslcore.algebra.kernels.reach import find_unreached
from sslcore.algebra.linear.kernel_space import KernelSpace
from sslcore.algebra.optim.problem import Problem, Solution, SolverSettings
from sslcore.base.status import Status
from sslcore.base.supervision.prior import Prior, prior_scale_and_shift
from sslcore.base.threads import serial_blas
from sslcore.base.types import Indices, Mask, Progress, no_progress
from sslcore.methods.manifold.penalty import LaplacianPenalty, check_cost
from sslcore.methods.manifold.primal import LabeledLoss, minimise

# The largest ridge on K's unit diagonal that may cover its rounding. More changes the problem.
MAX_RIDGE = 0.01


@dataclass(frozen=True)
class ManifoldFit:
    """The solution, the C_graph used, and which rows have no path to a label through K.

    `unreached` has the shape (n_rows,), and is all False unless the kernel is local.
    """

    solution: Solution
    C_graph: float
    unreached: Mask


def fit_manifold(
    gram: Gram,
    penalty: LaplacianPenalty,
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
    """Fit a kernel classifier under the graph penalty `penalty`.

    It minimises ½‖w‖² + C Σ_labeled (y - f)² + ½ C_graph fᵀMf. With `is_hinge`, the terms with
    y f ≥ 1 are dropped, which gives the squared hinge. `codes`, (n_rows,), are the classes or -1.
    If C_graph > 0, the outputs are adjusted to the prior among the rows in `balanced`, (n_rows,). A
    C_graph of None is chosen from the data. The solution's w, (n_outputs, n_rows), are the
    coefficients of the kernel expansion.
    """
    # If an entry's median rounding error is above this, K may be far from positive definite.
    gram.require_resolution(most=1e3)
    check_cost(C_graph or 0, gram.unit)
    n, cache = len(codes), RowCache(gram.matrix, np.inf)
    with serial_blas():
        cache.fill()
        K, links = cache.whole(), penalty.L.tocoo()
        if C_graph is None:
            C_graph = penalty.default_cost(links.data @ K[links.row, links.col]) / gram.unit
        # The problem's C_unlabeled holds C_graph, so that both costs are put in K's units.
        problem = Problem(codes, prior.shares, C, C_graph).in_units_of(gram.unit)
        signs = problem.signs(codes[problem.labeled])
        loss = LabeledLoss(problem.labeled, signs, problem.C, is_hinge)
        space = KernelSpace(K, np.arange(n), float(np.mean(gram.resolution)))
        optimum = minimise(
            space, loss, penalty, problem.C_unlabeled, settings.tol, settings.max_iter, progress
        )
        coef, bias, outputs = space.expansion(optimum.w, optimum.bias)
        unreached = find_unreached(cache, codes >= 0) if gram.is_local else np.zeros(n, dtype=bool)

    is_imprecise = gram.is_too_imprecise(coef) or space.ridge > MAX_RIDGE
    status = Status.IMPRECISE if is_imprecise else optimum.status
    if C_graph > 0:
        scales, shifts = prior_scale_and_shift(outputs[:, balanced], prior)
        coef, bias = scales[:, None] * coef, scales * bias + shifts
        outputs = scales[:, None] * outputs + shifts[:, None]
    # K is the kernel over gram.unit. from_units_of rescales only the objective and the bound.
    solution = Solution(coef / gram.unit, bias, outputs, optimum.objective, optimum.n_iter, status)
    return ManifoldFit(solution.from_units_of(gram.unit), C_graph, unreached)
