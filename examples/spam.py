"""Spam filters for 15 inboxes from 100 labeled mails of another source, and how tuning misleads."""

import argparse
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import normalize

from sslkit import LinearTSVM

SUPERVISED = (1.0, 0.0)  # C and C_unlabeled
GUESS = (1.0, 1.0)  # rows of length 1 have a variance near 1, and C is about its reciprocal
GRID = [(C, C * ratio) for C, ratio in product([0.1, 1.0, 10.0], [0.01, 0.1, 1.0])]


def spam_filter(costs: tuple[float, float]) -> LinearTSVM:
    return LinearTSVM(C=costs[0], C_unlabeled=costs[1], solver="gradient")


def cross_validated(X: Any, y: np.ndarray, costs: tuple[float, float]) -> float:
    """The AUC on labeled mails that are held out, while the inbox stays in as the pool."""
    labeled, aucs = np.flatnonzero(y >= 0), []
    for _, fold in StratifiedKFold(5).split(labeled, y[labeled]):
        held_out = labeled[fold]
        kept = np.delete(np.arange(len(y)), held_out)
        model = spam_filter(costs).fit(X[kept], y[kept])
        aucs.append(roc_auc_score(y[held_out], model.decision_function(X[held_out])))
    return float(np.mean(aucs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="ecml_spam_b.npz: see docs/benchmarks.md")
    parser.add_argument("--inboxes", type=int, default=15, help="how many to filter")
    args = parser.parse_args()

    with np.load(args.file) as data:
        counts = sp.csr_array((data["data"], data["indices"], data["indptr"]), tuple(data["shape"]))
        is_spam, inbox_of = data["y"], data["group"]  # the labeled mails are in group -1
    mails = normalize((counts > 0).astype(np.float64))

    names = ["labeled mails only", "C = C_unlabeled = 1", "chosen by cross-validation"]
    aucs: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
    for inbox in range(args.inboxes):
        rows = np.flatnonzero((inbox_of == -1) | (inbox_of == inbox))
        X, truth, in_inbox = mails[rows], is_spam[rows], inbox_of[rows] == inbox
        y = np.where(in_inbox, -1, truth)
        estimates = {costs: cross_validated(X, y, costs) for costs in [SUPERVISED, *GRID]}
        chosen = max(GRID, key=estimates.__getitem__)
        for name, costs in zip(names, [SUPERVISED, GUESS, chosen], strict=True):
            scores = spam_filter(costs).fit(X, y).decision_function(X[in_inbox])
            real = roc_auc_score(truth[in_inbox], scores)
            aucs[name].append((estimates[costs], real))

    print(f"{'Mean AUC':28}{'cross-validated':>16}{'on the inboxes':>16}")
    for name, pairs in aucs.items():
        print("{:28}{:16.1%}{:16.1%}".format(name, *np.mean(pairs, axis=0)))


if __name__ == "__main__":
    main()
