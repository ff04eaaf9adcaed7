"""The front door."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from sslcore._base.status import Status
from sslcore._base.types import Floats, Indices, Matrix, Progress
from sslcore.candidates import CANDIDATES
from sslcore.embedding.columns import scalings_for
from sslcore.ensemble.fit import SAMPLE_ROWS, fit_ensemble
from sslcore.evaluation.suggestion import QueryStrategy
from sslcore.supervision.labels import Labels
from sslkit._base.estimator import BaseSemiSupervised, FitResult, as_scores, finite
from sslkit._base.validation import check_choice, check_count, seed_from
from sslkit.auto.pairwise import PairwiseSvm
from sslkit.auto.report import Report, cautions_of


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
        if n > len(self._queries.rows):
            raise ValueError(
                f"n is {n:,}, but there are only {len(self._queries.rows):,} unlabeled rows to "
                f"choose from. Of a large pool, a fit keeps {SAMPLE_ROWS:,}."
            )
        return self._queries.pick(int(n))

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
        self._scaling, candidates = scalings_for(X)[0], [PairwiseSvm(), *CANDIDATES]
        fit = fit_ensemble(
            self._scaling(X), labels, candidates, self._estimates_prior, rng, progress
        )
        self._predictor, probabilities = fit.predictor, softmax(finite(fit.logits), axis=1)
        self.label_distributions_ = np.where(labels.pool[:, None], probabilities, labels.allowed)

        pool = np.sort(rng.permutation(np.flatnonzero(labels.pool))[:SAMPLE_ROWS])
        Z = fit.data.Z[pool] if len(pool) else np.empty((0, 0), np.float32)
        self._queries = QueryStrategy(pool, Z, probabilities[pool], fit.labels.prior, fit.data.seed)
        source = "as given" if labels.is_prior_given else "from the labels"
        source = "estimated" if self._estimates_prior and labels.pool.any() else source
        self.report_ = Report.of(fit, self._scaling.name, source)
        leader = fit.selection.results[fit.selection.weights.argmax()].fit
        return FitResult(
            as_scores(probabilities),
            leader.n_iter,
            leader.status,
            prior=fit.labels.prior,
            cautions=tuple(cautions_of(fit)),
        )

    def _scores(self, X: Matrix) -> Floats:
        return as_scores(self._probabilities(X))

    def _probabilities(self, X: Matrix) -> Floats:
        return softmax(finite(self._predictor(self._scaling(X))), axis=1)
