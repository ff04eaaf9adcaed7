"""All of SecStr, from memory and from a memory map larger than the process may be (Linux)."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.datasets import Task, secstr
from bench.measure import peak_megabytes, print_row, start_table, timed, unit
from sslkit import LandmarkTSVM

ALLOWED, BUDGET = 750, 384  # megabytes


def fit_within_the_limit(path: Path, y: np.ndarray, truth: np.ndarray) -> tuple[float, float, int]:
    """RLIMIT_DATA counts all private writable memory, but not a read-only map."""
    resource.setrlimit(resource.RLIMIT_DATA, (ALLOWED << 20, ALLOWED << 20))
    task = Task(np.load(path, mmap_mode="r"), y, None, truth)
    model = LandmarkTSVM(memory_budget=BUDGET, random_state=0)
    cpu = timed(partial(model.fit, task.X, task.y)).cpu
    return task.pool_error(model), cpu, model.n_iter_


def main() -> None:
    task, model = secstr(n_extra=2_000_000), LandmarkTSVM(random_state=0)
    start_table(f"{len(task.y):,} rows", "X, MB", "error", "cost, G", "passes", "memory, MB")
    peaks: list[int] = []
    cost = timed(lambda: peaks.append(peak_megabytes(partial(model.fit, task.X, task.y)))).cost
    size = task.X.data.nbytes + task.X.indices.nbytes >> 20
    print_row("sparse", size, task.pool_error(model), cost, model.n_iter_, f"peak {peaks[0]}")

    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as process:
        path = Path(folder, "X.npy")
        X = np.lib.format.open_memmap(path, "w+", np.float32, task.X.shape)
        task.X.astype(np.float32).toarray(out=X)
        X.flush()
        error, cpu, passes = process.submit(
            fit_within_the_limit, path, task.y, task.y_test
        ).result()
        print_row("mapped", X.nbytes >> 20, error, cpu / unit(), passes, f"limit {ALLOWED}")


if __name__ == "__main__":
    main()
