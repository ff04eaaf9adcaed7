"""Kernel PCA from landmarks, which is also classical scaling (de Silva and Tenenbaum 2004)."""

import numpy as np
import scipy.linalg

from sslcore.algebra.kernels.functions import Kernel
from sslcore.base.threads import serial_blas
from sslcore.base.types import Floats, Matrix
from sslcore.geometry.decomposition.pca import CLUSTER_WIDTH
from sslcore.methods.predictors.kernel import KernelExpansion

N_LANDMARKS = 1000
MIN_VARIANCE_RATIO = 1e-3  # axes below this fraction of the first axis's variance are dropped


def principal_axes(K: Floats, most: int) -> Floats:
    """The kernel PCA axes of landmarks whose inner products are K, of shape (m, m).

    The result A has the shape (n_axes, m), with n_axes from 1 to `most`, and A @ k(landmarks, x)
    gives the leading principal coordinates of x up to a shift. If there is no variance, A is one
    row of zeros. K is centred first, so it may also be -½ times the squared distances.
    """
    m, K = len(K), (K + K.T) / 2
    means = K.mean(axis=0)
    with serial_blas():
        values, vectors = scipy.linalg.eigh(
            K - means - means[:, None] + means.mean(), subset_by_index=[max(m - most, 0), m - 1]
        )
    kept = values > max(MIN_VARIANCE_RATIO * values.max(initial=0), 1e-12 * np.abs(K).max())
    if not kept.any():
        return np.zeros((1, m))
    return np.ascontiguousarray((vectors[:, kept] / np.sqrt(values[kept])).T[::-1])


def fit_kernel_pca(kernel: Kernel, X: Matrix, rng: np.random.Generator) -> KernelExpansion:
    """Return the map from a row to its components, fitted on a sample of X, (n_rows, ...)."""
    landmarks = X[np.sort(rng.permutation(X.shape[0])[:N_LANDMARKS])]
    K = kernel.matrix(landmarks)
    axes = principal_axes(K, CLUSTER_WIDTH) / np.sqrt(K.diagonal().mean())
    return KernelExpansion(kernel, landmarks, axes, -axes @ K.mean(axis=1))
