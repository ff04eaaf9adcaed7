"""Graphs and kernels that are learned from the rows, and given to an estimator as parameters."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from sslcore._base.types import Matrix, Progress, no_progress
from sslkit._base.validation import all_or_nothing, check_rows


class BaseUnsupervised(BaseEstimator, ABC):
    random_state: Any
    _n_classes = 2  # which a default may have to make room for

    @abstractmethod
    def _learn(self, X: Matrix, progress: Progress) -> None:
        """Check the parameters, and set the fitted attributes from rows that have been checked."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from all the rows of X, labeled and unlabeled. y is ignored."""
        with all_or_nothing(self):
            self._n_classes = BaseUnsupervised._n_classes
            self._learn(check_rows(self, X, reset=True), no_progress)
            self._fitted_with = self.get_params()
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _is_current(self) -> bool:
        """Fitted, and with the parameters that it has now."""
        then = getattr(self, "_fitted_with", {})
        return bool(then) and all(
            name in then and (value is then[name] or (np.isscalar(value) and value == then[name]))
            for name, value in self.get_params().items()
        )

    def _check_rows_are(self, X: Matrix) -> None:
        """Raise if it is of use only for the rows that it was fitted on, and these are others."""

    def _for(
        self, owner: Any, X: Matrix, progress: Progress = no_progress, n_classes: int = 2
    ) -> Self:
        """A copy for an estimator that is being fitted on X: as it is if fitted, else fitted on X.

        The copy is shallow, and is not touched when the original is fitted again.
        """
        part, names = copy.copy(self), getattr(owner, "feature_names_in_", None)
        width = X.shape[1] if X.ndim == 2 else None  # texts have none
        if self._is_current:
            own = getattr(self, "feature_names_in_", None)
            renamed = own is not None and names is not None and not np.array_equal(own, names)
            if renamed or getattr(self, "n_features_in_", None) != width:
                raise ValueError(
                    f"The {type(self).__name__} was fitted on other columns than X's, or in "
                    "another order. Fit it on X, or pass it unfitted."
                )
            self._check_rows_are(X)
            return part
        with all_or_nothing(part):
            if width is not None:
                part.n_features_in_ = width
            if names is not None:
                part.feature_names_in_ = names
            if part.random_state is None:
                part.random_state = owner.random_state
            part._n_classes = n_classes
            part._learn(X, progress)
            part._fitted_with = part.get_params()
        return part
