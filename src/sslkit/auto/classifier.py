"""The default classifier."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslcore.base.schema import stored
from sslcore.base.shards import Columns
from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Floats, Indices, Mask
from sslcore.geometry.graph.links import Links
from sslcore.pipeline.active.groups import novel_groups
from sslcore.pipeline.classes.model import ClassModel
from sslcore.pipeline.classes.task import Classes
from sslcore.pipeline.hints.task import HintedClasses
from sslcore.pipeline.model import RowResults
from sslkit._base.class_prior import read_prior
from sslkit._base.estimator import LabeledAccuracyMixin, as_scores
from sslkit._base.findings import FindingError
from sslkit._base.labels import NO_SETS, has_sets, read_labels
from sslkit._base.markers import as_array
from sslkit._base.rows import rows_from, sized
from sslkit._base.sample_weight import annotations_of
from sslkit._base.validation import (
    check_choice,
    check_count,
    check_fit_arguments,
    check_number,
    is_dask,
    paired,
)
from sslkit.auto.answers import ReadLabels
from sslkit.auto.base import BaseDefaultClassifier, class_columns
from sslkit.auto.class_report import Report
from sslkit.auto.costs import read_costs
from sslkit.auto.fitted import encoded
from sslkit.auto.hints import read_class_list, read_hints, read_votes, without_votes
from sslkit.auto.links import read_links
from sslkit.encoding import TableEncoder


@stored()
class SemiSupervisedClassifier(LabeledAccuracyMixin, BaseDefaultClassifier[ClassModel]):
    """Labels a table, texts or embeddings from a few labels, and says how far to trust the result.

    It tries trees, linear models, kernels and several semi-supervised methods by cross-validation,
    and blends them by how well they predict the hidden labels. So it gains from the unlabeled rows
    where they help, and falls back on the labels where they do not.

    X may be a pandas or polars DataFrame, an Arrow table, a list or Series of texts, an array with
    or without gaps, or a sparse matrix. Of more than about 130,000 rows it learns from the labeled
    ones and a sample, which is larger for a graph that gains from it, and predicts by blocks.
    So X may also be a memory map, or a Dask array or DataFrame, for which every result that has an
    entry for each row is a lazy Dask array.

    Parameters
    ----------
    classes : list of names, dict of descriptions, or None, default=None
        All the classes. With a text column in X, their names and descriptions are evidence, so no
        label is needed. A class may have no label yet. None is those that y and the votes hold.
    estimators : list of (name, classifier) or None, default=None
        Your own candidates, tried beside the built-in ones on the encoded features. A model that
        has any is kept with `joblib.dump`, since `sslkit.save` cannot hold them.
    encoder : TableEncoder or None, default=None
        How columns become features. A copy is fitted on X. None is `TableEncoder()`.
    costs : mapping, matrix or None, default=None
        Maps a class to the cost of missing it, with 1 for the classes left out. In a matrix, entry
        [a, b] is the cost of predicting class b for a row of class a. `predict`,
        `decision_function` and `transduction_` then minimise the expected cost.
    warm_start : bool, default=False
        Keep the encoding, projection and graph for the next fit, as long as X stays the same. On
        more than 10,000 rows, a fit with few new labels also tries only the candidates that led.
        There, and with many classes, it tests them by the last fit's folds. The features of all
        rows are held in memory, unless X is on Dask.
    class_prior : None, "estimate", "uniform", mapping or array, default=None
        The unlabeled rows' class shares. None starts from the labels' shares, and moves as far as
        the unlabeled rows call for. "estimate" says that the labels were not picked at random.
    unlabeled : "auto" or a label, default="auto"
        What marks an unlabeled row in y, besides a missing value (None, NaN, pd.NA, ""). "auto" is
        -1, unless y has missing values or just one other class. None is nothing.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, RandomState or None, default=None
        For the folds, the samples and the candidates.

    Attributes
    ----------
    classes_, class_prior_ : arrays of shape (n_classes,)
    transduction_ : array of shape (n_rows,)
        The given label of each labeled row, and the predicted one of each other.
    label_distributions_ : array of shape (n_rows, n_classes)
        Each training row's probabilities. A labeled row is sure of its label.
    novelty_ : array of shape (n_rows,)
        How likely each training row is to be of no labeled class, from 0 to 1.
    report_ : Report
        To print or display: the accuracy and the class shares with intervals, what to do next,
        whether the unlabeled rows helped, and each candidate's weight and error.
    encoder_ : TableEncoder
    n_iter_ : int
        The iterations of the candidate with the most weight.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, truth = load_digits(return_X_y=True)
    >>> y = truth.copy()
    >>> y[50:] = -1
    >>> model = SemiSupervisedClassifier(random_state=0).fit(X, y)
    >>> model.score(X[50:], truth[50:]) > 0.9
    True
    >>> model.suggest(10).shape
    (10,)
    """

    _report_class = Report

    def __init__(
        self,
        *,
        classes: Any = None,
        estimators: Any = None,
        encoder: TableEncoder | None = None,
        costs: Any = None,
        warm_start: bool = False,
        class_prior: Any = None,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.classes = classes
        self.estimators = estimators
        self.encoder = encoder
        self.costs = costs
        self.warm_start = warm_start
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, graph: Any = None, votes: Any = None
    ) -> Self:
        """Fit on labeled and unlabeled rows, in any order.

        Parameters
        ----------
        X : DataFrame, list of texts, array or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,), or None with `classes` or `votes`
            Each row's class, a set of classes of which it has one, or the mark of an unlabeled
            row: see the `unlabeled` parameter.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            How much each label counts; None is 1 for all. A weight of 0 makes the row unlabeled.
            The weights of unlabeled rows are ignored, and may be missing.
        graph : sparse matrix or DataFrame of shape (n_rows, n_rows), or None, default=None
            The weights of links between rows, such as citations. Their direction is ignored. They
            serve `transduction_` and `label_distributions_`, as far as held-out labels show that
            they help. `predict` reads a row's columns alone, since a new row has no links.
        votes : DataFrame of shape (n_rows, n_sources), or None, default=None
            Guesses of rules, models or people: each cell is a class or a gap. The fit learns how
            far to trust each source. `transduction_` reads a row's votes, and `predict` needs none.
        """
        links = None if graph is None else read_links(graph, X)
        read: ReadLabels = partial(self._read_labels, links=links)
        is_hinted = self.classes is not None or votes is not None
        is_hinted = is_hinted or (y is not None and not is_dask(y) and has_sets(y))
        if is_hinted and y is None:
            y = np.full(rows_from(X := sized(X)).shape[0], np.nan)
        else:
            y, sample_weight = check_fit_arguments(
                self, X, y, sample_weight, in_one_pass=not is_hinted
            )
        if is_hinted:
            votes = pd.DataFrame(votes) if isinstance(votes, dict) else votes
            X = without_votes(X, votes)
            votes, _ = paired(X, votes, name="votes")
            y, read = as_array(y), partial(self._read_hints, links=links, votes=votes)
        return self._fit(X, y, sample_weight, read, holds_all=links is not None)

    def decision_function(self, X: Any) -> Any:
        """Return a column of scores for each class, or of two classes the second's as a vector."""
        return self._checked_fit.apply(_scores, X)[0]

    def novelty_score(self, X: Any) -> Any:
        """Return how likely each row is to be of no labeled class, from 0 to 1."""
        work = partial(_novelty, self.encoder_, self._model)
        return self._fitted.by_blocks(work, X, (np.empty(0),))[0]

    def novel_groups(self, n: int = 10) -> list[Indices]:
        """Return at most n groups of training rows that look like classes with no label.

        Each is an array of positions in the training X, with its most typical rows first. The
        largest group comes first. The list is empty if no row is likely novel.
        """
        pool = self._queries
        check_count("n", n)
        return [pool.rows[group] for group in novel_groups(pool.Z, pool.novelty, int(n))]

    def confident(self, max_error: float = 0.05) -> Any:
        """Return a mask of the training rows whose labels can be accepted unread.

        Of the predicted labels among them, very likely at most the share `max_error` is wrong.
        There may be none. Rows with a given label are always in the mask.
        """
        return self._accepted(self._training_results, max_error)

    def results(
        self, X: Any = None, *, rows: slice | Indices = slice(None), max_error: float | None = None
    ) -> pd.DataFrame:
        """Return a table of all that the model says of each row, from one pass over them.

        It is of the new rows X, or else of the training `rows`, which keep their given labels.
        `max_error` adds the column "accepted", as from `confident`. New rows must be like the pool.
        """
        results = self._results_of(X, rows)
        columns = self._columns(results)
        if max_error is not None:
            columns["accepted"] = self._accepted(results, max_error, is_new=X is not None)
        return pd.DataFrame(columns, copy=False)

    @property
    def class_prior_(self) -> Floats:
        return self._model.prior

    @property
    def novelty_(self) -> Any:
        return self._training_results.novelty

    @property
    def n_iter_(self) -> int:
        return self._checked_evidence.n_iter

    def _check_params(self) -> None:
        super()._check_params()
        if isinstance(self.class_prior, str):
            choices = "estimate", "uniform"
            check_choice("class_prior, if it is a string,", self.class_prior, choices)

    def _read_labels(
        self, y: Any, sample_weight: Any, positions: Indices | None, links: Links | None = None
    ) -> tuple[Annotations, Classes]:
        labels = read_labels(y, self.unlabeled, None, sample_weight, positions)
        if labels.sets:
            raise TypeError(NO_SETS)
        values = np.eye(len(labels.classes))
        annotations = annotations_of(values, labels.codes, labels.weights, positions)
        return annotations, self._task(labels.classes, links)

    def _read_hints(
        self, y: Any, sample_weight: Any, _: None, links: Links | None, votes: Any
    ) -> tuple[Annotations, HintedClasses]:
        listed, texts = (None, None) if self.classes is None else read_class_list(self.classes)
        sources = [] if votes is None else read_votes(votes, len(y), self.unlabeled)
        classes, annotations = read_hints(y, self.unlabeled, sample_weight, listed, sources)
        names = [source.name for source in sources]
        return annotations, HintedClasses(self._task(classes, links), names, texts)

    def _task(self, classes: NDArray[Any], links: Links | None) -> Classes:
        by_class = isinstance(self.class_prior, str) and self.class_prior == "estimate"
        is_given = not by_class and self.class_prior is not None
        prior = read_prior(self.class_prior, classes, np.ones(len(classes))) if is_given else None
        return Classes(classes, prior, by_class, read_costs(self.costs, classes), links)

    def _task_on(self, task: Any, encoder: TableEncoder, annotations: Annotations) -> Any:
        if not isinstance(task, HintedClasses):
            return task
        names = encoder._encode_everywhere(task.descriptions) if task.descriptions else None
        if names is None and not len(annotations.hints) and len(set(annotations.codes)) < 2:
            if not task.descriptions:
                raise ValueError(
                    "Nothing tells the classes apart: there is no vote, no set that rules a class "
                    "out, and no labels of two classes. sslkit.suggest(X, n) picks rows to label."
                )
            raise FindingError(
                "The classes' names tell nothing here: X has no text that holds their words. Pass "
                "an encoder with embed, describe the classes, or label rows of two classes. "
                "sslkit.suggest(X, n) picks the first rows to label.",
                "names_tell_nothing",
            )
        return replace(task, names=names)

    def _columns(self, results: RowResults) -> dict[str, Any]:
        return {**class_columns(self._model, results), "novelty": results.novelty}

    def _accepted(self, results: RowResults, max_error: float, is_new: bool = False) -> Any:
        check_number("max_error", max_error, "(0, 1)")
        acceptance = (is_new and self._evidence.acceptance_of_new_rows) or self._evidence.acceptance
        least = acceptance.least_confidence(float(max_error))
        accepts = partial(_accepts, self._model, least)
        columns = results.outputs, results.novelty, results.is_labeled
        if not is_dask(results.outputs):
            return accepts(*columns)
        from sslkit._base.distributed import map_columns

        return map_columns(accepts, columns, np.empty(0, bool))


def _scores(model: ClassModel, probabilities: Floats, novelty: Floats) -> Columns:
    """Scores that are highest for the class of least expected cost."""
    scores = as_scores(probabilities if model.costs is None else -probabilities @ model.costs)
    return (scores[:, 0] if scores.shape[1] == 1 else scores,)


def _novelty(encoder: TableEncoder, model: ClassModel, X: Any) -> Columns:
    return (model.novelty_of(*encoded(encoder, X)),)


def _accepts(
    model: ClassModel, least: float, probabilities: Floats, novelty: Floats, is_labeled: Mask
) -> Mask:
    return is_labeled | (model.confidence(probabilities, novelty) >= least)
