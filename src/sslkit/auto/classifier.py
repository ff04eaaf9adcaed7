"""The default classifier."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sslcore._base.status import Status
from sslcore._base.types import Floats, Indices, Mask, Matrix, Progress
from sslcore.active.groups import NOVEL, novel_groups
from sslcore.active.query import QueryPool, doubt_of
from sslcore.ensemble.assessment import Assessment, decide, suspects_of
from sslcore.ensemble.fit import (
    SAMPLE_ROWS,
    EnsembleFit,
    fit_ensemble,
    probabilities_of,
    with_doubt,
)
from sslcore.ensemble.novelty import Novelty, with_empty_rows
from sslcore.ensemble.overview import Overview
from sslcore.ensemble.shortlist import Shortlist
from sslcore.s3vm.decision import finite
from sslcore.supervision.labels import Labels
from sslkit._base.estimator import BaseWeighted, FitResult, as_scores
from sslkit._base.validation import check_choice, check_count, check_number, seed_from, warn
from sslkit.auto.adapter import candidates_with
from sslkit.auto.cells import preview
from sslkit.auto.costs import read_costs
from sslkit.auto.explanation import Explanation, explanations
from sslkit.auto.preparation import Preparation
from sslkit.auto.report import Report
from sslkit.encoding import TableEncoder


class SemiSupervisedClassifier(BaseWeighted):
    """Labels a table, texts or embeddings from a few labels, and says how far to trust the result.

    It tries trees, linear models, kernels and several semi-supervised methods by cross-validation,
    and blends them by how well they predict the hidden labels. So it gains from the unlabeled rows
    where they help, and falls back on the labels where they do not.

    X may be a pandas or polars DataFrame, an Arrow table, a list or Series of texts, an array with
    or without gaps, or a sparse matrix.

    Parameters
    ----------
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

    encoder_: TableEncoder
    _cache: Preparation | None = None
    _cache_suggested: Mask | None = None  # These rows were suggested after earlier fits.
    _novelty: Novelty | None

    def __init__(
        self,
        *,
        estimators: Any = None,
        encoder: TableEncoder | None = None,
        costs: Any = None,
        warm_start: bool = False,
        class_prior: Any = None,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.encoder = encoder
        self.costs = costs
        self.warm_start = warm_start
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    def predict_proba(self, X: Any) -> Floats:
        """Return a column for each class, calibrated on labels that were held out.

        A row that is likely of no labeled class gets probabilities near the class prior.
        """
        check_is_fitted(self)
        return self._probabilities(self._check_rows(X, reset=False), self.encoder_._empty_rows(X))

    def novelty_score(self, X: Any) -> Floats:
        """Return how likely each row is to be of no labeled class, from 0 to 1."""
        novelty = self._fitted_novelty("novelty_score")
        features, pca = self._check_rows(X, reset=False), self._predictor.pca
        scores = novelty(features, pca(features) if pca and novelty.regions else None)
        return with_empty_rows(scores, self.encoder_._empty_rows(X))

    def novel_groups(self, n: int = 10) -> list[Indices]:
        """Return at most n groups of training rows that look like classes with no label.

        Each is an array of positions in the training X, with its most typical rows first. The
        largest group comes first. The list is empty if no row is likely novel.
        """
        self._fitted_novelty("novel_groups")
        check_count("n", n)
        return novel_groups(self._queries.Z, self.novelty_, int(n))

    def suspect_labels(self, n: int | None = None) -> Indices:
        """Return the positions of the n labels that look most wrong, the worst first.

        With None, they are all the labels that the other rows clearly contradict.
        """
        self._fitted_novelty("suspect_labels")
        if n is not None:
            check_count("n, unless it is None,", n)
        return self._suspects[: self._n_suspects if n is None else n].copy()

    def confident(self, max_error: float = 0.05) -> Mask:
        """Return a mask of the training rows whose labels can be accepted unread.

        Of the predicted labels among them, very likely at most the share `max_error` is wrong.
        There may be none. Rows with a given label are always in the mask.
        """
        self._fitted_novelty("confident")
        check_number("max_error", max_error, "(0, 1)")
        accepted = self._queries.is_labeled.copy()
        probabilities = self.label_distributions_[~accepted]
        predicted = decide(probabilities, self._costs)
        confidence = probabilities[np.arange(len(predicted)), predicted]
        # A novel row is wrong, whatever share of the prior its predicted class has.
        confidence -= self.novelty_[~accepted] * self.class_prior_[predicted]
        is_known = self.novelty_[~accepted] < NOVEL
        rows = np.flatnonzero(~accepted)[is_known]
        accepted[rows] = self._record.acceptable(confidence[is_known], float(max_error))
        return accepted

    def explain(self, X: Any) -> list[Explanation]:
        """Return for each row its class, the columns or words that decided, and similar labels.

        Each result prints as a few sentences. See docs/explain.md for its fields.
        """
        return explanations(self, self._fitted_novelty("explain"), X)

    def suggest(self, n: int = 10) -> Indices:
        """Return the unlabeled rows to label next, as positions in the X that `fit` was given.

        They are doubtful, typical of many other rows, and unlike each other and the labels.
        """
        check_is_fitted(self)
        rows = pick_from(self._queries, n)
        if self._cache_suggested is not None:
            self._cache_suggested[rows] = True
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _estimates_prior(self) -> bool:
        return isinstance(self.class_prior, str) and self.class_prior == "estimate"

    @property
    def _given_prior(self) -> Any:
        return None if self._estimates_prior else self.class_prior

    def _cure_for(self, status: Status) -> str:
        return "Look in X for extreme values."

    def _check_params(self) -> None:
        candidates_with(self.estimators)
        if not isinstance(self.encoder, TableEncoder | None):
            raise TypeError(f"encoder must be a TableEncoder or None, got {self.encoder!r}.")
        if not isinstance(self.warm_start, bool | np.bool_):
            raise TypeError(f"warm_start must be True or False, got {self.warm_start!r}.")
        if isinstance(self.class_prior, str):
            choices = "estimate", "uniform"
            check_choice("class_prior, if it is a string,", self.class_prior, choices)

    def _check_rows(self, X: Any, *, reset: bool) -> Matrix:
        if not reset:
            return self.encoder_._transform(X)
        self._given = X  # `_fit` takes it away again, and shows a few of its rows in the report.
        if self.warm_start:
            self._cache = Preparation.reusing(self._cache, X, self.encoder, self.random_state)
        else:
            self._cache = Preparation.of(X, self.encoder, seed_from(self.random_state))
        self.encoder_ = self._cache.encoder
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.encoder_, name):
                setattr(self, name, getattr(self.encoder_, name))
        return self._cache.data.X

    def _fit(self, X: Matrix, labels: Labels, progress: Progress) -> FitResult:
        assert self._cache, "_check_rows has prepared X"
        data, self._costs = self._cache.data, read_costs(self.costs, labels.classes)
        if labels.weights is not None:  # Only their ratios count.
            labels = replace(labels, weights=labels.weights / labels.label_weights.max())
        fit = self._fit_ensemble(self._cache, labels, progress)
        empty = self.encoder_._empty_rows(self._given)
        fit = replace(fit, novelty_scores=with_empty_rows(fit.novelty_scores, empty))
        self._predictor, self._novelty, self.novelty_ = (
            fit.predictor,
            fit.novelty,
            fit.novelty_scores,
        )
        probabilities = with_doubt(finite(fit.probabilities), self.novelty_, fit.labels.prior)
        self.label_distributions_ = np.where(labels.pool[:, None], probabilities, labels.allowed)

        doubt = doubt_of(probabilities, self.novelty_)
        self._queries = QueryPool(np.arange(len(data)), data.Z, ~labels.pool, doubt, data.seed)
        self._suspects, self._n_suspects = suspects_of(fit, data)
        assessment = Assessment.of(fit, self._costs, self._follows_suggestions(labels))
        self._record = assessment.record
        self.report_ = Report.of(fit, assessment, self.encoder_, self._n_suspects)
        suspects = self._suspects[: self._n_suspects]
        overview = Overview.of(fit, self._queries, probabilities, self._costs, suspects)
        cells = preview(self._given, overview.listed, self.encoder_)
        del self._given
        self.report_ = replace(self.report_, overview=overview, cells=cells)
        leader = fit.selection.results[fit.selection.weights.argmax()].fit
        scores = self._scores_from(probabilities)
        return FitResult(scores, leader.n_iter, leader.status, prior=fit.labels.prior)

    def _fit_ensemble(self, kept: Preparation, labels: Labels, progress: Progress) -> EnsembleFit:
        """Fit the candidates. A warm round on many rows tries only those that led before."""
        candidates, rng = candidates_with(self.estimators), np.random.default_rng(kept.data.seed)
        shortlist = kept.shortlist if kept.shortlist and kept.shortlist.suits(labels) else None
        if shortlist and not self.estimators:
            candidates = shortlist.among(candidates)
        fit = fit_ensemble(kept.data, labels, candidates, self._estimates_prior, rng, progress)
        if not self.warm_start:
            del self._cache
        elif shortlist is None and len(kept.data) > SAMPLE_ROWS and not self.estimators:
            self._cache = replace(kept, shortlist=Shortlist.of(fit))
        return fit

    def _follows_suggestions(self, labels: Labels) -> bool:
        """Whether many of the labels are on rows that this model suggested."""
        if self._cache_suggested is None or len(self._cache_suggested) != len(labels.codes):
            self._cache_suggested = np.zeros(len(labels.codes), dtype=bool)
        answered = np.sum(self._cache_suggested & ~labels.pool)
        return bool(answered > max(self._cache_suggested.sum() / 2, np.sum(~labels.pool) / 10))

    def _checked_scores(self, X: Any) -> Floats:
        return self._scores_from(self.predict_proba(X))

    def _scores(self, X: Matrix) -> Floats:
        return self._scores_from(self._probabilities(X))

    def _scores_from(self, probabilities: Floats) -> Floats:
        return as_scores(probabilities if self._costs is None else -probabilities @ self._costs)

    def _probabilities(self, X: Matrix, empty: Indices | None = None) -> Floats:
        if self._novelty is None:
            return finite(self._predictor(X))
        known, novelty = probabilities_of(X, self._predictor, self._novelty)
        return with_doubt(finite(known), with_empty_rows(novelty, empty), self.class_prior_)

    def _fitted_novelty(self, method: str) -> Novelty:
        """The novelty model. A fit by an earlier version kept neither it nor other evidence."""
        check_is_fitted(self)
        if self._novelty is None:
            raise ValueError(f"This model was fitted before sslkit had {method}(). Fit it again.")
        return self._novelty

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """In a notebook, a fitted model shows its report."""
        if not hasattr(self, "report_"):
            return super()._repr_mimebundle_()
        return {"text/plain": repr(self.report_), "text/html": self.report_._repr_html_()}

    @property
    def _repr_html_(self) -> Any:
        return self.report_._repr_html_ if hasattr(self, "report_") else super()._repr_html_


def pick_from(pool: QueryPool, n: int) -> Indices:
    """The n rows to label next, or fewer with a warning if the others are copies."""
    check_count("n", n)
    if n > (n_open := int(np.sum(~pool.is_labeled))):
        raise ValueError(
            f"n is {n:,}, but there are only {n_open:,} unlabeled rows to choose from."
        )
    if len(rows := pool.pick(int(n))) < n:
        warn(f"Only {len(rows):,} rows are suggested: the others are copies, or are empty.")
    return rows
