"""The supervised SVMs, and the two fits that the other SVM candidates share."""

from typing import Any

import numpy as np

from sslcore.algebra.kernels.functions import Kernel, Rbf
from sslcore.algebra.kernels.gamma import gamma_by_rule
from sslcore.algebra.kernels.moments import moments_of
from sslcore.algebra.optim.problem import Problem, Solution, SolverSettings
from sslcore.base.blocks import stored_per_row
from sslcore.base.shards import Blocks
from sslcore.base.supervision.labels import Labels
from sslcore.base.types import Matrix, Progress
from sslcore.methods.landmark.budget import block_rows
from sslcore.methods.landmark.pipeline import LandmarkSettings, fit_landmark_tsvm
from sslcore.methods.predictors.composed import Composed
from sslcore.methods.predictors.kernel import KernelExpansion
from sslcore.methods.predictors.linear import Linear
from sslcore.methods.s3vm.costs import default_costs
from sslcore.methods.s3vm.kernel_fit import fit_kernel
from sslcore.methods.s3vm.linear_fit import cost_unit, fit_linear
from sslcore.pipeline.candidate import Candidate, CandidateFit, FitRequest
from sslcore.pipeline.candidates import kernel_ridge
from sslcore.pipeline.prepared import PreparedFeatures

EXACT_LABELS = 10_000  # A kernel SVM takes no more, as its time grows with their square.
CACHE_BYTES = 2.0**30


class KernelSvm(Candidate[Labels]):
    """The rbf SVM, for more labels than kernel ridge takes; with very many, on landmarks."""

    name = "kernel SVM"

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        return labels.n_labels > kernel_ridge.MAX_LABELS

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        X, labels = request.labeled_rows()
        if len(labels.codes) > EXACT_LABELS:
            rows = Blocks.of(X, block_rows(stored_per_row(X)))
            rng = np.random.default_rng(request.data.seed)
            fit = fit_landmark_tsvm(rows, labels, LandmarkSettings(), rng, request.progress)
            predictor = Composed(fit.predictor.pca, fit.predictor.expansion)
            return CandidateFit(predictor, n_iter=fit.n_passes, status=fit.status)
        svm, solution = fit_kernel_svm(rbf_for(X), X, labels, request.progress)
        return CandidateFit(svm, n_iter=solution.n_iter, status=solution.status)


class LinearSvm(Candidate[Labels]):
    """The linear SVM with the squared hinge loss."""

    name = "linear SVM"
    predicts_quickly = True

    def applies(self, data: PreparedFeatures, labels: Labels) -> bool:
        has_many_labels = labels.n_labels > kernel_ridge.MAX_LABELS
        return data.is_wide and (data.is_sparse or has_many_labels)

    def fit(self, request: FitRequest[Labels]) -> CandidateFit:
        X, labels = request.labeled_rows()
        svm, solution = fit_linear_svm(X, labels, None, SolverSettings(), request.progress)
        return CandidateFit(svm, n_iter=solution.n_iter, status=solution.status)


def rbf_for(X: Matrix) -> Rbf:
    """The rbf kernel whose gamma is 1 over the total variance of X."""
    return Rbf(gamma_by_rule(X, "spread"))


def fit_kernel_svm(
    kernel: Kernel, rows: Any, labels: Labels, progress: Progress
) -> tuple[KernelExpansion, Solution]:
    """The supervised SVM of the labeled ones among these rows, at the default cost."""
    known = np.flatnonzero(~labels.pool)
    rows, labels = rows[known] if labels.pool.any() else rows, labels.of_rows(known)
    gram, n = kernel.gram(rows), len(known)
    cache_bytes = min(4.0 * n * (n + 1), CACHE_BYTES)
    problem = _problem(labels, gram.unit)
    solution, _ = fit_kernel(gram, problem, None, SolverSettings(), cache_bytes, progress)
    del gram  # Its copy of the rows makes room for the support vectors.
    support = np.flatnonzero(solution.w.any(axis=0))
    return KernelExpansion(kernel, rows[support], solution.w[:, support], solution.bias), solution


def fit_linear_svm(
    X: Matrix, labels: Labels, optimiser: str | None, settings: SolverSettings, progress: Progress
) -> tuple[Linear, Solution]:
    """The linear S3VM by this optimiser, or with None the supervised SVM, at the default costs."""
    moments = moments_of(X)
    problem = _problem(labels, cost_unit(moments, optimiser))
    solution = fit_linear(X, moments, problem, optimiser, settings, progress)
    return Linear(solution.w, solution.bias), solution


def _problem(labels: Labels, variance: float) -> Problem:
    costs = default_costs(None, None, labels.pool, variance, labels.weights)
    return Problem(labels.codes, labels.pool_shares, *costs, weights=labels.weights)
