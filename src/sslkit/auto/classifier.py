"""The front door."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from sslcore._base.status import Status
from sslcore._base.threads import serial_blas
from sslcore._base.types import Floats, Indices, Matrix, Progress, in_stages, within
from sslcore.evaluation.suggestion import Doubts
from sslcore.supervision.labels import Labels
from sslcore.supervision.sampling import stratified_sample
from sslkit._base.estimator import BaseSemiSupervised, FitResult, as_scores, finite
from sslkit._base.validation import check_choice, check_count, seed_from
from sslkit.auto.candidate import TRIAL_ROWS, View
from sslkit.auto.contest import Contest
from sslkit.auto.scaling import choose_scaling
from sslkit.auto.trial import Member


class SemiSupervisedClassifier(BaseSemiSupervised):
    """Gains from unlabeled rows where it can, and falls back on the labels where it cannot.

    It tries supervised candidates and four semi-supervised ones by cross-validation, and blends
    them by how well they predict the hidden labels. It rescales a table's columns or word
    counts if they need it. With no unlabeled row it is a blend of kernel and linear SVMs.

    Parameters
    ----------
    class_prior : None, "estimate", "uniform", mapping or array, default=None
        The pool's class shares. None takes them from the labels, and warns if the pool plainly has
        others. "estimate" reads them from the pool: use it if the labels were not picked at random.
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
    report_ : Report
        To print or display: each candidate's weight and estimated error, the prior, and whether
        the unlabeled rows helped.
    n_iter_ : int
        Those of the candidate of most weight.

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

    def __init__(
        self,
        *,
        class_prior: Any = None,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    def predict_proba(self, X: Any) -> Floats:
        """A column for each class, calibrated on labels that were held out."""
        check_is_fitted(self)
        return self._probabilities(self._check_rows(X, reset=False))

    def suggest(self, n: int = 10) -> Indices:
        """The unlabeled rows to label next, as positions in the X that `fit` was given.

        They are uncertain, spread out, and about in the shares of the class prior.
        """
        check_is_fitted(self)
        check_count("n", n)
        if n > len(self._doubts.rows):
            raise ValueError(
                f"n is {n:,}, but there are only {len(self._doubts.rows):,} unlabeled rows to "
                f"choose from. Of a large pool, a fit keeps {TRIAL_ROWS:,}."
            )
        return self._doubts.pick(int(n))

    @property
    def _estimates_prior(self) -> bool:
        return isinstance(self.class_prior, str) and self.class_prior == "estimate"

    @property
    def _given_prior(self) -> Any:
        return None if self._estimates_prior else self.class_prior

    def _cure_for(self, status: Status) -> str:
        return "Look in X for extreme values."

    def _check_params(self) -> None:
        if isinstance(self.class_prior, str):
            check_choice(
                "class_prior, if it is a string,", self.class_prior, ("estimate", "uniform")
            )

    def _fit(self, X: Matrix, labels: Labels, progress: Progress) -> FitResult:
        rng = np.random.default_rng(seed_from(self.random_state))
        rows = np.union1d(stratified_sample(labels.codes, TRIAL_ROWS, rng), _extreme_rows(X))
        is_all, tried = len(rows) == X.shape[0], labels.of_rows(rows)
        with serial_blas():
            some = X if is_all else X[rows]
            self._scaling = choose_scaling(some, tried, rng)
            view = View.of(self._scaling(some), bool(labels.pool.any()), rng)
            stage = within(progress, 0, 1 if is_all else 0.4)
            contest = Contest.of(view, tried, labels, self._estimates_prior, rng, stage)
            labels = replace(labels, prior=contest.trial.labels.prior)
            fitted = [(entry.member, entry.rows) for entry in contest.winners]
            if not is_all:
                view = replace(view, X=self._scaling(X))
                fitted, contest = _on_all_rows(
                    contest, view, labels, rows, within(progress, 0.4, 1)
                )
        self._pca, self._weights = view.sketch, contest.weights[contest.weights > 0]
        self._members = [member for member, _ in fitted]
        probabilities = self._blended([logits for _, logits in fitted])
        given = labels.codes[:, None] == np.arange(len(labels.classes))
        self.label_distributions_ = np.where(labels.pool[:, None], probabilities, given)

        pool = np.flatnonzero(labels.pool)
        pool = np.sort(rng.permutation(pool)[:TRIAL_ROWS])
        Z = view.Z[pool] if len(pool) else np.empty((0, 0), np.float32)
        self._doubts = Doubts(pool, Z, probabilities[pool], labels.prior, view.seed)
        self.report_ = contest.report(labels, self._scaling.name)
        leader = self._members[self._weights.argmax()].model
        return FitResult(
            as_scores(probabilities),
            leader.n_iter,
            leader.status,
            prior=labels.prior,
            cautions=contest.cautions,
        )

    def _scores(self, X: Matrix) -> Floats:
        return as_scores(self._probabilities(X))

    def _probabilities(self, X: Matrix) -> Floats:
        view = View(self._scaling(X), self._pca)
        return self._blended([member(view) for member in self._members])

    def _blended(self, logits: list[Floats]) -> Floats:
        return softmax(finite(np.tensordot(self._weights, logits, 1)), axis=1)


def _on_all_rows(
    contest: Contest, view: View, labels: Labels, tried: Indices, progress: Progress
) -> tuple[list[tuple[Member, Floats]], Contest]:
    """Each winner with its logits of all rows; and the contest, with a note of any that drifted."""
    fitted, notes = [], list(contest.notes)
    for entry, stage in zip(
        contest.winners, in_stages(progress, len(contest.winners)), strict=True
    ):
        member, logits = entry.on(view, labels, stage)
        if contest.has_drifted(entry, logits[tried]):
            member, logits = entry.member, entry.member(view)
            notes.append(
                f"On all rows, {entry.kind.name!r} went astray, so its trial's fit is used."
            )
        fitted.append((member, logits))
    return fitted, replace(contest, notes=tuple(notes))


def _extreme_rows(X: Matrix) -> Indices:
    """Those of the least and greatest value. If a fill code spoils a fit, the trial must see."""
    if not sp.issparse(X):
        return np.array([X.min(axis=1).argmin(), X.max(axis=1).argmax()])
    places = [X.data.argmin(), X.data.argmax()] if X.nnz else []
    return np.searchsorted(X.indptr, places, side="right") - 1
