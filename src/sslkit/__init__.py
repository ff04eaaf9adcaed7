"""Semi-supervised learning at scale, for a few labels and a lot of rows."""

from importlib.metadata import version

from sslkit.graph import (
    AnchorGraphClassifier,
    GraphKernel,
    GraphPropagation,
    LapRLS,
    LapSVM,
    NeighborGraph,
)
from sslkit.svm import TSVM, LinearTSVM, s3vm_objective

__all__ = [
    "TSVM",
    "AnchorGraphClassifier",
    "GraphKernel",
    "GraphPropagation",
    "LapRLS",
    "LapSVM",
    "LinearTSVM",
    "NeighborGraph",
    "s3vm_objective",
]
__version__ = version("sslkit")
