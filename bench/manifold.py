"""The graph methods on small sets, and the hybrid beside its two halves on MNIST's 3 against 5."""

from functools import partial
from typing import Any

import numpy as np

from bench.datasets import Task, mnist, splits
from bench.measure import print_row, start_table, timed
from sslkit import TSVM, AnchorGraphClassifier, GraphKernel, GraphPropagation, LapSVM

SETS = {
    "g50c": "labeled_50",
    "text": "labeled_50",
    "uspst": "labeled_50",
    "coil20": "unofficial_labeled_40",
    **dict.fromkeys(
        ["book_text", "book_digit1", "book_usps", "book_coil", "book_g241c", "book_bci"],
        "labeled_100",
    ),
}


def pool_error(model: Any, tasks: list[Task]) -> float:
    return float(np.mean([task.pool_error(model.fit(task.X, task.y)) for task in tasks]))


def main() -> None:
    models = {
        "SVM": TSVM(C_unlabeled=0),
        **{name: GraphPropagation(name) for name in ("mbo", "poisson", "harmonic", "spreading")},
        "anchors": AnchorGraphClassifier(random_state=0),
        "LapSVM": LapSVM(),
        "hybrid": TSVM(GraphKernel(), random_state=0),
    }
    start_table("set", *models)
    for name, key in SETS.items():
        tasks = list(splits(name, key))[:3]
        print_row(name, *(f"{pool_error(model, tasks):.1f}" for model in models.values()))

    models = {
        "SVM": TSVM(C_unlabeled=0),
        "TSVM": TSVM(),
        "LapSVM": LapSVM(random_state=0),
        "hybrid": TSVM(GraphKernel(), random_state=0),
    }
    start_table("3 against 5", "test error, 20 labels", "100 labels", "cost with 100, G")
    for name, model in models.items():
        errors, costs = [], []
        for n_labeled in (20, 100):
            for task in (mnist([3, 5], n_labeled, 12_000, seed) for seed in range(3)):
                costs.append(timed(partial(model.fit, task.X, task.y)).cost)
                errors.append(task.error(model))
        print_row(name, np.mean(errors[:3]), np.mean(errors[3:]), np.mean(costs[3:]))


if __name__ == "__main__":
    main()
