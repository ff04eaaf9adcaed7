"""The candidate with an SVM for each pair of classes.

Among many classes in few columns, one class is seldom well apart from all the others at once, so
machines of one against the rest do worse.
"""

import numpy as np
import scipy.sparse as sp
from sklearn.svm import SVC

from sslcore.ensemble.candidate import Candidate, CandidateFit, FitRequest
from sslcore.ensemble.prepared import PreparedFeatures
from sslcore.kernels.functions import Rbf
from sslcore.kernels.gamma import gamma_by_rule
from sslcore.predictors.one_vs_one import OneVsOne
from sslcore.s3vm.costs import DEFAULT_C
from sslcore.supervision.labels import Labels

MAX_COLUMNS, MAX_CLASSES = 128, 50
MAX_LABELS = 2000  # LIBSVM cannot be interrupted.


class PairwiseSvm(Candidate):
    name = "pairwise SVM"

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        is_small = data.X.shape[1] <= MAX_COLUMNS and np.sum(~labels.pool) <= MAX_LABELS
        return bool(is_small) and 2 < len(labels.classes) <= MAX_CLASSES

    def fit(self, request: FitRequest) -> CandidateFit:
        X, labels = request.labeled_rows()
        X, gamma = (X.toarray() if sp.issparse(X) else X).astype(float), gamma_by_rule(X, "scale")
        svc = SVC(C=DEFAULT_C, gamma=1).fit((X - X.mean(axis=0)) * gamma**0.5, labels.codes)
        k, classes = len(svc.classes_), labels.codes[svc.support_]
        weights = np.zeros((len(classes), k))
        weights[classes[:, None] != np.arange(k)] = np.abs(svc.dual_coef_.T).ravel()
        machines = OneVsOne.of(Rbf(gamma), X[svc.support_], classes, weights, svc.intercept_)
        return CandidateFit(machines)
