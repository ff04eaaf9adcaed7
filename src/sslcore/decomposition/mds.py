"""Classical multidimensional scaling, from landmarks (de Silva and Tenenbaum 2004)."""

import numpy as np
import scipy.linalg

from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats

FAINTEST = 1e-3  # of the first axis's variance


def principal_axes(K: Floats, most: int) -> Floats:
    """From the inner products K of landmarks, A such that A @ k(landmarks, x) are the leading
    principal coordinates of x, but for a shift. There is always one, if only of zeros.

    K is centred first, so -½ their squared distances will do as well.
    """
    m, K = len(K), (K + K.T) / 2
    means = K.mean(axis=0)
    with serial_blas():
        values, vectors = scipy.linalg.eigh(
            K - means - means[:, None] + means.mean(), subset_by_index=[max(m - most, 0), m - 1]
        )
    kept = values > max(FAINTEST * values.max(initial=0), 1e-12 * np.abs(K).max())
    if not kept.any():
        return np.zeros((1, m))
    return np.ascontiguousarray((vectors[:, kept] / np.sqrt(values[kept])).T[::-1])
