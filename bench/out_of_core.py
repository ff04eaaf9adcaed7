"""All of SecStr; and shifted MNIST, from a memory map larger than the process may be (Linux)."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench import cases
from bench.datasets import secstr
from bench.measure import peak_megabytes, print_row, start_table, timed, unit
from sslkit import LandmarkTSVM

ALLOWED, BUDGET = 750, 384  # megabytes


def all_of_secstr() -> None:
    task, model = secstr(n_extra=2_000_000), LandmarkTSVM(random_state=0)
    peaks: list[int] = []
    cost = timed(lambda: peaks.append(peak_megabytes(partial(model.fit, task.X, task.y)))).cost
    start_table("rows", "labeled rows only", "error", "cost, G", "passes", "peak beyond X, MB")
    alone = task.error(LandmarkTSVM(random_state=0).fit(task.X[task.labeled], task.y[task.labeled]))
    print_row(len(task.y), alone, task.pool_error(model), cost, model.n_iter_, *peaks)


def fit_within_the_limit(path: Path, y: np.ndarray) -> tuple[LandmarkTSVM, float]:
    """RLIMIT_DATA counts all private writable memory, but not a read-only map."""
    resource.setrlimit(resource.RLIMIT_DATA, (ALLOWED << 20, ALLOWED << 20))
    model = LandmarkTSVM(memory_budget=BUDGET, random_state=0)
    return model, timed(partial(model.fit, np.load(path, mmap_mode="r"), y)).cpu


def mapped() -> None:
    task, _ = cases.landmark(10)
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as process:
        np.save(path := Path(folder, "X.npy"), task.X)
        model, cpu = process.submit(fit_within_the_limit, path, task.y).result()
    start_table("map, MB", "allowed, MB", "error", "cost, G", "passes")
    print_row(task.X.nbytes >> 20, ALLOWED, task.error(model), cpu / unit(), model.n_iter_)


if __name__ == "__main__":
    all_of_secstr()
    mapped()
