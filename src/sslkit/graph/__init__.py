"""Graph methods."""

from sslkit.graph.anchors import AnchorGraphClassifier
from sslkit.graph.kernel import GraphKernel
from sslkit.graph.manifold import LapRLS, LapSVM
from sslkit.graph.neighbors import NeighborGraph
from sslkit.graph.propagation import GraphPropagation
from sslkit.graph.spectral import ManifoldNeighbors, SpectralGraphTransducer

__all__ = [
    "AnchorGraphClassifier",
    "GraphKernel",
    "GraphPropagation",
    "LapRLS",
    "LapSVM",
    "ManifoldNeighbors",
    "NeighborGraph",
    "SpectralGraphTransducer",
]
