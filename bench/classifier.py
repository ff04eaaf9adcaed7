"""SemiSupervisedClassifier: where it gains, where it must not lose, and what it costs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from bench.cluster import supervised_error
from bench.datasets import Task, mnist
from bench.measure import peak_megabytes, print_row, run_tables, start_table, timed
from bench.suite import NO_HELP, SUITE, UNSEEN, svc_error
from sslkit import SemiSupervisedClassifier

N_BINS = 15


def fitted(task: Task, **settings: Any) -> SemiSupervisedClassifier:
    return SemiSupervisedClassifier(random_state=0, **settings).fit(task.X, task.y)


def calibration_error(model: Any, task: Task) -> float:
    """The gap between the top class's probability and its hit rate, over bins of equal width."""
    probabilities = model.predict_proba(task.X_test)
    top, is_right = probabilities.max(axis=1), probabilities.argmax(axis=1) == task.y_test
    bins = np.minimum(top * N_BINS, N_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, top - is_right)).sum() / len(top))


def standardised_svc_error(task: Task) -> float:
    if not isinstance(task.X, np.ndarray):
        return svc_error(task)
    return supervised_error(make_pipeline(StandardScaler(), SVC(C=10)), [task])


def judge(sets: dict[str, Callable[[], list[Task]]], baseline: Callable[[Task], float]) -> None:
    start_table("set", "L", "SVC", "error", "calibration error", "cost, G")
    model, table = SemiSupervisedClassifier(random_state=0), []
    for name, make in sets.items():
        rows = []
        for task in make():
            cost = timed(partial(model.fit, task.X, task.y)).cost
            rows.append([baseline(task), task.error(model), calibration_error(model, task), cost])
        table.append(row := np.mean(rows, axis=0))
        print_row(
            name, task.labeled.sum(), f"{row[0]:.1f}", f"{row[1]:.1f}", f"{row[2]:.3f}", row[3]
        )
    theirs, ours, gaps, _ = np.transpose(table)
    print(
        f"\nRemoved {np.mean(1 - ours / theirs):.1%} of SVC's errors; worst "
        f"{np.max(ours - theirs):+.1f} points; calibration error {gaps.mean():.3f}"
    )


def suite() -> None:
    judge(SUITE, svc_error)


def unseen() -> None:
    """Most are tables, so SVC gets the better of raw and standardised columns in each draw."""
    judge(UNSEEN, lambda task: min(svc_error(task), standardised_svc_error(task)))


def no_help() -> None:
    start_table("problem", "L", "SVC", "on the labels alone", "on all rows")
    for name, make in NO_HELP.items():
        rows = []
        for task in make():
            alone = replace(task, X=task.X[task.labeled], y=task.y[task.labeled])
            rows.append([svc_error(task), task.error(fitted(alone)), task.error(fitted(task))])
        print_row(name, task.labeled.sum(), *(f"{error:.1f}" for error in np.mean(rows, axis=0)))


def all_mnist() -> None:
    start_table("draw", "SVC", "test error", "calibration error", "cost, G")
    model = SemiSupervisedClassifier(random_state=0)
    for seed in range(3):
        task = mnist(list(range(10)), 100, 60_000, seed)
        cost = timed(partial(model.fit, task.X, task.y)).cost
        print_row(
            seed, svc_error(task), task.error(model), f"{calibration_error(model, task):.3f}", cost
        )
    print(f"\nPeak beyond X: {peak_megabytes(partial(model.fit, task.X, task.y))} MB")


if __name__ == "__main__":
    run_tables(__doc__, suite, unseen, no_help, all_mnist)
