"""The candidate that assumes that the rows of one cluster share a class."""

import numpy as np

from sslcore.candidates.svm import EXACT_LABELS, fit_kernel_svm, rbf_for
from sslcore.decomposition.pca import PCA, have_equal_norms
from sslcore.embedding.bagged import BaggedKernel, BaggedKMeans, ClusteredRows, cluster_counts
from sslcore.embedding.cluster_features import ClusterAssigner
from sslcore.ensemble.candidate import Candidate, CandidateFit, FitRequest
from sslcore.ensemble.prepared import PreparedFeatures
from sslcore.predictors.composed import Composed
from sslcore.predictors.kernel import KernelExpansion
from sslcore.supervision.labels import Labels
from sslcore.supervision.prior import prior_scale_and_shift

N_RUNS = 32


class ClusterKernel(Candidate):
    """An SVM on the bagged k-means kernel, whose outputs are then levelled to the class prior."""

    name = "clusters"
    uses_unlabeled = needs_prior = True

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        return bool(np.sum(~labels.pool) <= EXACT_LABELS)

    def prepare(
        self, data: PreparedFeatures, labels: Labels
    ) -> tuple[BaggedKernel, ClusterAssigner, ClusteredRows]:
        Z, rng = data.Z, np.random.default_rng(data.seed)
        pca = PCA.of(Z, rng, is_cosine=have_equal_norms(Z))
        sizes = cluster_counts(len(Z), N_RUNS, len(labels.classes))
        assigner = ClusterAssigner(pca, BaggedKMeans.of(pca(Z), sizes, rng))
        return BaggedKernel(rbf_for(Z)), assigner, assigner(Z)

    def fit(self, request: FitRequest) -> CandidateFit:
        (kernel, assigner, rows), labels = request.prepared, request.labels
        svm, solution = fit_kernel_svm(kernel, rows, labels, request.progress)
        scores = svm(rows)
        is_reached = labels.pool & (scores != svm.intercept).any(axis=1)
        gains, shifts = prior_scale_and_shift(scores[is_reached].T, labels.prior_belief)
        coef, intercept = gains[:, None] * svm.coef, gains * svm.intercept + shifts
        predictor = Composed(assigner, KernelExpansion(kernel, svm.basis, coef, intercept))
        scores = gains * scores + shifts
        return CandidateFit(predictor, True, scores, solution.n_iter, solution.status)
