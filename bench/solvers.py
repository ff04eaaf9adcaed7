"""TSVM's solvers side by side: the local ones on four published sets, and all on two moons."""

from functools import partial
from itertools import islice

import numpy as np

from bench.datasets import Task, splits, two_moons
from bench.measure import print_row, start_table, timed
from bench.small_sets import PUBLISHED, mean_error
from sslkit import TSVM, s3vm_objective

LOCAL = ["cccp", "switch", "annealing", "gradient", "continuation"]
PUBLISHED_GRADIENT = {"g50c": 5.80, "text": 5.71, "uspst": 17.61, "coil20": 17.56}


def moons_model(task: Task, solver: str) -> TSVM:
    """A nearly hard margin, and the pool's true shares: a wrong count would force mistakes."""
    shares = np.bincount(task.y_test) / len(task.y_test)
    return TSVM(gamma=4, C=100, C_unlabeled=100, solver=solver, class_prior=shares)


def measure(model: TSVM, task: Task) -> tuple[float, float, float]:
    cost = timed(partial(model.fit, task.X, task.y)).cost
    return task.error(model), s3vm_objective(model, task.X, task.y), cost


def main() -> None:
    draws = [two_moons(seed) for seed in range(10)]
    start_table("two moons, solver", "error", "common objective", "cost, G")
    for solver in [*LOCAL, "exact"]:
        results = [measure(moons_model(task, solver), task) for task in draws]
        print_row(solver, *np.mean(results, axis=0).tolist())

    start_table("error / common objective / cost, G", *LOCAL)
    for name, (key, params, _) in PUBLISHED.items():
        tasks = list(islice(splits(name, key), 3))
        means = (
            np.mean([measure(TSVM(**params, solver=solver), task) for task in tasks], axis=0)
            for solver in LOCAL
        )
        print_row(name, *("{:.1f} / {:.0f} / {:.2f}".format(*mean) for mean in means))

    start_table("set", "gradient", "published")
    for name, (key, params, _) in PUBLISHED.items():
        error = mean_error(splits(name, key), **params, solver="gradient")
        print_row(name, error, PUBLISHED_GRADIENT[name])


if __name__ == "__main__":
    main()
