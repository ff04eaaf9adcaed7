"""The default for a quantity."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from sslcore.base.schema import stored
from sslcore.base.shards import Columns
from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Floats, Indices
from sslcore.pipeline.model import RowResults
from sslcore.pipeline.regression.quantity import Quantity, QuantityModel
from sslkit._base.markers import as_vector
from sslkit._base.sample_weight import annotations_of
from sslkit._base.validation import check_label_count, check_number, in_memory, paired, warn
from sslkit.auto.adapter import UserRegressor
from sslkit.auto.base import BaseDefault, check_enough_labels
from sslkit.auto.target_reports import QuantityReport

COVERAGE = 0.9


@stored()
class SemiSupervisedRegressor(RegressorMixin, BaseDefault[QuantityModel]):
    """Predicts a number for every row from a few known values, with an interval for each.

    It tries trees, ridge and kernel ridge regression and three methods on the rows' neighbour graph
    by cross-validation, and blends them. If the values have a long tail, it tries their logarithm
    too. X may be anything that `SemiSupervisedClassifier` takes, and as large.

    In y, NaN or None marks an unlabeled row. Here -1 is a value like any other.

    Parameters
    ----------
    estimators : list of (name, regressor) or None, default=None
        Your own candidates, tried beside the built-in ones on the encoded features.
    encoder, warm_start, verbose, random_state
        As in `SemiSupervisedClassifier`.

    Attributes
    ----------
    transduction_ : array of shape (n_rows,)
        The given value of each labeled row, and the predicted one of each other.
    scale_ : float
        The spread of the given values, which is the unit that the methods learn them in.
    report_ : QuantityReport
        To print or display: the error, the unlabeled rows' mean with an interval, and what those
        rows gained.
    encoder_ : TableEncoder

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_friedman1
    >>> X, truth = make_friedman1(1000, random_state=0)
    >>> y = np.where(np.arange(1000) < 100, truth, np.nan)
    >>> model = SemiSupervisedRegressor(random_state=0).fit(X, y)
    >>> model.score(X[100:], truth[100:]) > 0.8
    True
    >>> model.predict_interval(X[:3]).shape
    (3, 2)
    """

    _report_class = QuantityReport
    _adapter = UserRegressor

    @property
    def scale_(self) -> float:
        return self._model.unit

    def predict_interval(self, X: Any, confidence: float = COVERAGE) -> Any:
        """Return each row's lower and upper end, of shape (n_rows, 2).

        About the share `confidence` of the rows have their true value inside. The ends come from
        the errors on the held-out labels that are a random sample, and are infinite without enough.
        """
        model = self._model
        check_number("confidence", confidence, "(0, 1)")
        if np.isinf(model.intervals(np.zeros(1), confidence)).any():
            needed = np.ceil(confidence / (1 - confidence) - 1e-6)
            warn(
                f"Intervals at the confidence {confidence} are infinite, as they take at least "
                f"{needed:.0f} labels that are a random sample. Lower it, or label the rows of "
                f"suggest({needed:.0f}, audit=1)."
            )
        return self._fitted.apply(partial(_intervals, float(confidence)), X)[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on the labeled rows of y. The unlabeled rows are skipped."""
        y, sample_weight = paired(X, y, sample_weight)
        predicted = np.asarray(self.predict(X))
        check_label_count(predicted, y := in_memory(y))
        truth = read_quantities(y, in_memory(sample_weight), None)
        values = truth.values[truth.codes, 0]
        return float(r2_score(values, predicted[truth.rows], sample_weight=truth.weights))

    def _read_labels(
        self, y: Any, sample_weight: Any, positions: Indices | None
    ) -> tuple[Annotations, Quantity]:
        annotations = read_quantities(y, sample_weight, positions)
        check_enough_labels(self, annotations)
        return annotations, Quantity()

    def _columns(self, results: RowResults) -> dict[str, Any]:
        ends = self._model.intervals(results.predicted, COVERAGE)
        low, high = np.where(results.is_labeled, results.predicted, ends.T)
        return {"predicted": results.predicted, "low": low, "high": high}


def read_quantities(y: Any, sample_weight: Any, positions: Indices | None) -> Annotations:
    """Read numbers, among which a missing value marks an unlabeled row."""
    values, is_gap = as_vector(y)
    if values.dtype.kind in "cmM":
        raise ValueError(f"y must hold real numbers, but has the dtype {values.dtype}.")
    try:
        numbers = values[~is_gap].astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"y must hold numbers, and NaN or None in an unlabeled row: {error}. For classes, use "
            "SemiSupervisedClassifier."
        ) from None
    if len(bad := np.flatnonzero(~is_gap)[~np.isfinite(numbers)]):
        row = bad[0] if positions is None else positions[bad[0]]
        raise ValueError(
            f"y must be finite, but is infinite or spells NaN in row {row}. Mark an unlabeled row "
            "with NaN or None."
        )
    if not is_gap.any() and np.mean(numbers == -1) > 0.5 > np.ptp(numbers[numbers < 0]):
        warn("Most of y is -1, which is taken as a value. Mark an unlabeled row with NaN or None.")
    codes = np.where(is_gap, -1, np.cumsum(~is_gap) - 1)
    return annotations_of(numbers[:, None], codes, sample_weight, positions)


def _intervals(confidence: float, model: QuantityModel, values: Floats, novelty: Floats) -> Columns:
    return (model.intervals(values[:, 0], confidence),)
