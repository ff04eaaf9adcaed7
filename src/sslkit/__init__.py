"""Semi-supervised learning at scale, for a few labels and a lot of rows."""

from importlib.metadata import version

from sslkit.cluster import (
    BaggedKMeansKernel,
    ClusterKernelSVC,
    LowDensitySeparation,
    RandomWalkKernel,
    SpectralKernel,
)
from sslkit.graph import (
    AnchorGraphClassifier,
    GraphKernel,
    GraphPropagation,
    LapRLS,
    LapSVM,
    NeighborGraph,
)
from sslkit.metrics import roc50_score, roc50_scorer
from sslkit.svm import TSVM, LandmarkTSVM, LinearTSVM, s3vm_objective

__all__ = [
    "TSVM",
    "AnchorGraphClassifier",
    "BaggedKMeansKernel",
    "ClusterKernelSVC",
    "GraphKernel",
    "GraphPropagation",
    "LandmarkTSVM",
    "LapRLS",
    "LapSVM",
    "LinearTSVM",
    "LowDensitySeparation",
    "NeighborGraph",
    "RandomWalkKernel",
    "SpectralKernel",
    "roc50_score",
    "roc50_scorer",
    "s3vm_objective",
]
__version__ = version("sslkit")
