"""Models whose scores are log-probabilities, up to a constant in each row."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import log_softmax

from sslcore.base.types import Floats, Matrix
from sslcore.methods.s3vm.decision import finite
from sslkit._base.estimator import BaseSemiSupervised, as_scores


class BaseProbabilistic(BaseSemiSupervised):
    @abstractmethod
    def _logits(self, X: Matrix) -> Floats:
        """The unnormalised log-probabilities, of shape (n_rows, n_classes)."""

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`, which does not underflow."""
        return log_softmax(finite(self._logits(self._check_rows(X, reset=False))), axis=1)

    def predict_proba(self, X: Any) -> Floats:
        """The model's own probability of each class. It is overconfident: see `Calibrated`."""
        return np.exp(self.predict_log_proba(X))

    def _scores(self, X: Matrix) -> Floats:
        logits = finite(self._logits(X))
        return as_scores(logits - logits.mean(axis=1, keepdims=True))
