"""Cluster kernels and LDS on small sets: Weston's Table 1, and the book's benchmarks."""

from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from bench.datasets import Task, draws, splits
from bench.manifold import SETS, pool_error
from bench.measure import print_row, start_table
from sslkit import TSVM, ClusterKernelSVC, GraphPropagation, LowDensitySeparation, NeighborGraph

N_LABELED = {"text": 16, "uspst": 32}


def supervised_error(model: Any, tasks: list[Task]) -> float:
    return float(np.mean([t.error(model.fit(t.X[t.labeled], t.y[t.labeled])) for t in tasks]))


def main() -> None:
    models = {
        "LDS": LowDensitySeparation(random_state=0),
        **{
            name: ClusterKernelSVC(name, random_state=0)
            for name in ("kmeans", "spectral", "random_walk")
        },
        "walk on the graph": ClusterKernelSVC("random_walk", kernel=NeighborGraph()),
    }
    sets = [list(draws(name, n_labeled, 30)) for name, n_labeled in N_LABELED.items()]
    start_table("30 draws", *N_LABELED)
    for name, model in {"1-NN": KNeighborsClassifier(1), "SVM": SVC(C=10)}.items():
        print_row(name, *(supervised_error(model, tasks) for tasks in sets))
    others = {"propagation": GraphPropagation(), "TSVM": TSVM(), "linear TSVM": TSVM("linear")}
    for name, model in (others | models).items():
        print_row(name, *(pool_error(model, tasks) for tasks in sets))

    start_table("spectral, 100 labels, 12 splits", "error", "eigenvectors")
    for name in ("book_g241c", "book_text"):
        error = pool_error(models["spectral"], list(splits(name, "labeled_100")))
        print_row(name, error, models["spectral"].cluster_kernel_.n_components_)

    start_table("set", *models)
    for name, key in SETS.items():
        tasks = list(splits(name, key))[:3]
        print_row(name, *(f"{pool_error(model, tasks):.1f}" for model in models.values()))


if __name__ == "__main__":
    main()
