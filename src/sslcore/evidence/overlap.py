"""Whether the labeled rows lie among the pool at all."""

import numpy as np

from sslcore._base.types import Indices, Matrix

APART = 0.35  # of the way from chance to 1
STANDARD_ERRORS = 3


def lie_apart(W: Matrix, codes: Indices) -> bool:
    """In most classes, far more of a labeled row's links lead to labeled rows than chance has it.

    One class alone may just be rare in the pool.
    """
    is_labeled = codes >= 0
    links, chance = W[is_labeled], is_labeled.mean()
    inward = (links @ is_labeled) / np.maximum(links.sum(axis=1), 1e-300)
    by_class = np.bincount(codes[is_labeled], inward) / np.bincount(codes[is_labeled])
    excess = (np.quantile(by_class, 0.5, method="lower") - chance) / (1 - chance)
    noise = np.sqrt(chance / (1 - chance) / len(inward))  # as if each row had one link
    return bool(excess > max(APART, STANDARD_ERRORS * noise))
