"""Semi-supervised learning at scale, for a few labels and a lot of rows."""

from importlib.metadata import version

from sslkit.auto import SemiSupervisedClassifier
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
from sslkit.model_selection import Calibrated, LabeledKFold, compare, plot_learning_curve
from sslkit.svm import TSVM, LandmarkTSVM, LinearTSVM, s3vm_objective

__all__ = [
    "TSVM",
    "AnchorGraphClassifier",
    "BaggedKMeansKernel",
    "Calibrated",
    "ClusterKernelSVC",
    "GraphKernel",
    "GraphPropagation",
    "LabeledKFold",
    "LandmarkTSVM",
    "LapRLS",
    "LapSVM",
    "LinearTSVM",
    "LowDensitySeparation",
    "NeighborGraph",
    "RandomWalkKernel",
    "SemiSupervisedClassifier",
    "SpectralKernel",
    "compare",
    "plot_learning_curve",
    "roc50_score",
    "roc50_scorer",
    "s3vm_objective",
]
__version__ = version("sslkit")
