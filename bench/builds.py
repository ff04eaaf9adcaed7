"""This build beside another, such as one without AVX-512.

The machine's speed drifts by more than two builds differ, so they take turns at each fit.
"""

import argparse
import subprocess
import sys
from functools import partial
from statistics import median

from bench import cases
from bench.datasets import held_out, secstr
from bench.measure import print_row, start_table, timed, unit
from sslkit import LandmarkTSVM

N_TURNS = 4
CASES = {
    "`TSVM`, MNIST 3 against 8": cases.cccp,
    "`TSVM`, ten classes, U = 5,000": partial(cases.ten_classes, 5000),
    "`TSVM`, 100 classes": cases.many_classes,
    "`LandmarkTSVM`, book_secstr, U = 6,000": lambda: (
        held_out(secstr(), 6000, 10),
        LandmarkTSVM(random_state=0),
    ),
}


def serve() -> None:
    """Answer each name of a case on the input with the seconds of one fit."""
    made = {name: case() for name, case in CASES.items()}
    for name in sys.stdin:
        task, model = made[name.strip()]
        print(timed(partial(model.fit, task.X, task.y)).cpu, flush=True)


def compare(other_python: str) -> None:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    this, other = (
        subprocess.Popen([python, "-c", "import bench.builds as b; b.serve()"], **pipes)
        for python in (sys.executable, other_python)
    )
    start_table("case", "this build, G", "the other, G", "times as fast")
    with this, other:
        for name in CASES:
            seconds = {this: [], other: []}
            for build in [this, other, other, this] * (N_TURNS // 2):
                print(name, file=build.stdin, flush=True)
                seconds[build].append(float(build.stdout.readline()))
            ours, theirs = (median(runs) / unit() for runs in seconds.values())
            print_row(name, ours, theirs, theirs / ours)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the interpreter that has the other build")
    compare(parser.parse_args().python)
