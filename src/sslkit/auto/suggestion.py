"""Which rows to label, from before the first label on."""

from typing import Any

import numpy as np

from sslcore._base.types import Indices
from sslcore.active.query import QueryPool
from sslkit._base.labels import read_seeds
from sslkit._base.validation import check_count, check_label_count, check_pairing, seed_from
from sslkit.auto.classifier import SemiSupervisedClassifier, pick_from
from sslkit.auto.preparation import Preparation


def suggest(X: Any, n: int, y: Any = None, *, random_state: Any = None) -> Indices:
    """Return the positions of the n rows of X that are most worth labeling, the best first.

    With no label, or labels of one class, they are typical rows that cover X. With two classes or
    more, it fits a `SemiSupervisedClassifier` and returns its `suggest(n)`.

    Parameters
    ----------
    X : DataFrame, list of texts, array or sparse matrix
        As for `SemiSupervisedClassifier`.
    n : int
    y : array-like of shape (n_rows,) or None, default=None
        The labels so far. A missing value marks an unlabeled row, or -1 if none is missing.
    random_state : int, RandomState or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, truth = make_blobs(500, centers=4, cluster_std=0.3, random_state=0)
    >>> sorted(truth[suggest(X, 4, random_state=0)].tolist())
    [0, 1, 2, 3]
    """
    check_count("n", n)
    codes = None
    if y is not None:
        check_pairing(X, y)
        classes, codes = read_seeds(y, "auto")
        if len(classes) > 1:
            model = SemiSupervisedClassifier(unlabeled=-1, random_state=random_state)
            return model.fit(X, codes).suggest(n)
    data = Preparation.of(X, None, seed_from(random_state)).data
    codes = np.full(len(data), -1) if codes is None else codes
    check_label_count(data.X, codes)
    pool = QueryPool(np.arange(len(data)), data.Z, codes >= 0, np.ones(len(data)), data.seed)
    return pick_from(pool, n)
