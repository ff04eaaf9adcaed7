"""One Dask worker against two, each a process with one thread."""

import time
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from bench import cases
from bench.datasets import Task
from bench.measure import print_row, start_table
from sslkit import LinearTSVM

N_CHUNKS = 8


def seconds(model: Any, images: Task, n_workers: int) -> float:
    """X is on the workers before the clock starts, in equal shares."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster) as client:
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
        return time.perf_counter() - start


def main() -> None:
    task, landmark = cases.landmark(10)
    is_odd = np.where(task.labeled, task.y % 2, -1)
    parity = Task(task.X[:240_000], is_odd[:240_000], task.X_test, task.y_test % 2)
    start_table("model", "rows", "error", "one worker, s", "two, s", "times one")
    for model, images in [(landmark, task), (LinearTSVM(solver="gradient"), parity)]:
        one, two = (seconds(model, images, n) for n in (1, 2))
        print_row(type(model).__name__, len(images.y), images.error(model), one, two, one / two)


if __name__ == "__main__":
    main()
