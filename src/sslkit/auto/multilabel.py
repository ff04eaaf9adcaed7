"""The default for rows that may have several tags."""

import reprlib
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import utils

from sslcore.base.schema import stored
from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Floats, Indices
from sslcore.pipeline.model import RowResults
from sslcore.pipeline.regression.tags import TagModel, Tags, f1_of
from sslkit._base.validation import check_fit_arguments, check_label_count, in_memory, paired, warn
from sslkit.auto.adapter import UserTagger
from sslkit.auto.base import BaseDefaultClassifier, check_enough_labels, probability_columns
from sslkit.auto.explanation import Explanation, explanations
from sslkit.auto.tag_reading import read_tags
from sslkit.auto.target_reports import TagReport


@stored()
class MultiLabelClassifier(BaseDefaultClassifier[TagModel]):
    """Gives every row any number of tags, from a few rows whose tags are known.

    It tries trees, kernels and two methods on the rows' neighbour graph by cross-validation, each
    for all the tags at once, and blends them. The thresholds aim at the best micro-F1, and are
    lower for rare tags. X may be anything that `SemiSupervisedClassifier` takes, and as large.

    Parameters
    ----------
    estimators : list of (name, classifier) or None, default=None
        Your own candidates, tried beside the built-in ones on the encoded features. A copy
        is fitted for each tag.
    encoder, warm_start, verbose, random_state
        As in `SemiSupervisedClassifier`.

    Attributes
    ----------
    classes_ : array of shape (n_tags,)
        The tag of each column of the results: the sorted tags of sets, a DataFrame's column names,
        or else 0, 1, 2 and so on.
    thresholds_ : array of shape (n_tags,)
        A row gets the tags whose probabilities reach these.
    transduction_ : array of shape (n_rows, n_tags)
        0 or 1: the given cell where there is one, and the predicted one elsewhere.
    label_distributions_ : array of shape (n_rows, n_tags)
        Each training row's probabilities. A given cell is sure.
    report_ : TagReport
        To print or display: F1 in all and by tag, and what the unlabeled rows gained.
    encoder_ : TableEncoder

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, digit = load_digits(return_X_y=True)
    >>> tags = [{"odd" if d % 2 else "even"} | ({"large"} if d > 6 else set()) for d in digit]
    >>> Y = tags[:100] + [None] * (len(X) - 100)
    >>> model = MultiLabelClassifier(random_state=0).fit(X, Y)
    >>> model.classes_.tolist()
    ['even', 'large', 'odd']
    >>> model.score(X[100:], tags[100:]) > 0.85
    True
    """

    _report_class = TagReport
    _adapter = UserTagger

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on labeled and unlabeled rows, in any order.

        Parameters
        ----------
        X : DataFrame, list of texts, array or sparse matrix of shape (n_rows, n_features)
        y : matrix of shape (n_rows, n_tags), or sequence of n_rows sets
            A matrix holds 0 and 1, with -1 or a missing value in a cell that is not known. A set or
            list holds all of its row's tags, and None is an unlabeled row. If y is a plain vector
            of classes, every row has just one, and the results are an ordinary classifier's.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            How much each row's tags count; None is 1 for all. A weight of 0 makes it unlabeled.
        """
        y, sample_weight = check_fit_arguments(self, X, y, sample_weight)
        return self._fit(X, in_memory(y), sample_weight, self._read_labels)

    @property
    def thresholds_(self) -> Floats:
        return self._model.thresholds

    def predict_tags(self, X: Any) -> list[set[Any]]:
        """Return each row's set of tags."""
        return self._model.as_labels(np.asarray(self.predict(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return micro-F1 on the known cells of y, for the tags that the model has."""
        y, sample_weight = paired(X, y, sample_weight)
        predicted = self._model.as_cells(np.asarray(self.predict(X)))
        table = read_tags(y, self.classes_)
        check_label_count(predicted, range(table.n_rows))
        truth = table.annotations(sample_weight)
        values = truth.values[truth.codes]
        weights = ~np.isnan(values) * truth.weights[:, None]
        return float(f1_of(predicted[truth.rows], np.nan_to_num(values), weights))

    def explain(self, X: Any, tag: Any = None) -> list[Explanation]:
        """Return for each row the columns or words that speak for this tag, or for its likeliest.

        Each result prints as a few sentences. See docs/explain.md for its fields.
        """
        if tag not in (*(names := self.classes_.tolist()), None):
            raise ValueError(f"The model has no tag {tag!r}. It has {reprlib.repr(names)}.")
        claim = partial(self._model.claim, tag=None if tag is None else names.index(tag))
        return explanations(self._fitted, self._evidence, X, claim)

    def __sklearn_tags__(self) -> utils.Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _read_labels(
        self, y: Any, sample_weight: Any, positions: Indices | None
    ) -> tuple[Annotations, Tags]:
        table = read_tags(y)
        check_enough_labels(self, annotations := table.annotations(sample_weight))
        values = annotations.values[annotations.codes]
        is_seen, is_missed = (values == 1).any(axis=0), (values == 0).any(axis=0)
        cases = (~is_seen, "has", "never"), (is_seen & ~is_missed, "lacks", "always")
        for is_one_sided, verb, fate in cases:
            if names := table.names[is_one_sided].tolist():
                warn(
                    f"No labeled row {verb} the tags {reprlib.repr(names)}, so they are {fate} "
                    f"predicted. Label a row that {verb} each."
                )
        return annotations, Tags(table.names, table.is_single)

    def _columns(self, results: RowResults) -> dict[str, Any]:
        """A row's confidence is the chance that its most doubtful tag is decided right."""
        has_tag, chances = self._model.as_cells(results.predicted), results.outputs
        return {
            "predicted": self._model.as_labels(results.predicted),
            "confidence": np.where(has_tag, chances, 1 - chances).min(axis=1),
            **probability_columns(self.classes_, results),
        }
