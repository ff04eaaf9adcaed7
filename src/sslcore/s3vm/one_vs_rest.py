"""Any number of classes: a machine for each against the rest, all on one kernel cache."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from sslcore._base.status import Status
from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Indices, Progress, no_progress
from sslcore.kernels._cache import RowCache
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
    cache = RowCache(gram.matrix, settings.cache_bytes)

    def fit_machine(number: int, target: int) -> Machine:
        y = np.select([codes == target, codes >= 0], [1.0, -1.0])
        progress(number / len(targets))
        if not transductive:
            return fit_svm(cache, y, C, settings.tol)
        return OPTIMISERS[settings.optimiser](
            cache,
            Problem(y, C, C_unlabeled, prior[target], settings.ramp),
            settings.tol,
            settings.max_iter,
            lambda done: progress((number + done) / len(targets)),
        )

    with serial_blas() if gram.matrix.n_threads > 1 else nullcontext():
        machines = [fit_machine(number, target) for number, target in enumerate(targets)]
        n_unreached = count_unreached(cache, codes >= 0) if gram.is_local else 0

    coef = np.array([machine.coef for machine in machines])
    troubles = [machine.status for machine in machines if machine.status is not Status.CONVERGED]
    if gram.resolution * np.linalg.norm(coef, axis=1).max() > MAX_NOISE:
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
