"""Any number of classes: a machine for each against the rest, all on one kernel cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from sslcore._base.status import Status
from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Indices, Progress, no_progress
from sslcore.kernels._cache import RowCache
from sslcore.kernels._matrix import CallbackMatrix
from sslcore.kernels.functions import Gram
from sslcore.kernels.reach import count_unreached
from sslcore.s3vm.cccp import fit_cccp
from sslcore.s3vm.problem import Problem
from sslcore.s3vm.switching import fit_switching
from sslcore.svm.machine import Machine, fit_svm

OPTIMISERS = {"cccp": fit_cccp, "switch": fit_switching}
MAX_NOISE = 0.1  # in the outputs, from the rounding of K; the margin is 1


@dataclass(frozen=True)
class Settings:
    optimiser: str
    C: float
    C_unlabeled: float
    ramp: float
    tol: float
    max_iter: int
    cache_bytes: float


@dataclass(frozen=True)
class OneVsRest:
    """outputs = K coefᵀ + bias, a column a machine. Two classes take one, for the second."""

    coef: Floats
    bias: Floats
    outputs: Floats
    objective: float
    n_iter: int
    status: Status
    n_unreached: int


def fit_one_vs_rest(
    gram: Gram, codes: Indices, prior: Floats, settings: Settings, progress: Progress = no_progress
) -> OneVsRest:
    """`codes` are classes from 0, and -1 in the pool, whose class shares are `prior`."""
    # On K / unit, the same f comes from costs, coefficients and objective that are unit times ours.
    C, C_unlabeled = settings.C * gram.unit, settings.C_unlabeled * gram.unit
    if not 1e-30 < C < 1e30 or C_unlabeled > 1e30:
        raise ValueError("C or C_unlabeled is absurd beside the kernel's values. Try the defaults.")
    targets = range(1, 2) if len(prior) == 2 else range(len(prior))
    transductive = C_unlabeled > 0 and (codes < 0).any()
    done = [0.0] * len(targets)

    def fit_machine(cache: RowCache, number: int) -> Machine:
        def report(share: float) -> None:
            done[number] = share
            progress(sum(done) / len(done))

        y = np.select([codes == targets[number], codes >= 0], [1.0, -1.0])
        if transductive:
            problem = Problem(y, C, C_unlabeled, prior[targets[number]], settings.ramp)
            optimiser = OPTIMISERS[settings.optimiser]
            machine = optimiser(cache, problem, settings.tol, settings.max_iter, report)
        else:
            machine = fit_svm(cache, y, C, settings.tol)
        report(1)
        return machine

    cache = RowCache(gram.matrix, settings.cache_bytes)
    # A user's own kernel function runs on one thread of ours, and may want BLAS's.
    with nullcontext() if isinstance(gram.matrix, CallbackMatrix) else serial_blas():
        if transductive:
            cache.fill()  # every optimiser comes to need nearly all of K
        if transductive and settings.optimiser == "cccp":
            cache.add_centroid(np.flatnonzero(codes < 0))
        machines = _fit_all(fit_machine, cache, len(targets))
        n_unreached = count_unreached(cache, codes >= 0) if gram.is_local else 0

    coef = np.array([machine.coef for machine in machines])
    troubles = [machine.status for machine in machines if machine.status is not Status.CONVERGED]
    if np.linalg.norm(coef * gram.resolution, axis=1).max() > MAX_NOISE:
        troubles.insert(0, Status.IMPRECISE)
    return OneVsRest(
        coef=coef / gram.unit,
        bias=np.array([machine.bias for machine in machines]),
        outputs=np.column_stack([machine.outputs for machine in machines]),
        objective=sum(machine.objective for machine in machines) / gram.unit,
        n_iter=max(machine.n_iter for machine in machines),
        status=troubles[0] if troubles else Status.CONVERGED,
        n_unreached=n_unreached,
    )


def _fit_all(fit: Callable[[RowCache, int], Machine], cache: RowCache, count: int) -> list[Machine]:
    """With all of K at hand, SMO's serial steps are much of the work: each thread takes a class."""
    if not cache.is_complete or count == 1 or cache.n_threads == 1:
        return [fit(cache, number) for number in range(count)]
    readers = [cache.reader(max(1, cache.n_threads // count)) for _ in range(count)]
    with ThreadPoolExecutor(cache.n_threads) as threads:
        try:
            return list(threads.map(fit, readers, range(count)))
        finally:
            for reader in readers:
                reader.cancel()
