"""The life cycle of the default estimators. A subclass reads y, and names its task and report."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Generic, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sslcore.base.schema import shares
from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Indices
from sslcore.pipeline.active.audit import AUDIT_SHARE
from sslcore.pipeline.active.query import QueryPool
from sslcore.pipeline.candidate import Candidate
from sslcore.pipeline.classes.model import BlendModel
from sslcore.pipeline.evidence import Evidence
from sslcore.pipeline.fit import fit_default
from sslcore.pipeline.model import RowResults
from sslcore.pipeline.task import ModelT, Task
from sslkit._base.estimator import progress_bar
from sslkit._base.findings import FindingError, FindingWarning
from sslkit._base.rows import RowSource, sized
from sslkit._base.validation import (
    check_count,
    check_fit_arguments,
    check_number,
    in_memory,
    is_dask,
    seed_from,
    warn,
)
from sslkit.auto.adapter import UserCandidate, UserClassifier, beside, check_estimators
from sslkit.auto.answers import ReadLabels, read_training_data
from sslkit.auto.explanation import Explanation, explanations
from sslkit.auto.fitted import FittedModel, decisions, outputs_and_novelty
from sslkit.auto.preparation import Preparation, prepare_again, prepare_rows
from sslkit.auto.report import BaseReport, report_on
from sslkit.auto.sampling import Sample, all_rows, draw_sample, is_large
from sslkit.auto.training_rows import TrainingRows, unheld_rows
from sslkit.auto.wording import warn_of
from sslkit.encoding import TableEncoder
from sslkit.encoding.labels import target_names


class BaseDefault(BaseEstimator, ABC, Generic[ModelT]):
    """An estimator that tries many methods on hidden labels, and blends them.

    Once fitted it is its parameters, a frozen model, the evidence, and the report on that.
    """

    _fitted: Annotated[FittedModel, shares("x k z")]
    _evidence: Annotated[Evidence, shares("rows d=x k z")]
    report_: Annotated[BaseReport, shares("rows k")]

    _report_class: ClassVar[type[BaseReport]]
    _adapter: ClassVar[type[UserCandidate[Any]]] = UserClassifier  # for each of `estimators`
    _audit_share: ClassVar[float] = AUDIT_SHARE
    _cache_preparation: Preparation | None = None  # for a warm start
    _cache_rows: TrainingRows | None = None  # if they are not in memory

    def __init__(
        self,
        *,
        estimators: Any = None,
        encoder: TableEncoder | None = None,
        warm_start: bool = False,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.encoder = encoder
        self.warm_start = warm_start
        self.verbose = verbose
        self.random_state = random_state

    @abstractmethod
    def _read_labels(
        self, y: Any, sample_weight: Any, positions: Indices | None
    ) -> tuple[Annotations, Task[Any, Any, Any]]:
        """Read the answers about the rows at `positions`, or about all, and set up the task."""

    @abstractmethod
    def _columns(self, results: RowResults) -> dict[str, Any]:
        """The columns of the table that `results` returns."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on labeled and unlabeled rows, in any order.

        Parameters
        ----------
        X : DataFrame, list of texts, array or sparse matrix of shape (n_rows, n_features)
        y : array-like with an entry for each row, as the estimator's own docstring tells
        sample_weight : array-like of shape (n_rows,) or None, default=None
            How much each label counts; None is 1 for all. A weight of 0 makes the row unlabeled.
        """
        y, sample_weight = check_fit_arguments(self, X, y, sample_weight, in_one_pass=True)
        return self._fit(X, y, sample_weight, self._read_labels)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, read: ReadLabels, *, holds_all: bool = False
    ) -> Self:
        """Fit to a y in X's order. Nothing changes until the end, so a failure does no harm."""
        self._check_params()
        X, seed = sized(X), seed_from(self.random_state)
        rows, answers, task = read_training_data(X, y, sample_weight, read)

        holds_all = holds_all or not is_large(X) or (self.warm_start and not is_dask(X))
        sample = all_rows(X, answers) if holds_all else draw_sample(rows, answers, task.strata)
        preparation = self._prepare(replace(sample, target_names=target_names(y)), seed)
        task = self._task_on(task, preparation.encoder, sample.annotations)
        task = task if holds_all else task.beside(unheld_rows(rows, preparation.encoder))
        choose = partial(self._candidates, task, preparation, sample.annotations)
        with progress_bar(type(self).__name__, self.verbose) as progress:
            model, evidence, assessment = fit_default(
                preparation.features, sample.annotations, task, choose, progress
            )
        fitted = FittedModel(preparation.encoder, model)
        report = report_on(self._report_class, assessment, evidence, sample, fitted.encoder)

        unread = None
        if not holds_all:  # The rows outside the sample are predicted now, or when they are read.
            others = TrainingRows(rows, answers, fitted, evidence)
            if is_dask(X) or isinstance(X, RowSource):
                evidence, unread = replace(evidence, results=None), others
            else:
                evidence = others.read_whole()
        warn_of(assessment.findings, type(self).__name__)

        kept = preparation.after_fit(assessment.leaders, sample.annotations)
        self._fitted, self._evidence, self.report_ = fitted, evidence, report
        self._cache_preparation, self._cache_rows = kept if self.warm_start else None, unread
        return self

    def _check_params(self) -> None:
        check_estimators(self.estimators, self)
        if not isinstance(self.encoder, TableEncoder | None):
            raise TypeError(f"encoder must be a TableEncoder or None, got {self.encoder!r}.")
        if not isinstance(self.warm_start, bool | np.bool_):
            raise TypeError(f"warm_start must be True or False, got {self.warm_start!r}.")

    def _prepare(self, sample: Sample, seed: int) -> Preparation:
        if not self.warm_start:
            return prepare_rows(sample, self.encoder, seed)
        return prepare_again(self._cache_preparation, sample, self.encoder, self.random_state, seed)

    def _task_on(
        self, task: Task[Any, Any, Any], encoder: TableEncoder, annotations: Annotations
    ) -> Task[Any, Any, Any]:
        """The task, with whatever it must know in the terms of the fitted encoder."""
        return task

    def _candidates(
        self,
        task: Task[Any, Any, Any],
        preparation: Preparation,
        annotations: Annotations,
        built_in: Sequence[Candidate[Any]],
    ) -> Sequence[Candidate[Any]]:
        if self.estimators:
            return beside(
                built_in, [self._adapter(name, given, task) for name, given in self.estimators]
            )
        return preparation.worth_trying(built_in, annotations)

    def predict(self, X: Any) -> Any:
        """Return the answer for each row, in the terms of the y that `fit` was given."""
        return self._checked_fit.apply(decisions, X)[0]

    def results(self, X: Any = None, *, rows: slice | Indices = slice(None)) -> pd.DataFrame:
        """Return a table of all that the model says of each row, from one pass over them.

        Parameters
        ----------
        X : as for `predict`, or None
            New rows. With None they are the training rows, which keep their given labels.
        rows : slice or ascending positions, default: all
            Which of the training rows. Of a `RowSource`, only these are read.
        """
        return pd.DataFrame(self._columns(self._results_of(X, rows)), copy=False)

    def suggest(self, n: int = 10, *, audit: float | None = None, skip: Any = ()) -> Indices:
        """Return the unlabeled rows to label next, as positions in the X that `fit` was given.

        Most are doubtful, typical of many other rows, and unlike each other and the labels. The
        share `audit`, by default a quarter, is drawn at random, and later fits are judged by those.
        The positions in `skip` are not asked about, such as those that nobody could answer.
        """
        return pick_from(self._queries, n, self._audit_share if audit is None else audit, skip)

    def suspect_labels(self, n: int | None = None) -> Indices:
        """Return the positions of the n labels that look most wrong, the worst first.

        With None, they are all the labels that the other rows clearly contradict.
        """
        suspects = self._checked_evidence.suspects
        if n is not None:
            check_count("n, unless it is None,", n)
        return suspects.rows[: suspects.n_clear if n is None else n].copy()

    def explain(self, X: Any) -> list[Explanation]:
        """Return for each row its answer, the columns or words that decided, and similar labels.

        Each result prints as a few sentences. See docs/explain.md for its fields.
        """
        return explanations(self._checked_fit, self._evidence, X, self._model.claim)

    @property
    def encoder_(self) -> TableEncoder:
        return self._checked_fit.encoder

    @property
    def n_features_in_(self) -> int:
        return self.encoder_.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        return self.encoder_.feature_names_in_

    @property
    def transduction_(self) -> Any:
        return self._training_results.predicted

    @property
    def _checked_fit(self) -> FittedModel:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._fitted

    @property
    def _checked_evidence(self) -> Evidence:
        check_is_fitted(self)
        return self._evidence

    @property
    def _model(self) -> ModelT:
        model: Any = self._checked_fit.model
        return model

    @property
    def _queries(self) -> QueryPool:
        return (self._cache_rows or self._checked_evidence).queries

    @property
    def _training_results(self) -> RowResults:
        if (results := (self._cache_rows or self._checked_evidence).results) is None:
            raise NoRowsError(
                "A stored copy of a model that was fitted on Dask or on a RowSource has no results "
                "for its rows. Read them before storing it, or pass the rows to predict."
            )
        return results

    def _results_of(self, X: Any, rows: slice | Indices) -> RowResults:
        if X is not None:
            outputs, novelty = self._checked_fit.apply(outputs_and_novelty, in_memory(X))
            predicted = self._model.decide(outputs)
            return RowResults(predicted, outputs, novelty, np.zeros(len(outputs), bool))
        if unread := self._cache_rows:
            if isinstance(rows, slice):
                rows = np.arange(*rows.indices(unread.rows.shape[0]))
            return unread.results_of(np.asarray(rows))
        return self._training_results[rows]

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """In a notebook, a fitted model shows its report."""
        if not hasattr(self, "report_"):
            return super()._repr_mimebundle_()
        return {"text/plain": repr(self.report_), "text/html": self.report_._repr_html_()}

    @property
    def _repr_html_(self) -> Any:
        return self.report_._repr_html_ if hasattr(self, "report_") else super()._repr_html_


