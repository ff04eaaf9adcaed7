"""Clocks, the unit G, and tables."""

import argparse
import platform
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits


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


def peak_megabytes(work: Callable[[], Any]) -> int:
    """The most that Python and NumPy hold at once, beyond what they held before."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] >> 20
    finally:
        tracemalloc.stop()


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
    """The one that the command line names, or else all."""
    tables = {maker.__name__: maker for maker in makers}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("table", nargs="?", choices=tables, help="all, if none is named")
    chosen = parser.parse_args().table
    for maker in [tables[chosen]] if chosen else makers:
        maker()
