"""One Dask worker against two, each a process with one thread."""

import logging
import time
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from bench import cases
from bench.datasets import Task
from bench.measure import print_row, run_tables, start_table
from sslkit import LinearTSVM

N_CHUNKS = 8
LOCAL_CLUSTER = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "silence_logs": logging.CRITICAL,
}


def seconds(model: Any, images: Task, n_workers: int) -> tuple[float, float]:
    """And the megabytes that went between workers. X is on them before the clock starts."""
    with LocalCluster(n_workers=n_workers, **LOCAL_CLUSTER) as cluster, Client(cluster) as client:
        workers, parts = list(client.nthreads()), np.array_split(images.X, N_CHUNKS)
        held = [client.scatter(part, workers[i % n_workers]) for i, part in enumerate(parts)]
        X = da.concatenate(
            [
                da.from_delayed(f, part.shape, part.dtype)
                for f, part in zip(held, parts, strict=True)
            ]
        ).persist()
        wait(X)
        client.run(__import__, "sslkit")
        start = time.perf_counter()
        model.fit(X, images.y)
        elapsed = time.perf_counter() - start
        moved = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return elapsed, sum(moved.values()) / 2**20


def report(model: Any, images: Task) -> None:
    start_table("model", "rows", "error", "one worker, s", "two, s", "times one", "MB")
    (one, _), (two, moved) = (seconds(model, images, n) for n in (1, 2))
    print_row(type(model).__name__, len(images.y), images.error(model), one, two, one / two, moved)


def landmark() -> None:
    task, model = cases.landmark(10)
    report(model, task)


def linear() -> None:
    task, _ = cases.landmark(4)
    is_odd = np.where(task.labeled, task.y % 2, -1)
    report(LinearTSVM(solver="gradient"), Task(task.X, is_odd, task.X_test, task.y_test % 2))


if __name__ == "__main__":
    run_tables(__doc__, landmark, linear)
