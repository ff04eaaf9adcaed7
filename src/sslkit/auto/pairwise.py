"""An SVM for each pair of classes. Among many classes in few columns, one is seldom well apart
from all the rest at once, and machines of one against the rest do worse."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.svm import SVC

from sslcore._base.blocks import row_blocks
from sslcore._base.types import Floats, Indices, Matrix
from sslcore.kernels.functions import Rbf
from sslcore.kernels.moments import moments_of
from sslkit.svm.s3vm import DEFAULT_C

MAX_COLUMNS, MAX_CLASSES = 128, 50
MAX_LABELS = 2000  # LIBSVM cannot be interrupted


def suits(n_columns: int, n_classes: int, n_labels: int) -> bool:
    return n_columns <= MAX_COLUMNS and 2 < n_classes <= MAX_CLASSES and n_labels <= MAX_LABELS


@dataclass(frozen=True)
class Pairs:
    """Class c's margin over its rival r is pulls[c, r] - pulls[r, c] + biases[c, r].

    pulls[c, r] sums the kernel over c's support vectors, each times its weight against r.
    """

    centre: Floats
    unit: float
    support_vectors: Floats
    classes: Indices
    weights: Floats
    biases: Floats

    @classmethod
    def of(cls, X: Matrix, codes: Indices) -> Self:
        """The kernel is that of gamma="scale"."""
        moments = moments_of(X)
        centre, unit = moments.full_mean, (X.shape[1] * moments.entry_variance) ** 0.5 or 1.0
        svc = SVC(C=DEFAULT_C, gamma=1, random_state=0).fit(_standard(X, centre, unit), codes)
        k, classes = len(svc.classes_), codes[svc.support_]
        weights, biases = np.zeros((len(classes), k)), np.zeros((k, k))
        weights[classes[:, None] != np.arange(k)] = np.abs(svc.dual_coef_.T).ravel()
        biases[np.triu_indices(k, 1)] = svc.intercept_
        return cls(centre, unit, svc.support_vectors_, classes, weights, biases - biases.T)

    def __call__(self, X: Matrix) -> Floats:
        """Less the root of each class's squared-hinge loss against all its rivals."""
        k, scores = len(self.biases), []
        members = [self.classes == c for c in range(k)]
        for rows in row_blocks(X.shape[0], 4 * (k * k + len(self.classes))):
            K = Rbf(1.0).values(self.support_vectors, _standard(X[rows], self.centre, self.unit))
            pulls = np.array([self.weights[own].T @ K[own] for own in members])
            margins = pulls - pulls.swapaxes(0, 1) + (self.biases + np.eye(k))[..., None]
            scores.append(-np.linalg.norm(np.maximum(1 - margins, 0), axis=1).T)
        return np.vstack(scores)


def _standard(X: Matrix, centre: Floats, unit: float) -> Floats:
    rows = X.toarray() if sp.issparse(X) else X
    return np.clip((rows - centre) / unit, -1e15, 1e15)
