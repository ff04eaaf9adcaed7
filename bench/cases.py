"""The timed cases: each gives a task and an unfitted model, by the protocols of the docs."""

from collections.abc import Callable
from dataclasses import replace

from bench.datasets import Task, mnist, mnist_parity
from sslkit import TSVM

GAMMA, C = 0.0128, 10.0

Case = tuple[Task, TSVM]


def cccp(n_unlabeled: int = 11_882) -> Case:
    model = TSVM(gamma=GAMMA, C=C, C_unlabeled=C * 100 / n_unlabeled, ramp=0)
    return mnist([3, 8], 100, n_unlabeled), model


def switch(n_unlabeled: int = 11_882) -> Case:
    return mnist([3, 8], 100, n_unlabeled), TSVM(gamma=GAMMA, C=C, C_unlabeled=C, solver="switch")


def supervised(n_rows: int = 10_000) -> Case:
    return mnist_parity(n_rows), TSVM(gamma=GAMMA, C=C)


def ten_classes(n_unlabeled: int = 40_000) -> Case:
    return mnist(list(range(10)), 1000, n_unlabeled), TSVM(gamma=GAMMA, C=C)


def without_zeros(task: Task) -> Task:
    """The same rbf kernel from rows that are not sparse, so that it goes through BLAS."""
    return replace(task, X=task.X + 1, X_test=task.X_test + 1)


CASES: dict[str, Callable[..., Case]] = {
    case.__name__: case for case in (cccp, switch, supervised, ten_classes)
}
