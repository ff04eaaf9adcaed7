"""The estimators that the shared suites run over. A new public one is in by itself."""

from contextlib import suppress
from unittest import SkipTest

import numpy as np
from sklearn.base import clone
from sklearn.utils.estimator_checks import estimator_checks_generator

import sslkit
from sslkit._base.estimator import BaseSemiSupervised
from sslkit._base.unsupervised import BaseUnsupervised
from tests import problems

PUBLIC = [getattr(sslkit, name) for name in sslkit.__all__]
VIEWS = slice(0, None, 2), slice(1, None, 2)
ARGUMENTS = {
    sslkit.SelfTraining: [sslkit.LinearTSVM()],
    sslkit.CoTraining: [sslkit.LinearTSVM(), VIEWS],
    sslkit.CoTSVM: [VIEWS],
}
# PositiveUnlabeledClassifier is not among these, as its y names no classes. It has its own suite.
DEFAULTS = [
    cls(*ARGUMENTS.get(cls, []))
    for cls in PUBLIC
    if isinstance(cls, type)
    and issubclass(cls, BaseSemiSupervised | sslkit.SemiSupervisedClassifier)
]
# Settings that take another path through an estimator.
VARIANTS = [
    sslkit.TSVM(solver="switch"),
    sslkit.TSVM(kernel="linear"),
    sslkit.TSVM(kernel="poly", coef0=1.0),
    *(sslkit.TSVM(solver=name) for name in ("gradient", "annealing")),
    *(sslkit.LinearTSVM(solver=name) for name in ("annealing", "gradient", "continuation", "cccp")),
    *(
        sslkit.GraphPropagation(name)
        for name in ("poisson_mbo", "poisson", "harmonic", "spreading", "discrete")
    ),
    sslkit.GraphPropagation("spreading", n_steps=300),
    sslkit.GraphPropagation(metric="cosine"),
    sslkit.TSVM(kernel=sslkit.GraphKernel(n_landmarks=100)),
    sslkit.ClusterKernelSVC(sslkit.SpectralKernel(n_landmarks=100)),
    sslkit.ClusterKernelSVC(sslkit.RandomWalkKernel(sslkit.NeighborGraph(), n_components=16)),
    sslkit.TSVM(kernel=sslkit.BaggedKMeansKernel(n_runs=8)),
    sslkit.LandmarkTSVM(40, graph_weight=None),
    sslkit.ManifoldNeighbors("unfolding"),
    sslkit.EMGaussianMixture(2, covariance_type="full"),
]
CLASSIFIERS = [*DEFAULTS, sslkit.Calibrated(sslkit.LinearTSVM()), sslkit.ConstrainedKMeans()]
OTHERS = [
    *CLASSIFIERS[len(DEFAULTS) :],
    *(cls() for cls in PUBLIC if isinstance(cls, type) and issubclass(cls, BaseUnsupervised)),
]
# A row of weight 0 is not removed: it is an unlabeled row, from which the fit learns.
# test_weights.py checks that a weight repeats a label.
UNLIKE_COPIES = {f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")}
# test_contract.py gives every reader of X a sparse matrix, and the check of sparse arrays remains.
REPEATED = {"check_estimator_sparse_matrix"}


def run_scikit_learns_checks(model, exempt=()):
    """Return the names of those that ran. A check with variants runs in its last and hardest."""
    checks = {check.func.__name__: check for _, check in estimator_checks_generator(model)}
    passed = set()
    for name in sorted(checks.keys() - {*UNLIKE_COPIES, *REPEATED, *exempt}):
        with suppress(SkipTest):
            checks[name](clone(model))
            passed.add(name)
    return passed


def blobs(*args, **kwargs):
    """With no negative value, and with either view enough, as some models require."""
    X, y, truth = problems.blobs(*args, **kwargs)
    return np.abs(X).repeat(2, axis=1), y, truth