class BaseDefaultClassifier(ClassifierMixin, BaseDefault[ModelT]):
    """A default estimator whose outputs are the probabilities of its `classes_`."""

    @property
    def classes_(self) -> NDArray[Any]:
        model: Any = self._model
        return model.classes

    @property
    def label_distributions_(self) -> Any:
        return self._training_results.outputs

    def predict_proba(self, X: Any) -> Any:
        """Return a column for each of `classes_`, calibrated on labels that were held out."""
        return self._checked_fit.apply(outputs_and_novelty, X)[0]


def class_columns(model: BlendModel, results: RowResults) -> dict[str, Any]:
    """The columns of `results` for one class a row. "predicted" is categorical."""
    codes = model.best_classes(results.outputs, results.is_labeled)
    return {
        "predicted": pd.Categorical.from_codes(codes, model.classes),
        "confidence": results.outputs[np.arange(len(codes)), codes],
        **probability_columns(model.classes, results),
    }


def probability_columns(classes: NDArray[Any], results: RowResults) -> dict[str, Any]:
    pairs = zip(classes.tolist(), results.outputs.T, strict=True)
    return {f"probability {name}": column for name, column in pairs}


class NoRowsError(ValueError, AttributeError):
    """The training rows are gone. It is an AttributeError too, so that `hasattr` says False."""


def pick_from(pool: QueryPool, n: int, audit: float, skip: Any) -> Indices:
    """Pick the n rows to label next, or fewer with a warning if the others are copies."""
    check_count("n", n)
    check_number("audit", audit, "[0, 1]")
    if (skipped := np.array(list(skip))).size and skipped.dtype.kind not in "iu":
        raise TypeError(f"skip must hold positions, which are whole numbers; got {skipped.dtype}.")
    if n > (n_open := int(np.sum(~pool.is_labeled))):
        message = f"n is {n:,}, but there are only {n_open:,} unlabeled rows to choose from."
        raise FindingError(message, "too_few_unlabeled", n_unlabeled=n_open)
    if len(rows := pool.pick(int(n), float(audit), np.isin(pool.rows, skipped))) < n:
        message = f"Only {len(rows):,} rows are suggested: the others are copies, or are empty."
        warn(FindingWarning(message, "too_few_distinct"))
    return rows


def check_enough_labels(estimator: BaseEstimator, annotations: Annotations) -> None:
    if len(annotations) < 2:
        raise ValueError(
            f"{type(estimator).__name__} needs at least 2 labeled rows, but y has labels for "
            f"{len(annotations)} sample(s). sslkit.suggest(X, n) picks the first rows to label."
        )
