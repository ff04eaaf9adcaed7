"""MNIST, ten classes, 1,000 labels: error, cost and peak memory as the pool grows."""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from bench import cases
from bench.measure import print_row, start_table, timed, unit

# Collobert, Sinz, Weston and Bottou (2006), as Weston's Table 4 gives them.
PUBLISHED = {0: 7.77, 2000: 7.13, 5000: 6.28, 10_000: 5.65, 20_000: 5.43, 40_000: 5.31}


def measure(n_unlabeled: int) -> tuple[float, float, int, int]:
    """Error, CPU seconds, the whole process's peak megabytes, and what the target allows."""
    task, model = cases.ten_classes(n_unlabeled)
    timing = timed(lambda: model.fit(task.X, task.y))
    error = task.error(model)
    peak = int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) // 1024
    return error, timing.cpu, peak, int(model.cache_size + 2 * task.X.nbytes / 2**20 + 512)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=list(PUBLISHED), metavar="U")
    sizes = parser.parse_args().sizes

    start_table("U", "error", "published", "cost, G", "peak, MB", "allowed, MB")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh_process:
        for size in sizes:
            error, cpu, peak, allowed = fresh_process.submit(measure, size).result()
            print_row(size, error, PUBLISHED.get(size, ""), cpu / unit(), peak, allowed)


if __name__ == "__main__":
    main()
