"""The candidates that learn from the labeled rows alone."""

from abc import abstractmethod

import numpy as np

from sslcore._base.status import Status
from sslcore._base.types import Progress
from sslcore.supervision.labels import Labels
from sslkit._base.estimator import BaseSemiSupervised
from sslkit.auto import pairwise
from sslkit.auto.candidate import EXACT_LABELS, Candidate, Fit, Model, Scores, View
from sslkit.svm import TSVM, LandmarkTSVM, LinearTSVM


class Supervised(Candidate):
    uses_pool = False

    @abstractmethod
    def _estimator(self, n_labels: int) -> BaseSemiSupervised: ...

    def fit(self, labels: Labels, progress: Progress) -> Fit:
        X, known = self.view.X, np.flatnonzero(~labels.pool)
        estimator, labels = self._estimator(len(known)), labels.of_rows(known).without_prior()
        outcome = estimator._fit(X[known] if len(known) < X.shape[0] else X, labels, progress)
        return Fit(Model(Scores(estimator), False, outcome.n_iter, outcome.status), self.view)


class KernelSvm(Supervised):
    name = "kernel SVM"

    def _estimator(self, n_labels: int) -> BaseSemiSupervised:
        if n_labels <= EXACT_LABELS:
            return TSVM(gamma="spread")
        return LandmarkTSVM(random_state=self.view.seed)


class LinearSvm(Supervised):
    name = "linear SVM"

    def _estimator(self, n_labels: int) -> BaseSemiSupervised:
        return LinearTSVM()


class PairwiseSvm(Candidate):
    name = "pairwise SVM"
    uses_pool = False

    def fit(self, labels: Labels, progress: Progress) -> Fit:
        pairs = pairwise.Pairs.of(self.view.X[~labels.pool], labels.codes[~labels.pool])
        return Fit(Model(pairs, False, 1, Status.CONVERGED), self.view)


def supervised_for(view: View, labels: Labels) -> list[type[Candidate]]:
    sizes = view.X.shape[1], len(labels.classes), int(np.sum(~labels.pool))
    return [KernelSvm, *([PairwiseSvm] if pairwise.suits(*sizes) else []), LinearSvm]
