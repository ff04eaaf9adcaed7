"""k-means on MNIST and on text, beside scikit-learn's from the same start."""

from functools import partial
from typing import Any

import scipy.sparse as sp
from sklearn.cluster import KMeans, kmeans_plusplus

from bench.tools.datasets import mnist_parity, newsgroups
from bench.tools.measure import print_row, start_table, timed
from sslcore.base.threads import serial_blas
from sslcore.geometry.clustering._lloyd import Lloyd
from sslcore.geometry.clustering.lloyd import iterate
from sslcore.geometry.neighbors.points import Metric

K, N_ITER = 100, 20


def inertia_from(X: Any, start: Any) -> float:
    metric = Metric.of(X, is_cosine=False)
    state, centres = Lloyd(metric.points(X), K), metric.points(start).matrix()
    with serial_blas():
        state.place(centres.toarray() if sp.issparse(centres) else centres)
        iterate(state, N_ITER)
        state.assign()
    return state.square_distances().sum() / metric.scale**2


def compare(name: str, X: Any) -> None:
    start = kmeans_plusplus(X, K, random_state=0)[0]

    def peer(algorithm: str) -> float:
        return KMeans(K, init=start, max_iter=N_ITER, tol=0, algorithm=algorithm).fit(X).inertia_

    programs = {
        "scikit-learn": partial(peer, "lloyd"),
        **({} if sp.issparse(X) else {"scikit-learn, Elkan": partial(peer, "elkan")}),
        "sslkit": partial(inertia_from, X, start),
    }
    inertias = {program: run() for program, run in programs.items()}
    for program, run in programs.items():
        serial, parallel = timed(run, repeats=3), timed(run, threads=2, repeats=3)
        share = f"{inertias[program] / inertias['scikit-learn']:.4f}"
        print_row(name, program, share, serial.cost, serial.wall / parallel.wall)


def main() -> None:
    start_table("rows", "program", "inertia, times the first", "cost, G", "two threads, times one")
    pixels = mnist_parity(60_000).X
    compare("MNIST", pixels)
    compare("MNIST without zeros", pixels + 1)
    compare("newsgroups", newsgroups().X)


if __name__ == "__main__":
    main()
