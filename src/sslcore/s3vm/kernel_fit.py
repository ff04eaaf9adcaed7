"""An S3VM with a kernel, by any of the optimisers."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from sslcore._base.status import Status
from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Progress, no_progress
from sslcore.kernels._cache import RowCache
from sslcore.kernels._matrix import CallbackMatrix
from sslcore.kernels.functions import Gram
from sslcore.kernels.reach import count_unreached
from sslcore.linear.kernel_space import KernelSpace
from sslcore.s3vm.annealing import fit_annealing
from sslcore.s3vm.branch_and_bound import fit_branch_and_bound
from sslcore.s3vm.cccp import fit_cccp
from sslcore.s3vm.gradient import fit_continuation, fit_gradient
from sslcore.s3vm.one_vs_rest import TwoClassOptimiser, fit_one_vs_rest
from sslcore.s3vm.problem import Problem, Settings
from sslcore.s3vm.switching import fit_switching
from sslcore.svm.machine import Machine, fit_svm

# These fit one machine at a time, in the dual, on whichever rows of K the cache holds.
DUAL = {"cccp": fit_cccp, "switch": fit_switching, "exact": fit_branch_and_bound}
# These fit all machines at once, and multiply by the whole of K at every iteration.
PRIMAL = {"gradient": fit_gradient, "continuation": fit_continuation, "annealing": fit_annealing}

MAX_NOISE = 0.1  # in the outputs, from the rounding of K; the margin is 1


@dataclass(frozen=True)
class Expansion:
    """outputs = coef K + bias, a row a machine. After "exact", no objective is below `bound`."""

    coef: Floats
    bias: Floats
    outputs: Floats
    objective: float
    n_iter: int
    status: Status
    bound: float
    n_unreached: int = 0


def fit_kernel(
    gram: Gram,
    problem: Problem,
    optimiser: str,
    settings: Settings,
    cache_bytes: float,
    progress: Progress = no_progress,
) -> Expansion:
    problem, cache = problem.in_units_of(gram.unit), RowCache(gram.matrix, cache_bytes)
    # A user's own kernel function runs on one thread of ours, and may want BLAS's.
    with nullcontext() if isinstance(gram.matrix, CallbackMatrix) else serial_blas():
        if not problem.is_transductive:
            fit = _in_the_dual(_fit_supervised, cache, problem, settings, progress)
        else:
            cache.fill()  # every optimiser comes to need nearly all of K
            if optimiser == "cccp":
                cache.add_centroid(problem.pool)
            if optimiser in DUAL:
                fit = _in_the_dual(DUAL[optimiser], cache, problem, settings, progress)
            else:
                space = KernelSpace(cache.whole(), problem.pool, float(np.mean(gram.resolution)))
                fit = _in_the_primal(optimiser, space, problem, settings, progress)
        n_unreached = count_unreached(cache, problem.codes >= 0) if gram.is_local else 0

    is_noisy = np.linalg.norm(fit.coef * gram.resolution, axis=1).max() > MAX_NOISE
    return Expansion(
        fit.coef / gram.unit,
        fit.bias,
        fit.outputs,
        fit.objective / gram.unit,
        fit.n_iter,
        Status.IMPRECISE if is_noisy else fit.status,
        fit.bound / gram.unit,
        n_unreached,
    )


def _fit_supervised(cache: RowCache, problem: Problem, settings: Settings, _: Progress) -> Machine:
    return fit_svm(cache, problem.signs(problem.codes)[0], problem.C, settings.tol)


def _in_the_dual(
    optimiser: TwoClassOptimiser,
    cache: RowCache,
    problem: Problem,
    settings: Settings,
    progress: Progress,
) -> Expansion:
    machines = fit_one_vs_rest(optimiser, cache, problem, settings, progress)
    troubles = [machine.status for machine in machines if machine.status is not Status.CONVERGED]
    return Expansion(
        coef=np.array([machine.coef for machine in machines]),
        bias=np.array([machine.bias for machine in machines]),
        outputs=np.array([machine.outputs for machine in machines]),
        objective=sum(machine.objective for machine in machines),
        n_iter=max(machine.n_iter for machine in machines),
        status=troubles[0] if troubles else Status.CONVERGED,
        bound=sum(machine.objective - machine.gap for machine in machines),
    )


def _in_the_primal(
    optimiser: str, space: KernelSpace, problem: Problem, settings: Settings, progress: Progress
) -> Expansion:
    with serial_blas():
        solution = PRIMAL[optimiser](space, problem, settings, progress)
        coef, bias, outputs = space.expansion(solution.w, solution.bias)
    return Expansion(coef, bias, outputs, solution.objective, solution.n_iter, solution.status, 0)
