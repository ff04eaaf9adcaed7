"""Whether the labeled rows lie among the pool at all."""

import numpy as np

from sslcore._base.types import Indices, Matrix

APART, LEAST = 0.35, 0.1  # of the way from chance to 1: the median class, and every class
STANDARD_ERRORS = 3


def lie_apart(W: Matrix, codes: Indices, original: Indices) -> bool:
    """Far more of a labeled row's links lead to labeled rows than chance has it.

    That must hold in every class, as some may just be rare in the pool. `original` is the first
    row equal to each: it takes its copies' links, so it counts as labeled only as far as they are.
    """
    is_labeled = codes >= 0
    labeled_share = np.bincount(original, is_labeled)[original] / np.bincount(original)[original]
    links, chance = W[is_labeled], is_labeled.mean()
    inward = (links @ labeled_share) / np.maximum(links.sum(axis=1), 1e-300)
    by_class = np.bincount(codes[is_labeled], inward) / np.bincount(codes[is_labeled])
    excess = (by_class - chance) / (1 - chance)
    noise = np.sqrt(chance / (1 - chance) / len(inward))  # as if each row had one link
    return bool(excess.min() > LEAST and np.median(excess) > max(APART, STANDARD_ERRORS * noise))
