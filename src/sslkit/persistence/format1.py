"""The migration from format 1 to format 2."""

from collections.abc import Callable
from typing import Any

from sslcore.kernels.functions import Rbf

State = dict[str, Any]
Record = tuple[str | None, State]

RENAMED_RECORDS = {
    "Atlas": "ApproximateIndex",
    "Bag": "BaggedKMeans",
    "Index": "NeighborIndex",
    "PathMap": "PathEmbedding",
    "Projection": "PrincipalAxes",
    "RowSketch": "PCA",
    "Tagged": "ClusteredRows",
    "Tree": "ProjectionTree",
    "Units": "Standardizer",
    "WordChances": "Multinomial",
}
RENAMED_FIELDS = {
    "Atlas": {"sketch": "projected"},
    "BaggedKMeansKernel": {"_sketch": "_pca"},
    "ByRarity": {"rarities": "idf"},
    "EMGaussianMixture": {"_sketch": "_pca"},
    "Index": {"atlas": "approximate"},
    "LandmarkTSVM": {"_sketch": "_pca", "_outputs": "_expansion"},
    "PathMap": {"tolls": "link_factors"},
    "RowSketch": {"projection": "axes"},
    "SemiSupervisedClassifier": {"_sketch": "_pca"},
    "Text": {"rarities": "idf"},
}


def upgrade(name: str, state: State) -> Record:
    """The record of format 2 that stands for one of format 1."""
    renamed = RENAMED_FIELDS.get(name, {})
    state = {renamed.get(field, field): value for field, value in state.items()}
    if name in REBUILT:
        return REBUILT[name](state)
    return RENAMED_RECORDS.get(name, name), state


def _kernel_expansion(kernel: Any, basis: Any, coef: Any, intercept: Any) -> Record:
    state = {"kernel": kernel, "basis": basis, "coef": coef, "intercept": intercept}
    return "KernelExpansion", state


def _dissolved(state: State) -> Record:
    return None, state


REBUILT: dict[str, Callable[[State], Record]] = {
    "Deformation": lambda s: _kernel_expansion(s["kernel"], s["basis"], s["coef"], -s["mean"]),
    "KernelSketch": lambda s: _kernel_expansion(
        s["kernel"], s["landmarks"], s["axes"], -s["centre"]
    ),
    "Landmarks": _dissolved,
    "Expansion": lambda s: _kernel_expansion(
        Rbf(s["landmarks"]["gamma"]), s["landmarks"]["points"], s["coef"], s["intercept"]
    ),
}
