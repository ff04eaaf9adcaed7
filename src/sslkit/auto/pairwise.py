"""An SVM for each pair of classes. Among many classes in few columns, one is seldom well apart
from all the rest at once, and machines of one against the rest do worse."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.svm import SVC

from sslcore._base.blocks import row_blocks
from sslcore._base.types import Floats, Indices, Matrix
from sslcore.kernels.moments import moments_of
from sslkit.svm.s3vm import DEFAULT_C

MAX_COLUMNS, MAX_CLASSES = 128, 50
MAX_LABELS = 2000  # LIBSVM cannot be interrupted


def suits(n_columns: int, n_classes: int, n_labels: int) -> bool:
    return n_columns <= MAX_COLUMNS and 2 < n_classes <= MAX_CLASSES and n_labels <= MAX_LABELS


@dataclass(frozen=True)
class Pairs:
    svc: SVC
    centre: Floats
    unit: float

    @classmethod
    def of(cls, X: Matrix, codes: Indices) -> Self:
        """The kernel is that of gamma="scale"."""
        moments = moments_of(X)
        unit = (X.shape[1] * moments.entry_variance) ** 0.5 or 1.0
        svc = SVC(C=DEFAULT_C, gamma=1, decision_function_shape="ovo", random_state=0)
        pairs = cls(svc, moments.full_mean, unit)
        svc.fit(pairs._standard(X), codes)
        return pairs

    def __call__(self, X: Matrix) -> Floats:
        """Less the root of each class's squared-hinge loss against all its rivals."""
        k, scores = len(self.svc.classes_), []
        first, second = np.triu_indices(k, 1)
        for rows in row_blocks(X.shape[0], k * k + MAX_LABELS):
            margins = self.svc.decision_function(self._standard(X[rows]))
            table = np.full((len(margins), k, k), np.inf)
            table[:, first, second], table[:, second, first] = margins, -margins
            scores.append(-np.linalg.norm(np.maximum(1 - table, 0), axis=2))
        return np.vstack(scores)

    def _standard(self, X: Matrix) -> Floats:
        rows = X.toarray() if sp.issparse(X) else X
        return np.clip((rows - self.centre) / self.unit, -1e100, 1e100)
