"""Clocks, the unit G, and tables."""

import argparse
import platform
import sysconfig
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

SSLKIT = Path(sysconfig.get_path("scripts"), "sslkit")
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Timing:
    """The fastest of some runs by each clock, in seconds."""

    cpu: float
    wall: float

    @property
    def cost(self) -> float:
        return self.cpu / unit()


def timed(work: Callable[[], Any], threads: int = 1, repeats: int = 1) -> Timing:
    cpu, wall = [], []
    with threadpool_limits(threads):
        for _ in range(repeats):
            cpu_start, wall_start = time.process_time(), time.perf_counter()
            work()
            cpu.append(time.process_time() - cpu_start)
            wall.append(time.perf_counter() - wall_start)
    return Timing(min(cpu), min(wall))


def in_turns(*works: Callable[[], Any], repeats: int = 3) -> list[Timing]:
    """The fastest run of each work. They take turns, so that a slow spell hits them all."""
    rounds = [[timed(work) for work in works] for _ in range(repeats)]
    return [min(runs, key=lambda timing: timing.cpu) for runs in zip(*rounds, strict=True)]


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """Return work(*arguments) from a process that has run nothing else."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def peak_megabytes(work: Callable[[], Any]) -> int:
    """The most that Python and NumPy hold at once, beyond what they held before."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] >> 20
    finally:
        tracemalloc.stop()


class AddedMemory:
    """How far this process's resident memory rises from now on. It needs Linux."""

    def __init__(self) -> None:
        Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
        self.start = self._peak()

    def megabytes(self) -> int:
        return self._peak() - self.start

    def _peak(self) -> int:
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) >> 10


@cache
def unit() -> float:
    """G: the CPU seconds of one float32 product of two 4096 × 4096 matrices, on one thread."""
    matrix = np.random.default_rng(0).random((4096, 4096), dtype=np.float32)
    return timed(lambda: matrix @ matrix, repeats=3).cpu


def start_table(*headings: str) -> None:
    print(f"\n{platform.machine()}, G = {unit():.2f} s\n")
    print_row(*headings)
    print_row(*["---"] * len(headings))


def print_row(*cells: object) -> None:
    texts = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("|", " | ".join(texts), "|", flush=True)


def run_tables(description: str | None, *makers: Callable[[], None]) -> None:
    """Print the tables that the command line names, or else all."""
    tables = {maker.__name__: maker for maker in makers}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(tables)}; all, if none is named")
    names = parser.parse_args().tables or tables
    if unknown := [name for name in names if name not in tables]:
        parser.error(f"there is no table {unknown[0]!r}; choose from {', '.join(tables)}")
    for name in names:
        tables[name]()
