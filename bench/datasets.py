"""The public data sets in the folder that SSLKIT_DATA names, and the protocols' draws."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Task:
    """Training rows with y = -1 in the pool, and the rows that error is measured on."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray

    @property
    def labeled(self) -> np.ndarray:
        return self.y >= 0

    def error(self, model: Any) -> float:
        return 100 * float(np.mean(model.predict(self.X_test) != self.y_test))


def load(name: str) -> dict[str, Any]:
    if "SSLKIT_DATA" not in os.environ:
        raise SystemExit("Set SSLKIT_DATA to the folder of data sets (docs/benchmarks.md).")
    with np.load(Path(os.environ["SSLKIT_DATA"]) / f"{name}.npz") as file:
        data = dict(file)
    if "X" not in data:
        arrays = data["data"], data["indices"], data["indptr"]
        data["X"] = sp.csr_array(arrays, shape=tuple(data["shape"]))
    return data


def splits(name: str, key: str) -> Iterator[Task]:
    """A set's stored splits; error is measured on the pool."""
    data = load(name)
    for labeled in data[key]:
        y = np.full(len(data["y"]), -1)
        y[labeled] = data["y"][labeled]
        yield Task(data["X"], y, data["X"][y < 0], data["y"][y < 0])


def mnist(digits: list[int], n_labeled: int, n_unlabeled: int, seed: int = 0) -> Task:
    """Of a permutation of these digits' rows, each digit's first are labeled, the next the pool."""
    data = load("mnist")
    order = np.random.default_rng(seed).permutation(np.flatnonzero(np.isin(data["y"], digits)))
    per_class = n_labeled // len(digits)
    labeled = np.concatenate([order[data["y"][order] == digit][:per_class] for digit in digits])
    pool = order[~np.isin(order, labeled)][:n_unlabeled]
    test = np.isin(data["y_test"], digits)
    return Task(
        _pixels(data["X"][np.concatenate([labeled, pool])]),
        np.concatenate([data["y"][labeled], np.full(len(pool), -1)]),
        _pixels(data["X_test"][test]),
        data["y_test"][test],
    )


def mnist_parity(n_rows: int) -> Task:
    """Even against odd on MNIST's first rows, all labeled."""
    data = load("mnist")
    X, y = data["X"][:n_rows], data["y"][:n_rows]
    return Task(_pixels(X), y % 2, _pixels(data["X_test"]), data["y_test"] % 2)


def _pixels(images: np.ndarray) -> np.ndarray:
    return np.divide(images, 255, dtype=np.float32)
