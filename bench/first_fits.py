"""The solvers' hardest cases, each as the first fit in a new process, which is what a user gets."""

import subprocess
import sys
from functools import partial

from bench.cases import CASES
from bench.measure import print_row, start_table, timed, unit

NAMES = {
    "cccp": "`TSVM`, MNIST 3 against 8, U = 11,882",
    "many_classes": "`TSVM`, 100 classes on 3,000 rows",
    "wide": "`LinearTSVM`, 3,000 dense, correlated rows of 10,000 columns",
    "ten_classes": "`TSVM`, ten classes, U = 40,000",
    "low_density": "`LowDensitySeparation`, all of MNIST",
    "random_walk": "the random-walk kernel on the graph, all of MNIST",
    "one_hot": "`LandmarkTSVM`, all 1,273,151 SecStr rows",
}


def first_fit(name: str) -> None:
    task, model = CASES[name]()
    seconds = timed(partial(model.fit, task.X, task.y)).cpu
    error = task.error if name in ("cccp", "ten_classes") else task.pool_error
    print_row(NAMES[name], error(model), seconds / unit())


if __name__ == "__main__":
    if sys.argv[1:]:
        first_fit(sys.argv[1])
    else:
        start_table("case", "error", "cost, G")
        for name in NAMES:
            subprocess.run([sys.executable, "-m", "bench.first_fits", name], check=True)
