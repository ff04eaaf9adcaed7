"""The sets on which the default classifier is judged, with error measured on the pool."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from bench.datasets import Task, load, splits, transductive
from bench.manifold import SETS

N_ROWS = 2500
N_LABELS = {"mnist": 100, "fashion_mnist": 100, "letter": 260, "sms_spam": 100, "newsgroups20": 200}


def drawn(X: Any, truth: np.ndarray, n_labels: int, n_draws: int = 3) -> Iterator[Task]:
    """At most N_ROWS random rows, with labels in the shares of their classes."""
    rows = np.random.default_rng(0).permutation(len(truth))[:N_ROWS]
    for seed in range(n_draws):
        labeled, _ = train_test_split(
            np.arange(len(rows)), train_size=n_labels, stratify=truth[rows], random_state=seed
        )
        yield transductive(X[rows], truth[rows], labeled)


def tasks_of(name: str, n_draws: int = 3) -> list[Task]:
    if name in SETS:
        return list(islice(splits(name, SETS[name]), n_draws))
    data = load(name)
    X = data["X"].astype(np.float64)
    if sp.issparse(X):
        X = sp.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(X))
    return list(drawn(X, data["y"], N_LABELS[name], n_draws))


SUITE = {name: partial(tasks_of, name) for name in [*SETS, *N_LABELS]}


def svc_error(task: Task) -> float:
    model = SVC(C=10, kernel="linear" if sp.issparse(task.X) else "rbf")
    return task.error(model.fit(task.X[task.labeled], task.y[task.labeled]))
