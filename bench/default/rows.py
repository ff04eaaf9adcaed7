"""The default's error, time and memory from 10⁴ to 10⁷ rows, by threads and on Dask workers."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from bench.default.large import large
from bench.tools.dask_cluster import local_client
from bench.tools.jobs import Job, fitted_default
from bench.tools.measure import AddedMemory, in_new_process, print_row, run_tables, start_table

SIZES = 10**4, 10**5, 10**6, 10**7
LABELS = {"daily_sports": 190, "nycflights13": 1000}
N_JUDGED, JITTER, ROWS_PER_FILE = 5000, 0.01, 250_000
FIGURES = "error", "seconds", "memory, MB"


def write_rows(job: Job, y: np.ndarray, n_rows: int, folder: str) -> None:
    """Write Parquet files. Past the set's end its rows recur, with noise on their real numbers."""
    rng, spreads = np.random.default_rng(0), job.X.select_dtypes("floating").std()
    step = min(ROWS_PER_FILE, n_rows // 2)
    for start in range(0, n_rows, step):
        rows = np.arange(start, start + step)
        part = job.X.iloc[rows % len(job.X)].set_index(rows)
        for name, spread in spreads.items():
            noise = JITTER * spread * (rows >= len(job.X)) * rng.normal(size=step)
            part[name] += noise.astype(part[name].dtype)
        part["label"] = pd.Series(y).reindex(rows, fill_value=-1)
        part.to_parquet(Path(folder, f"{start:08}.parquet"))


def in_memory(folder: str, n_threads: int) -> tuple[np.ndarray, float, int]:
    """The first rows' labels, the seconds to fit and label every row, and the memory it took."""
    y = (X := pd.read_parquet(folder)).pop("label")
    pa.default_memory_pool().release_unused()  # Else the reader's leavings hide the fit's memory.
    with threadpool_limits(n_threads):
        memory, start = AddedMemory(), time.perf_counter()
        labels = fitted_default(X, y).transduction_
        return labels[:N_JUDGED], time.perf_counter() - start, memory.megabytes()


def on_dask(folder: str, n_workers: int) -> tuple[np.ndarray, float, int]:
    """The same from the files, with the memory of the client and all workers."""
    with local_client(n_workers, memory_limit="4 GiB") as client, threadpool_limits(1):
        client.run(lambda dask_worker: setattr(dask_worker, "added", AddedMemory()))
        frame, memory, start = dd.read_parquet(folder), AddedMemory(), time.perf_counter()
        labels = fitted_default(frame.drop(columns="label"), frame["label"]).transduction_.compute()
        seconds = time.perf_counter() - start
        of_workers = client.run(lambda dask_worker: dask_worker.added.megabytes())
        return labels[:N_JUDGED], seconds, memory.megabytes() + sum(of_workers.values())


WAYS = {"one thread": (in_memory, 1), "two threads": (in_memory, 2), "two workers": (on_dask, 2)}


def measure(name: str) -> np.ndarray:
    """The FIGURES of each size and way, of shape (n_sizes, n_ways, 3)."""
    first = (job := large(name)).rows(np.arange(N_JUDGED))
    y, table = first.random_labels(LABELS[name], 0), np.empty((len(SIZES), len(WAYS), 3))
    for n_rows, figures in zip(SIZES, table, strict=True):
        with TemporaryDirectory() as folder:
            write_rows(job, y, n_rows, folder)
            for (work, count), row in zip(WAYS.values(), figures, strict=True):
                labels, *costs = in_new_process(work, folder, count)
                row[:] = 100 * np.mean((labels != first.truth)[y < 0]), *costs
        print_row(name, f"{n_rows:,}", *(", ".join(f"{x:.1f}" for x in row) for row in figures.T))
    return table


def by_rows() -> None:
    """It draws large_pool.png too."""
    start_table("set", "rows", *FIGURES)
    figure = Figure((9, 5), layout="constrained")
    for name, panels in zip(LABELS, figure.subplots(2, 3, sharex=True), strict=True):
        for axes, title, values in zip(panels, FIGURES, measure(name).T, strict=True):
            axes.plot(SIZES, values.T, "o-", label=list(WAYS))
            axes.set(xscale="log", title=f"{name}: {title}")
            axes.set(**{"ylim": (0, 30)} if title == "error" else {"yscale": "log"})
    figure.supxlabel("rows")
    figure.axes[0].legend()
    figure.savefig("large_pool.png", dpi=90)


if __name__ == "__main__":
    run_tables(__doc__, by_rows)
