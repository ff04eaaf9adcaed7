"""This build beside another: an earlier checkout, or an install.

The machine's speed drifts by more than two builds differ, so they take turns at each case. Both run
this checkout's cases, which use only public names.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import sslkit
from bench.tools.measure import ONE_THREAD, print_row, start_table, unit
from bench.tools.workloads import WORKLOADS


def serve() -> None:
    """Print which build this is, and answer each name on the input with the seconds of one run."""
    print(Path(sslkit.__file__).parent, flush=True)
    prepared = cache(lambda name: WORKLOADS[name]())
    for name in sys.stdin:
        work = prepared(name.strip())
        start = cpu_seconds()
        work()
        print(cpu_seconds() - start, flush=True)


def cpu_seconds() -> float:
    """The CPU time of this process, and of its children that have ended."""
    return time.process_time() + os.times().children_user + os.times().children_system


def start_build(python: list[str]) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [*python, "-c", "from bench.builds import serve; serve()"],
        cwd=Path(__file__).parents[1],
        env=os.environ | ONE_THREAD,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def answer(build: subprocess.Popen[str]) -> str:
    if not (line := build.stdout.readline()):
        raise SystemExit(f"The build of `{shlex.join(build.args[:-2])}` stopped.")
    return line.strip()


def compare(other_python: list[str], names: list[str], n_turns: int) -> None:
    with start_build([sys.executable]) as this, start_build(other_python) as other:
        print(f"This build: {answer(this)}\nThe other: {answer(other)}")
        start_table("case", "this build, G", "the other, G", "times as fast")
        for name in names:
            seconds = {this: [], other: []}
            for build in islice(cycle([this, other, other, this]), 2 * n_turns):
                print(name, file=build.stdin, flush=True)
                seconds[build].append(float(answer(build)))
            ours, theirs = (median(runs) / unit() for runs in seconds.values())
            print_row(name, f"{ours:.3f}", f"{theirs:.3f}", theirs / ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "python",
        type=shlex.split,
        help="the other build's interpreter, or a command that starts it",
    )
    parser.add_argument("--cases", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--turns", type=int, default=3, help="the runs of a case by each build")
    options = parser.parse_args()
    compare(options.python, options.cases, options.turns)


if __name__ == "__main__":
    main()
