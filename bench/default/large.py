"""What the default gains from hundreds of thousands of rows, and what they cost."""

import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bench.default.promises import rounds
from bench.tools.datasets import data_path, load
from bench.tools.jobs import Job
from bench.tools.measure import peak_megabytes, print_row, run_tables, start_table, unit
from sslkit import SemiSupervisedClassifier

HEADINGS = "rows", "error", "cost, G", "memory, MB"


def large(name: str) -> Job:
    frame = pd.read_parquet(data_path("large") / f"{name}.parquet")
    truth = pd.factorize(frame.pop("target"), sort=True)[0]
    return Job(name, frame.drop(columns="subject", errors="ignore"), truth).shuffled(len(truth))


def measured(X: Any, first: Job, n_labels: int) -> list[float]:
    """The error on the `first` rows of X, which hold the labels, and the cost and peak memory."""
    y, model = first.random_labels(n_labels, 0), SemiSupervisedClassifier(random_state=0)
    start = time.process_time()
    peak = peak_megabytes(partial(model.fit, X, np.append(y, np.full(len(X) - len(y), -1))))
    cost = (time.process_time() - start) / unit()
    is_wrong = model.transduction_[: len(y)] != first.truth
    return [100 * is_wrong[y < 0].mean(), cost, peak]


def daily_sports() -> None:
    """190 labels among the first 5,000 rows, on which the errors count."""
    first = (job := large("daily_sports")).rows(np.arange(5000))
    start_table(*HEADINGS)
    for n_rows in (5000, 50_000, len(job.truth)):
        print_row(n_rows, *measured(job.X[:n_rows], first, 190))


def mnist() -> None:
    """100 labels, alone and with four copies of every image that are shifted by a pixel."""
    data = load("mnist")
    job = Job("mnist", data["X"], data["y"].astype(np.intp)).shuffled(60_000)
    images = job.X.reshape(-1, 28, 28)
    shifted = [np.roll(images, step, axis) for step in (1, -1) for axis in (1, 2)]
    X = np.vstack([images, *shifted]).reshape(-1, 784)
    start_table(*HEADINGS)
    for n_rows in (len(images), len(X)):
        print_row(n_rows, *measured(X[:n_rows], job, 100))


def kddcup99() -> None:
    """Five rounds of 40 from `suggest`, among 23 classes of which ten have under 25 rows."""
    whole = large("kddcup99")
    start_table("order of the rows", "classes found", "mean recall", "error")
    for seed in range(6):
        job = whole.rows(np.random.default_rng(1 + seed).permutation(len(whole.truth)))
        *_, (model, _) = rounds(job, [40] * 5, seed, is_warm=False)
        is_right = model.transduction_ == job.truth
        recall = np.mean(np.bincount(job.truth, is_right) / np.bincount(job.truth))
        print_row(seed, len(model.classes_), f"{recall:.3f}", 100 * np.mean(~is_right))


if __name__ == "__main__":
    run_tables(__doc__, daily_sports, mnist, kddcup99)
