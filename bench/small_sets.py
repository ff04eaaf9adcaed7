"""Mean error on the pool over stored splits: four published sets, and six that chose no default."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.svm import SVC

from bench.datasets import Task, splits
from bench.measure import print_row, start_table
from sslkit import TSVM


def rbf(sigma: float, C: float) -> dict[str, Any]:
    return {"gamma": 1 / (2 * sigma**2), "C": C}


# Splits, settings and CCCP's published error (Collobert, Sinz, Weston and Bottou 2006).
PUBLISHED = {
    "g50c": ("labeled_50", rbf(38, 19), 4.88),
    "text": ("labeled_50", {"kernel": "linear", "C": 10}, 5.71),
    "uspst": ("labeled_50", rbf(7.4, 38), 18.08),
    "coil20": ("unofficial_labeled_40", rbf(2900, 37), 17.28),
}
UNSEEN = ["book_digit1", "book_usps", "book_coil", "book_g241c", "book_bci", "book_text"]


def mean_error(tasks: Iterable[Task], **params: Any) -> float:
    return float(np.mean([task.error(TSVM(**params).fit(task.X, task.y)) for task in tasks]))


def svc_error(task: Task) -> float:
    return task.error(SVC(C=10).fit(task.X[task.labeled], task.y[task.labeled]))


def main() -> None:
    start_table("set", "labeled rows only", "cccp", "published", "cccp, uniform prior", "switch")
    for name, (key, params, published) in PUBLISHED.items():
        tasks = list(splits(name, key))
        print_row(
            name,
            mean_error(tasks, **params, C_unlabeled=0),
            mean_error(tasks, **params),
            published,
            mean_error(tasks, **params, class_prior="uniform"),
            mean_error(tasks, **params, solver="switch"),
        )

    start_table("set, 100 labels", "SVC(C=10)", "TSVM()", 'TSVM(solver="switch")')
    for name in UNSEEN:
        tasks = list(splits(name, "labeled_100"))
        baseline = float(np.mean([svc_error(task) for task in tasks]))
        print_row(name, baseline, mean_error(tasks), mean_error(tasks, solver="switch"))


if __name__ == "__main__":
    main()
