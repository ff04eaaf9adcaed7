"""Graphs and kernels that are learned from the rows, and given to an estimator as parameters."""

import copy
from abc import ABC, abstractmethod
from typing import Annotated, Any, Self

import numpy as np

from sslcore.base.schema import COUNT
from sslcore.base.types import Matrix, Progress, no_progress
from sslkit._base.fitted import FittedColumns
from sslkit._base.validation import all_or_nothing, check_rows


class BaseUnsupervised(FittedColumns, ABC):
    """A graph or kernel that can be fitted alone, or by the estimator that it is given to."""

    random_state: Any

    _n_classes: Annotated[int, COUNT] = 2  # the estimator's, on which a default may depend
    _fitted_with: dict[str, Any]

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

    @property
    def _is_current(self) -> bool:
        """Whether the object is fitted, and no parameter has changed since."""
        fitted_with = getattr(self, "_fitted_with", {})
        return bool(fitted_with) and all(
            name in fitted_with
            and (value is fitted_with[name] or (np.isscalar(value) and value == fitted_with[name]))
            for name, value in self.get_params().items()
        )

    def _check_rows_are(self, X: Matrix) -> None:
        """Raise if the object serves only its training rows, and X holds other rows."""

    def _for(
        self, owner: Any, X: Matrix, progress: Progress = no_progress, n_classes: int = 2
    ) -> Self:
        """A fitted copy for the estimator `owner`. It is fitted on X unless it `_is_current`.

        The copy is shallow, and does not change when the original is fitted again.
        """
        fitted, names = copy.copy(self), getattr(owner, "feature_names_in_", None)
        width = X.shape[1] if X.ndim == 2 else None  # a list of texts has no width
        if self._is_current:
            fitted_names: Any = getattr(self, "feature_names_in_", names)
            renamed = names is not None and not np.array_equal(fitted_names, names)
            if renamed or getattr(self, "n_features_in_", None) != width:
                raise ValueError(
                    f"The {type(self).__name__} was fitted on other columns than X's, or in "
                    "another order. Fit it on X, or pass it unfitted."
                )
            self._check_rows_are(X)
            return fitted
        with all_or_nothing(fitted):
            if width is not None:
                fitted.n_features_in_ = width
            if names is not None:
                fitted.feature_names_in_ = names
            if fitted.random_state is None:
                fitted.random_state = owner.random_state
            fitted._n_classes = n_classes
            fitted._learn(X, progress)
            fitted._fitted_with = fitted.get_params()
        return fitted
