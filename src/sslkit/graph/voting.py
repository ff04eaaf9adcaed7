"""The base of the graph classifiers in which a row takes its neighbours' votes."""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np

from sslcore.base.schema import array
from sslcore.base.types import Floats, Mask, Matrix
from sslcore.geometry.graph.propagation import votes_to_probabilities
from sslkit._base.estimator import BaseSemiSupervised, as_scores
from sslkit._base.validation import check_rows, warn


class BaseVoting(BaseSemiSupervised):
    unreached_: Annotated[Mask, array("rows", np.bool_)]

    @abstractmethod
    def _votes(self, X: Matrix) -> Floats:
        """Return non-negative scores, (n_rows, n_classes), all 0 where no label reaches."""

    def predict_proba(self, X: Any) -> Floats:
        """Return the class probabilities, which rank rows by confidence but are not calibrated.

        A row that no label reaches gets `class_prior_`, and a warning.
        """
        return self._probabilities(check_rows(self, X, reset=False))

    def is_unreached(self, X: Any) -> Mask:
        """Mark the rows that no label reaches: far from all data, or amid `unreached_` rows."""
        return self._votes(check_rows(self, X, reset=False)).sum(axis=1) == 0

    def _scores(self, X: Matrix) -> Floats:
        return as_scores(self._probabilities(X))

    def _probabilities(self, X: Matrix) -> Floats:
        probabilities, unreached = votes_to_probabilities(self._votes(X), self.class_prior_)
        if unreached.any():
            warn(
                f"No label reaches {unreached.sum()} of these rows, so they get the class prior: "
                "is_unreached(X) marks them. Check that they are scaled like the training rows."
            )
        return probabilities
