"""LandmarkTSVM in memory: error and cost on MNIST, on harder and smaller sets, and as rows grow."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.svm import SVC

from bench import cases
from bench.cluster import supervised_error
from bench.datasets import Task, letter, mnist, newsgroups, splits
from bench.manifold import SETS, pool_error
from bench.measure import peak_megabytes, print_row, run_tables, start_table, timed
from sslkit import LandmarkTSVM

DIGITS, SEEDS = list(range(10)), range(3)
TASKS: dict[str, Callable[[int], Task]] = {
    "MNIST, L = 1,000, U = 40,000": partial(mnist, DIGITS, 1000, 40_000),
    "MNIST, L = 100, U = 59,900": partial(mnist, DIGITS, 100, 60_000),
    "Fashion-MNIST, L = 1,000, U = 40,000": partial(
        mnist, DIGITS, 1000, 40_000, name="fashion_mnist"
    ),
    "letter, L = 260": letter,
    "newsgroups, L = 200": newsgroups,
}


def means(task_of: Callable[[int], Task]) -> list[float]:
    """SVC's error, and our error, cost and passes."""
    model, results = LandmarkTSVM(random_state=0), []
    for task in map(task_of, SEEDS):
        cost = timed(partial(model.fit, task.X, task.y)).cost
        results.append(
            [supervised_error(SVC(C=10), [task]), task.error(model), cost, model.n_iter_]
        )
    return np.mean(results, axis=0).tolist()


def errors() -> None:
    start_table("task", "SVC", "error", "cost, G", "passes")
    for name, task_of in TASKS.items():
        print_row(name, *means(task_of))


def small_sets() -> None:
    start_table("set", "default", "no graph")
    models = [LandmarkTSVM(graph_weight=weight, random_state=0) for weight in (1, None)]
    for name, key in SETS.items():
        tasks = list(splits(name, key))[:3]
        print_row(name, *(f"{pool_error(model, tasks):.1f}" for model in models))


def growth() -> None:
    start_table("rows", "SVC", "error", "cost, G", "passes", "peak beyond X, MB")
    for copies in (1, 10):
        figures = means(lambda seed, copies=copies: cases.landmark(copies, seed)[0])
        task, model = cases.landmark(copies)
        print_row(len(task.y), *figures, peak_megabytes(partial(model.fit, task.X, task.y)))


def threads() -> None:
    start_table("rows", "one thread, s", "two, s", "times one")
    for copies, repeats in [(1, 3), (10, 1)]:
        task, model = cases.landmark(copies)
        fit = partial(model.fit, task.X, task.y)
        turns = [[timed(fit, threads).wall for threads in (1, 2)] for _ in range(repeats)]
        one, two = np.median(turns, axis=0)
        print_row(len(task.y), one, two, one / two)


if __name__ == "__main__":
    run_tables(__doc__, errors, small_sets, growth, threads)
