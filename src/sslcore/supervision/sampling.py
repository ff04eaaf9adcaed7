"""A bounded sample of a problem's rows."""

import numpy as np

from sslcore._base.types import Indices


def stratified_sample(codes: Indices, size: int, rng: np.random.Generator) -> Indices:
    """Sorted rows. Labeled ones come first, up to half of the size, and every class has one."""
    if len(codes) <= size:
        return np.arange(len(codes))
    labeled, pool = np.flatnonzero(codes >= 0), np.flatnonzero(codes < 0)
    n_pool = min(len(pool), max(size - len(labeled), size // 2, 1))
    one_each = labeled[np.unique(codes[labeled], return_index=True)[1]]
    others = rng.choice(labeled, min(len(labeled), max(size - n_pool, 0)), replace=False)
    return np.unique(np.concatenate([one_each, others, rng.choice(pool, n_pool, replace=False)]))
