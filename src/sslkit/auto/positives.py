"""The classifier for known positives and a pool."""

import reprlib
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import Tags

from sslcore.base.schema import stored
from sslcore.base.shards import Columns
from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Floats, Indices, Mask
from sslcore.pipeline.classes.model import BlendModel
from sslcore.pipeline.model import RowResults
from sslcore.pipeline.positive.task import Positives
from sslkit._base.class_prior import read_prior
from sslkit._base.estimator import LabeledAccuracyMixin
from sslkit._base.markers import as_vector
from sslkit._base.sample_weight import annotations_of
from sslkit._base.validation import check_number
from sslkit.auto.base import BaseDefaultClassifier, class_columns
from sslkit.auto.target_reports import PositiveReport
from sslkit.encoding import TableEncoder

MEANING = "y is True or 1 for a known positive, and False, 0, -1 or missing for any other row."


@stored()
class PositiveUnlabeledClassifier(LabeledAccuracyMixin, BaseDefaultClassifier[BlendModel]):
    """Finds more rows like some known positives, when no row is known to be negative.

    It averages trees, kernels and linear models that each learn the positives against a small part
    of the unlabeled rows. Positives that were held out then give the positives' share of those
    rows, and the probabilities. The known positives must be a random sample of all positives.

    X may be anything that `SemiSupervisedClassifier` takes. In y, True or 1 is a known positive,
    and False, 0, -1 or a missing value is any other row. `score` needs the true classes.

    Parameters
    ----------
    class_prior : None, float, mapping or array, default=None
        The positives' share p of the unlabeled rows, as p, [1 - p, p] or {0: 1 - p, 1: p}. None
        estimates it, which tends to give too much where the classes overlap.
    estimators : list of (name, classifier) or None, default=None
        Your own candidates, tried beside the built-in ones on the encoded features. Each learns
        the positives against parts of the pool.
    encoder, warm_start, verbose, random_state
        As in `SemiSupervisedClassifier`.

    Attributes
    ----------
    classes_ : array of shape (2,)
        [False, True] if y held booleans, and otherwise [0, 1].
    class_prior_ : array of shape (2,)
        [1 - p, p], as given or estimated.
    transduction_ : array of shape (n_rows,)
        The positive class for each known positive, and the predicted class of each other row.
    label_distributions_ : array of shape (n_rows, 2)
        Each training row's probabilities. A known positive is sure of its class.
    report_ : PositiveReport
        To print or display: the share, and how well hidden positives rank.
    encoder_ : TableEncoder

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_digits
    >>> X, digit = load_digits(return_X_y=True)
    >>> y = (digit == 4) & (np.random.default_rng(0).random(len(X)) < 0.2)
    >>> model = PositiveUnlabeledClassifier(random_state=0).fit(X, y)
    >>> model.score(X, digit == 4) > 0.95
    True
    """

    _audit_share = 0.0  # A negative answer leaves no label, so no fit could find an audit.
    _report_class = PositiveReport

    def __init__(
        self,
        *,
        class_prior: Any = None,
        estimators: Any = None,
        encoder: TableEncoder | None = None,
        warm_start: bool = False,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.class_prior = class_prior
        self.estimators = estimators
        self.encoder = encoder
        self.warm_start = warm_start
        self.verbose = verbose
        self.random_state = random_state

    def decision_function(self, X: Any) -> Any:
        """Return each row's log odds of being positive."""
        return self._checked_fit.apply(_log_odds, X)[0]

    @property
    def class_prior_(self) -> Floats:
        return self._model.prior

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _read_labels(
        self, y: Any, sample_weight: Any, positions: Indices | None
    ) -> tuple[Annotations, Positives]:
        classes, is_known = _read_positives(y)
        annotations = annotations_of(np.eye(2), np.where(is_known, 1, -1), sample_weight, positions)
        if len(annotations) in (0, len(is_known)):
            lack = "unlabeled row" if len(annotations) else "known positive"
            raise ValueError(f"y has no {lack}, so it holds only one class. {MEANING}")
        if len(annotations) == 1:
            raise ValueError(
                "y has only one known positive. It takes two to test a model, and dozens to "
                "trust it."
            )
        return annotations, Positives(classes, _read_share(self.class_prior, classes))

    def _columns(self, results: RowResults) -> dict[str, Any]:
        return class_columns(self._model, results)


def _log_odds(model: BlendModel, probabilities: Floats, novelty: Floats) -> Columns:
    logs = np.log(np.maximum(probabilities, np.finfo(np.float64).tiny))
    return (logs[:, 1] - logs[:, 0],)


def _read_positives(y: Any) -> tuple[NDArray[Any], Mask]:
    """Return the two classes, as booleans if y holds those, and a mask of the known positives."""
    values, missing = as_vector(y)
    given = values[~missing]
    marks = given.tolist() if given.dtype.kind == "O" else pd.unique(given).tolist()
    if odd := [
        mark for mark in marks if not isinstance(mark, Real | np.bool_) or mark not in (1, 0, -1)
    ]:
        listed = reprlib.repr(list(dict.fromkeys(map(str, odd))))
        raise ValueError(
            f"Unknown label type: y holds {listed}, of type {type(odd[0]).__name__}. Only binary "
            f"classification is supported. {MEANING} Pass y == your_positive_class."
        )
    is_known = ~missing
    is_known[~missing] = given == 1
    is_boolean = all(isinstance(mark, bool | np.bool_) for mark in marks)
    return np.array([0, 1], dtype=bool if is_boolean else np.int64), is_known


def _read_share(class_prior: Any, classes: NDArray[Any]) -> float | None:
    """Return the positives' share of the pool, or None if it is to be estimated."""
    if class_prior is None:
        return None
    if isinstance(class_prior, Real):
        share = class_prior
    elif isinstance(class_prior, Mapping) or np.shape(class_prior) == (2,):
        share = read_prior(class_prior, classes, np.ones(2))[1].item()
    else:
        raise ValueError(
            "class_prior must be None, the positives' share p of the unlabeled rows, [1 - p, p] "
            f"or {{0: 1 - p, 1: p}}; got {class_prior!r}."
        )
    check_number("The positives' share in class_prior", share, "(0, 1)")
    return float(share)
