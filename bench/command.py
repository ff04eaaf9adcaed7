"""The `sslkit` command: on SVMlin's own example, and on a million rows (Linux)."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from bench.measure import print_row, run_tables, start_table

N_ROWS, N_LABELED = 1_000_000, 500


def run(command: str, folder: str) -> str:
    done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout


def ours(options: str, folder: str) -> float:
    learn = "sslkit label training_examples --label-file training_labels -o out.csv --save model"
    run(f"{learn} {options}", folder)
    printed = run("sslkit predict model test_examples --label-file test_labels -o out.csv", folder)
    return float(re.findall(r"([\d.]+)%", printed)[-1])


def theirs(options: str, folder: str) -> float | str:
    if not shutil.which("svmlin"):
        return "no svmlin on PATH"
    run(f"svmlin {options} -W 0.001 -U 1 training_examples training_labels", folder)
    printed = run("svmlin -f training_examples.weights test_examples test_labels", folder)
    return 100 - float(re.findall(r"Accuracy = ([\d.]+)", printed)[-1])


def svmlin_example() -> None:
    start_table("test error", "the labels' shares", "equal shares")
    with TemporaryDirectory() as folder:
        for file in Path(os.environ["SSLKIT_DATA"], "svmlin_example").iterdir():
            shutil.copyfile(file, Path(folder, file.name))
        labels = np.loadtxt(Path(folder, "training_labels"))
        shares = np.mean(labels[labels != 0] > 0), 0.5
        for method in ("-A 2", "-A 3"):
            print_row(f"svmlin {method}", *(theirs(f"{method} -R {r}", folder) for r in shares))
        for method in ("", "--method LinearTSVM"):
            errors = (ours(f"{method} {prior}", folder) for prior in ("", "--prior uniform"))
            print_row(f"sslkit label {method}", *errors)


def customers() -> tuple[pd.DataFrame, np.ndarray]:
    """An id, 15 numbers with some gaps, 3 categories and a label, of three classes that overlap."""
    rng = np.random.default_rng(0)
    truth, centres = rng.integers(3, size=N_ROWS), rng.normal(scale=0.7, size=(3, 18))
    values = centres[truth] + rng.normal(size=(N_ROWS, 18))
    frame = pd.DataFrame(values[:, :15] * 10.0 ** (np.arange(15) % 4)).add_prefix("x").round(4)
    frame.iloc[::50, 0] = np.nan
    for j in range(15, 18):
        frame[f"kind{j}"] = np.array(list("abcdef"))[np.digitize(values[:, j], range(-2, 3))]
    names = np.array(["stay", "leave", "grow"])[truth]
    frame.insert(0, "id", np.arange(N_ROWS))
    return frame.assign(label=np.where(np.arange(N_ROWS) < N_LABELED, names, "")), names


def million_rows() -> None:
    start_table("file, MB", "error", "wall, s", "peak, MB")
    with TemporaryDirectory() as folder:
        frame, truth = customers()
        frame.to_csv(file := Path(folder, "rows.csv"), index=False)
        start = time.perf_counter()
        child = subprocess.Popen(["sslkit", "label", "rows.csv", "-o", "out.csv", "-q"], cwd=folder)
        peak = os.wait4(child.pid, 0)[2].ru_maxrss >> 10
        wall = time.perf_counter() - start
        found = pd.read_csv(Path(folder, "out.csv"), usecols=["predicted"])["predicted"]
        print_row(file.stat().st_size >> 20, 100 * float(np.mean(found != truth)), wall, peak)


if __name__ == "__main__":
    run_tables(__doc__, svmlin_example, million_rows)
