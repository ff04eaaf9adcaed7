"""Naive Bayes for word counts, with expectation maximisation over the unlabeled rows."""

from typing import Annotated, Any

import numpy as np
from sklearn.utils import Tags

from sslcore.base.schema import FINITE, shares, stored
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Floats, Matrix, Progress
from sslcore.methods.mixture.em import RowConstraints
from sslcore.methods.mixture.multinomial import Multinomial, default_smoothing, fit_naive_bayes
from sslkit._base.estimator import FitResult
from sslkit._base.validation import check_memory, check_number, warn
from sslkit.mixture.em import WORKING_ARRAYS, BaseEM


@stored()
class EMNaiveBayes(BaseEM):
    """Multinomial naive Bayes that learns from unlabeled documents too (Nigam et al. 2000).

    X holds counts or tf-idf weights. It starts from the labeled rows, and alternately gives the
    others soft labels and counts the words again. A step takes time linear in X's stored values.
    In y, a Python set of classes says that the row belongs to one of them.

    Parameters
    ----------
    unlabeled_weight : float, default=1
        An unlabeled row's weight; a labeled row's is 1. Lower it if classes are not topics.
    smoothing : float or None, default=None
        Each class also gets, on average, this many rows of the overall word frequencies. None is a
        fifth of the mean class's rows, and at most 50.
    length : float or None, default=None
        Every row is scaled to this many words. Words are not independent, and at its true length a
        document is so sure of its first class that it never leaves. None is 10, or more if the
        labeled rows' words say little of their classes.
    tol : float, default=1e-3
        The fit ends when a step adds less than this to the log-likelihood, per unlabeled row.
    max_iter : int, default=300
    class_prior, unlabeled, verbose, random_state
        As in `TSVM`. The prior is the mixture's fixed weights. Nothing is random.

    Attributes
    ----------
    classes_, class_prior_, transduction_, n_iter_
        As in `TSVM`.
    feature_log_prob_ : array of shape (n_classes, n_features)
        log p(word | class). A word that no training row has gets -inf, and is ignored in new rows.
    smoothing_, length_ : float
        The values used.
    log_likelihoods_ : array of shape (n_iter_,)
        The log-likelihood after each step, with the smoothing's term. It never falls.
    objective_ : float
        The last log-likelihood, negated.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> mail = ["cheap pills", "meeting agenda", "cheap offer", "pills offer now", "offer now",
    ...         "agenda for monday", "monday meeting notes", "notes for monday"]
    >>> X = CountVectorizer().fit_transform(mail)
    >>> EMNaiveBayes().fit(X, ["spam", "ham"] + 6 * [None]).transduction_.tolist()
    ['spam', 'ham', 'spam', 'spam', 'spam', 'ham', 'ham', 'ham']
    """

    smoothing_: Annotated[float, FINITE]
    length_: Annotated[float, FINITE]
    _multinomial: Annotated[Multinomial, shares("d k")]

    def __init__(
        self,
        *,
        unlabeled_weight: float = 1,
        smoothing: float | None = None,
        length: float | None = None,
        tol: float = 1e-3,
        max_iter: int = 300,
        class_prior: Any = None,
        unlabeled: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.unlabeled_weight = unlabeled_weight
        self.smoothing = smoothing
        self.length = length
        self.tol = tol
        self.max_iter = max_iter
        self.class_prior = class_prior
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on blobs, as scikit-learn says of MultinomialNB
        return tags

    @property
    def feature_log_prob_(self) -> Floats:
        logs = np.full((len(self.classes_), self.n_features_in_), -np.inf)
        logs[:, self._multinomial.columns] = self._multinomial.feature_log_prob
        return logs

    def _check_params(self) -> None:
        super()._check_params()
        check_number("smoothing", self.smoothing, "[1e-9, 1e9]", also=[None])
        check_number("length", self.length, "[1e-3, 1e6]", also=[None])

    def _check_rows(self, X: Any, *, reset: bool) -> Matrix:
        X = super()._check_rows(X, reset=reset)
        if X.min() < 0:
            warn(
                "X has negative values, and EMNaiveBayes takes their magnitudes as counts. Give "
                "HashingVectorizer alternate_sign=False; for measurements, use EMGaussianMixture.",
            )
            return abs(X)
        return X

    def _fit(self, X: Matrix, labels: Labels, progress: Progress) -> FitResult:
        if X.max() == 0:
            raise ValueError("X holds only zeros, so there is no word to learn from.")
        (n, d), k = X.shape, len(labels.classes)
        n_bytes = 8.0 * WORKING_ARRAYS * k * (n + min(d, X.size))
        check_memory("The counts", n_bytes, "Use fewer features or classes.")
        self.smoothing_ = float(self.smoothing or default_smoothing(n, k))
        result = fit_naive_bayes(
            X,
            labels.codes,
            RowConstraints.of(labels.allowed, self.unlabeled_weight),
            labels.pool_shares,
            smoothing=self.smoothing_,
            length=self.length,
            tol=self.tol,
            max_iter=self.max_iter,
            progress=progress,
        )
        self._multinomial, self.length_ = result.model, result.model.length
        return self._record_fit(result, self._logits(X))

    def _logits(self, X: Matrix) -> Floats:
        return self._multinomial.log_joint(X).T
