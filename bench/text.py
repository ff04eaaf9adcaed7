"""Each linear solver on text: twenty newsgroups, and the inboxes of spam task B."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from bench.datasets import Task, inboxes, newsgroups
from bench.measure import print_row, start_table, timed
from sslkit import TSVM, LinearTSVM

SOLVERS = ["multiswitch", "annealing", "gradient", "continuation", "cccp"]
PUBLISHED_AUC = {"switch": 92.34, "gradient": 93.74, "continuation": 93.56}  # Zien 2006


def spam_model(solver: str) -> TSVM | LinearTSVM:
    if solver == "switch":
        return TSVM("linear", C=1, C_unlabeled=1, solver=solver)
    return LinearTSVM(C=1, C_unlabeled=1, solver=solver)


def mean_auc(model: Any, tasks: list[Task]) -> float:
    scores = (model.fit(task.X, task.y).decision_function(task.X_test) for task in tasks)
    return 100 * float(np.mean(list(map(roc_auc_score, (task.y_test for task in tasks), scores))))


def main() -> None:
    tasks = list(inboxes())
    start_table("spam, solver", "AUC", "published")
    print_row("labeled rows only", mean_auc(LinearTSVM(C=1, C_unlabeled=0), tasks), "")
    for solver in ["switch", *SOLVERS]:
        print_row(solver, mean_auc(spam_model(solver), tasks), PUBLISHED_AUC.get(solver, ""))

    first, *others = draws = [newsgroups(seed) for seed in range(4)]
    start_table("newsgroups, solver", "error", "cost, G", "error, next three draws")
    errors = [
        task.error(LinearSVC().fit(task.X[task.labeled], task.y[task.labeled])) for task in draws
    ]
    print_row("LinearSVC", errors[0], "", float(np.mean(errors[1:])))
    for solver in ["multiswitch", "annealing", "gradient", "cccp"]:
        model = LinearTSVM(solver=solver)
        counts_labels = solver in SOLVERS[:2]
        timing = timed(partial(model.fit, first.X, first.y), repeats=3 if counts_labels else 1)
        error = first.error(model)
        more = [task.error(model.fit(task.X, task.y)) for task in others if counts_labels]
        print_row(solver, error, timing.cost, float(np.mean(more)) if more else "")


if __name__ == "__main__":
    main()
