"""Which rows to label next."""

from dataclasses import dataclass

import numpy as np

from sslcore._base.types import Floats, Indices
from sslcore.clustering.kmeans import kmeans
from sslcore.decomposition.pca import Projected
from sslcore.optim.balance import class_counts

SHORTLIST = 8  # rows for each that is picked


@dataclass(frozen=True)
class QueryStrategy:
    """Unlabeled rows, with their sketches and probabilities."""

    rows: Indices
    Z: Projected
    probabilities: Floats
    prior: Floats
    seed: int

    def pick(self, n: int) -> Indices:
        """The most doubtful first.

        Each predicted class has a quota by the prior, or the next fit would read wrong shares from
        its labels. Its rows of least margin are clustered, and each cluster gives its middle row.
        """
        top_two = np.sort(self.probabilities, axis=1)[:, -2:]
        margins, guesses = top_two[:, 1] - top_two[:, 0], self.probabilities.argmax(axis=1)
        ranked, is_picked = np.argsort(margins, kind="stable"), np.zeros(len(margins), dtype=bool)
        for c, quota in enumerate(class_counts(self.prior, n)):
            if len(shortlist := ranked[guesses[ranked] == c][: SHORTLIST * quota]):
                is_picked[shortlist[_medoids(self.Z[shortlist], quota, self.seed)]] = True
        is_picked[ranked[~is_picked[ranked]][: n - is_picked.sum()]] = True
        return self.rows[ranked[is_picked[ranked]]]


def _medoids(Z: Projected, count: int, seed: int) -> Indices:
    """Of each cluster, the row nearest to its centre. Equal rows may leave fewer clusters."""
    found = kmeans(Z, int(min(count, len(Z))), max_iter=20, seed=seed)
    order = np.argsort(np.square(Z - found.centres[found.labels]).sum(axis=1), kind="stable")
    return order[np.unique(found.labels[order], return_index=True)[1]]
