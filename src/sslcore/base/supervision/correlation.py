"""What the known cells of a row say of its other cells, through the columns' correlations."""

import numpy as np
from scipy.linalg import eigh

from sslcore.base.blocks import row_blocks
from sslcore.base.types import Floats

N_FACTORS = 16
PRIOR_ROWS = 5  # A correlation that was seen in n rows is shrunk by n / (n + PRIOR_ROWS).
LEAST_NOISE = 0.05


def expected_from_others(R: Floats) -> Floats:
    """Each cell's expectation given the row's other known cells.

    R, of shape (n, k), has columns of mean 0 and NaN where unknown. The model is factor analysis:
    a standardised row is F z plus independent noise, for a standard normal z.
    """
    is_known, R = (~np.isnan(R)).astype(np.float64), np.nan_to_num(R)
    deviations = np.sqrt(np.square(R).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1))
    R = R / np.where(deviations > 0, deviations, 1)
    correlations = np.clip(R.T @ R / (is_known.T @ is_known + PRIOR_ROWS), -1, 1)
    values, U = (part[..., -N_FACTORS:] for part in eigh(correlations, driver="evd"))
    F = U * np.sqrt(np.maximum(values - LEAST_NOISE, 0))
    precisions = is_known / np.maximum(1 - np.square(F).sum(axis=1), LEAST_NOISE)
    outer = (F[:, :, None] * F[:, None]).reshape(len(F), -1)
    expected, r = np.empty_like(R), F.shape[1]
    for rows in row_blocks(len(R), r * r + len(F)):
        weights = precisions[rows]
        covariances = np.linalg.inv((weights @ outer).reshape(-1, r, r) + np.eye(r))
        fitted = np.einsum("ij,ijk->ik", (weights * R[rows]) @ F, covariances) @ F.T
        # This takes a known cell's own pull out of its fitted value, as in leaving one out.
        leverage = weights * (covariances.reshape(-1, r * r) @ outer.T)
        expected[rows] = (fitted - leverage * R[rows]) / (1 - leverage)
    return expected * deviations
