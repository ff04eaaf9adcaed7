"""Cluster kernels on many rows: Weston's Table 2, and how time and memory grow."""

from functools import partial
from typing import Any

from sklearn.metrics import roc_auc_score

from bench import cases
from bench.datasets import Task, all_of_mnist, held_out, newsgroups, secstr
from bench.measure import peak_megabytes, print_row, start_table, timed
from sslkit import TSVM, BaggedKMeansKernel, ClusterKernelSVC, NeighborGraph, roc50_scorer

N_TEST = 3000
MODELS = {
    "SVM": TSVM(C_unlabeled=0),
    "spectral": ClusterKernelSVC("spectral"),
    "random walk": ClusterKernelSVC("random_walk"),
    "k-means, k = 100": ClusterKernelSVC(BaggedKMeansKernel(n_clusters=100)),
    "k-means, k = 400": ClusterKernelSVC(BaggedKMeansKernel(n_clusters=400)),
    "k-means, default": ClusterKernelSVC(),
    "TSVM": TSVM(),
}


def ranking(model: Any, task: Task) -> str:
    """ROC50 / ROC / cost, as means over the classes against the rest."""
    cost = timed(partial(model.set_params(random_state=0).fit, task.X, task.y)).cost
    scores = model.decision_function(task.X_test)
    truth = task.y_test if scores.ndim == 1 else task.y_test[:, None] == model.classes_
    roc50 = roc50_scorer(model, task.X_test, task.y_test)
    return f"{roc50:.3f} / {roc_auc_score(truth, scores):.3f} / {cost:.1f}"


def table_2() -> None:
    sets = {
        "book_secstr": (secstr(), 3000),
        "newsgroups": (newsgroups(), 1500),
        "MNIST": (all_of_mnist(10), 3000),
    }
    for name, (task, size) in sets.items():
        start_table(name, f"U = {size:,}", f"U = {10 * size:,}")
        small, large = (held_out(task, n, N_TEST) for n in (size, 10 * size))
        for title, model in MODELS.items():
            print_row(title, ranking(model, small), ranking(model, large))


def growth() -> None:
    start_table("bagged kernel, rows", "error", "cost, G", "peak beyond X, MB")
    for copies in (1, 3, 10):
        task, model = cases.bagged(copies)
        cost = timed(partial(model.fit, task.X, task.y), repeats=2).cost
        peak = peak_megabytes(partial(model.fit, task.X, task.y))
        print_row(f"{len(task.y):,}", task.pool_error(model), cost, peak)


def all_rows() -> None:
    task, low_density = cases.low_density()
    models = {
        **{name: MODELS[name] for name in ("SVM", "spectral", "random walk")},
        "walk on the graph": ClusterKernelSVC("random_walk", kernel=NeighborGraph()),
        "LDS": low_density,
    }
    start_table("70,000 MNIST rows", "error", "cost, G")
    for name, model in models.items():
        cost = timed(partial(model.set_params(random_state=0).fit, task.X, task.y)).cost
        print_row(name, task.pool_error(model), cost)


if __name__ == "__main__":
    growth()
    all_rows()
    table_2()
