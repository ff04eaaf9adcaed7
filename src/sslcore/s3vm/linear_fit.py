"""An S3VM on X's own columns, by any of the optimisers."""

from collections.abc import Callable
from dataclasses import replace

from sslcore._base.threads import serial_blas
from sslcore._base.types import Matrix, Progress, no_progress
from sslcore.kernels.moments import Moments
from sslcore.linear.features import FeatureSpace, feature_space
from sslcore.optim.problem import Problem, Solution, SolverSettings
from sslcore.s3vm.annealing import fit_annealing
from sslcore.s3vm.cccp import fit_linear_cccp
from sslcore.s3vm.gradient import fit_continuation, fit_gradient
from sslcore.s3vm.mixed_integer import fit_mixed_integer
from sslcore.s3vm.multiswitch import fit_multiswitch
from sslcore.s3vm.square_hinge import fit_supervised

OPTIMISERS: dict[str, Callable[[FeatureSpace, Problem, SolverSettings, Progress], Solution]] = {
    "multiswitch": fit_multiswitch,
    "annealing": fit_annealing,
    "gradient": fit_gradient,
    "continuation": fit_continuation,
    "cccp": fit_linear_cccp,
    "exact": fit_mixed_integer,
}


def cost_unit(moments: Moments, optimiser: str | None) -> float:
    """What 1 / C is measured in. As X grows, ½‖w‖² falls with its square, and ‖w‖₁ with X."""
    return (moments.spread or 1.0) ** (0.5 if optimiser == "exact" else 1)


def fit_linear(
    X: Matrix,
    moments: Moments,
    problem: Problem,
    optimiser: str | None,
    settings: SolverSettings,
    progress: Progress = no_progress,
) -> Solution:
    """The solution in X's own terms. No optimiser means the supervised squared-hinge SVM."""
    unit = cost_unit(moments, optimiser)
    problem = problem.in_units_of(unit)
    members = problem.pool if optimiser else problem.labeled
    # A proof cannot afford rounded rows, and large costs would magnify them.
    is_delicate = optimiser == "exact" or max(problem.C, problem.C_unlabeled) > 1e6
    with serial_blas():
        space = feature_space(X, moments, members, 0 if is_delicate else settings.tol)
        if optimiser:
            solution = OPTIMISERS[optimiser](space, problem, settings, progress)
        else:
            solution = fit_supervised(space, problem, settings.tol)
        coef, intercept = space.in_terms_of_x(solution.w, solution.bias, X.shape[1])
    return replace(solution, w=coef, bias=intercept).from_units_of(unit)
