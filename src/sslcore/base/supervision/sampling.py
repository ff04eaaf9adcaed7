"""A bounded sample of a problem's rows."""

import numpy as np

from sslcore.base.types import Indices


def stratified_sample(codes: Indices, size: int, rng: np.random.Generator) -> Indices:
    """The sorted positions of about `size` rows, with a labeled row of every class.

    `codes`, of shape (n_rows,), are classes, and -1 in the pool. Labeled rows take up to half of
    the sample, or more if the pool is too small to fill the rest.
    """
    if len(codes) <= size:
        return np.arange(len(codes))
    labeled, pool = np.flatnonzero(codes >= 0), np.flatnonzero(codes < 0)
    n_pool = min(len(pool), max(size - len(labeled), size // 2, 1))
    firsts = labeled[np.unique(codes[labeled], return_index=True)[1]]
    others = rng.choice(labeled, min(len(labeled), max(size - n_pool, 0)), replace=False)
    return np.unique(np.concatenate([firsts, others, rng.choice(pool, n_pool, replace=False)]))
