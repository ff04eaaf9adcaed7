"""Kernels in float64, with distances from differences and not from products."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist


def dense(X):
    return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=np.float64)


def rbf(A, B, gamma):
    return np.exp(-gamma * cdist(dense(A), dense(B), "sqeuclidean"))


def poly(A, B, gamma, degree, coef0):
    return (gamma * dense(A) @ dense(B).T + coef0) ** degree
