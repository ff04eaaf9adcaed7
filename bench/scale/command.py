"""The `sslkit` command: on SVMlin's example, on millions of rows, and on many columns (Linux)."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from bench.tools import jobs
from bench.tools.datasets import data_path
from bench.tools.measure import ONE_THREAD, SSLKIT, print_row, run_tables, start_table
from bench.tools.peers import last_number, run_program

WATCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"""
PANDAS = "import pandas, sys; pandas.read_csv(sys.argv[1]).to_csv(sys.argv[2], index=False)"


def ours(options: str, folder: str) -> float:
    learn = "sslkit label training_examples --label-file training_labels -o out.csv --save model"
    run_program(f"{learn} {options}", folder)
    printed = run_program(
        "sslkit predict model test_examples --label-file test_labels -o out.csv", folder
    )
    return last_number(r"with a label: ([\d.]+)%", printed)


def theirs(options: str, folder: str) -> float | str:
    if not shutil.which("svmlin"):
        return "no svmlin on PATH"
    run_program(f"svmlin {options} -W 0.001 -U 1 training_examples training_labels", folder)
    printed = run_program("svmlin -f training_examples.weights test_examples test_labels", folder)
    return 100 - last_number(r"Accuracy = ([\d.]+)", printed)


def svmlin_example() -> None:
    start_table("test error", "the labels' shares", "equal shares")
    with TemporaryDirectory() as folder:
        for file in data_path("svmlin_example").iterdir():
            shutil.copyfile(file, Path(folder, file.name))
        labels = np.loadtxt(Path(folder, "training_labels"))
        shares = np.mean(labels[labels != 0] > 0), 0.5
        for method in ("-A 2", "-A 3"):
            print_row(f"svmlin {method}", *(theirs(f"{method} -R {r}", folder) for r in shares))
        for method in ("", "--method LinearTSVM"):
            errors = (ours(f"{method} {prior}", folder) for prior in ("", "--prior uniform"))
            print_row(f"sslkit label {method}", *errors)


def measured(*words: str | Path) -> tuple[float, int]:
    """The CPU seconds and the peak megabytes of a program on one thread.

    A small process starts it, since a child's peak would count this one's memory too.
    """
    seconds, peak = subprocess.check_output(
        [sys.executable, "-c", WATCHER, *words], env=os.environ | ONE_THREAD
    ).split()
    return float(seconds), int(peak) >> 10


def labeled(file: Path) -> tuple[float, int]:
    return measured(SSLKIT, "label", file, "-o", file.with_stem("out"), "-q")


def flights() -> None:
    start_table("rows", "file, MB", "AUC", "CPU, s", "peak, MB", "pandas, s", "times pandas")
    for n_rows in (500_000, 5_000_000):
        job = jobs.flights(n_rows)
        y = job.labeling(np.arange(1000))
        with TemporaryDirectory() as folder:
            frame = job.X.assign(label=np.array(["0", "1", ""])[y])
            frame.to_csv(file := Path(folder, "rows.csv"), index=False)
            copy = sys.executable, "-c", PANDAS, file, file.with_stem("copy")
            before, (seconds, peak), after = measured(*copy), labeled(file), measured(*copy)
            peer = (before[0] + after[0]) / 2
            out = pd.read_csv(file.with_stem("out"), usecols=["predicted", "confidence"])
            chances = out["confidence"].where(out["predicted"] == 1, 1 - out["confidence"])
            auc = 100 * roc_auc_score(job.truth[1000:], chances[1000:])
            size = file.stat().st_size >> 20
            print_row(f"{n_rows:,}", size, auc, seconds, peak, peer, seconds / peer)


def columns() -> None:
    """A hundred rows of random numbers, of which 20 are labeled."""
    start_table("columns", "CPU, s", "peak, MB")
    for n_columns in (10, 1000, 10_000):
        truth = np.arange(100) % 2
        values = np.random.default_rng(0).normal(truth[:, None], size=(100, n_columns))
        frame = pd.DataFrame(values).add_prefix("x").round(4)
        with TemporaryDirectory() as folder:
            frame.assign(label=pd.Series(truth[:20], dtype="Int64")).to_csv(
                file := Path(folder, "rows.csv"), index=False
            )
            print_row(f"{n_columns:,}", *labeled(file))


if __name__ == "__main__":
    run_tables(__doc__, svmlin_example, flights, columns)
