"""The predictors and the papers' estimators, from format 1 to format 2."""

from typing import Any

import numpy as np

from sslcore.algebra.kernels.functions import Rbf
from sslcore.base.schema import POSITIVE, Sizes, floats, indices, require
from sslcore.base.types import Floats, Matrix
from sslkit.persistence.legacy.migrations import Record, State, build, dissolve, rename, upgrades
from sslkit.svm.landmark import LandmarkTSVM
from sslkit.svm.linear_tsvm import LinearTSVM
from sslkit.svm.tsvm import TSVM

rename(1, "Atlas", "ApproximateIndex", sketch="projected")
rename(1, "Bag", "BaggedKMeans")
rename(1, "BaggedKMeansKernel", _sketch="_pca")
rename(1, "EMGaussianMixture", _sketch="_pca")
rename(1, "EMNaiveBayes", _words="_multinomial")
rename(1, "Gaussians", log_heights="log_peaks")
rename(1, "Index", "NeighborIndex", atlas="approximate")
rename(1, "LandmarkTSVM", _sketch="_pca", _outputs="_expansion")
rename(1, "LowDensitySeparation", _map="_embedding")
rename(1, "PathMap", "PathEmbedding", tolls="link_factors")
rename(1, "Projection", "PrincipalAxes")
rename(1, "RowSketch", "PCA", projection="axes")
rename(1, "Tagged", "ClusteredRows")
rename(1, "Tree", "ProjectionTree")
rename(1, "Units", "Standardizer")
rename(
    1, "WordChances", "Multinomial", log_chances="feature_log_prob", log_shares="class_log_prior"
)
dissolve(1, "Landmarks", "Status")


def _expansion(kernel: Any, basis: Matrix, coef: Floats, intercept: Floats) -> tuple[str, State]:
    return "KernelExpansion", {
        "kernel": kernel,
        "basis": basis,
        "coef": coef,
        "intercept": intercept,
    }


@upgrades(1, "Deformation")
def _deformation(state: State) -> Record:
    return _expansion(state["kernel"], state["basis"], state["coef"], -state["mean"])


@upgrades(1, "KernelSketch")
def _kernel_pca(state: State) -> Record:
    return _expansion(state["kernel"], state["landmarks"], state["axes"], -state["centre"])


@upgrades(1, "Expansion")
def _landmark_expansion(state: State) -> Record:
    landmarks = state["landmarks"]
    return _expansion(
        Rbf(landmarks["gamma"]), landmarks["points"], state["coef"], state["intercept"]
    )


@upgrades(1, "Scores")
def _predictor(state: State) -> Record:
    """Take the plain form of an estimator that the default classifier kept inside itself."""
    estimator = state["estimator"]
    if isinstance(estimator, LinearTSVM):
        return "Linear", {"coef": estimator.coef_, "intercept": estimator.intercept_}
    if isinstance(estimator, LandmarkTSVM):
        return "Composed", {"transform": estimator._pca, "predictor": estimator._expansion}
    if isinstance(estimator, TSVM):
        kernel = Rbf(estimator.gamma_)
        return _expansion(kernel, estimator._basis, estimator.dual_coef_, estimator.intercept_)
    return _cluster_kernel_predictor(estimator)


def _cluster_kernel_predictor(estimator: Any) -> Record:
    svm, gains, bagged = estimator._svm, estimator._gains, estimator._svm.kernel_
    floats("m s")(svm.dual_coef_, sizes := Sizes())
    for vector in (gains, estimator._shifts, svm.intercept_):
        floats("m")(vector, sizes)
    require([*map(len, bagged._bag.runs)] == [*bagged.n_clusters_], "a run lacks a centre")
    coef, intercept = gains[:, None] * svm.dual_coef_, gains * svm.intercept_ + estimator._shifts
    kernel = build(2, "BaggedKernel", {"base": bagged._base})
    return "Composed", {
        "transform": build(2, "ClusterAssigner", {"pca": bagged._pca, "runs": bagged._bag}),
        "predictor": build(2, *_expansion(kernel, svm._basis, coef, intercept)),
    }


@upgrades(1, "Votes")
def _neighbor_vote(state: State) -> Record:
    graph = state["graph"]
    return "NeighborVote", {
        "index": graph._index,
        "radii": graph._radii,
        "n_neighbors": graph._k,
        "votes": state["votes"],
    }


@upgrades(1, "Pairs")
def _one_vs_one(state: State) -> Record:
    """Format 1 kept each support vector's class, and its weight against each other class."""
    weights, classes, unit = state["weights"], state["classes"], state["unit"]
    sizes = Sizes()
    POSITIVE(unit, sizes)
    floats("d")(state["centre"], sizes)
    floats("s+ d")(state["support_vectors"], sizes)
    floats("k k")(state["biases"], sizes)
    floats("s k")(weights, sizes)
    indices("s", "k")(classes, sizes)

    a, b = np.triu_indices(sizes["k"], 1)
    coef = (classes == a[:, None]) * weights.T[b] - (classes == b[:, None]) * weights.T[a]
    basis = state["centre"] + unit * state["support_vectors"]
    machines = build(2, *_expansion(Rbf(unit**-2), basis, coef, state["biases"][a, b]))
    return "OneVsOne", {"machines": machines, "n_classes": sizes["k"]}
