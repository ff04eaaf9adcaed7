"""Methods that change the rows' representation, and then learn in it."""

from sslkit.cluster.bagged import BaggedKMeansKernel
from sslkit.cluster.constrained import ConstrainedKMeans
from sslkit.cluster.low_density import LowDensitySeparation
from sslkit.cluster.spectral import RandomWalkKernel, SpectralKernel
from sslkit.cluster.svc import ClusterKernelSVC

__all__ = [
    "BaggedKMeansKernel",
    "ClusterKernelSVC",
    "ConstrainedKMeans",
    "LowDensitySeparation",
    "RandomWalkKernel",
    "SpectralKernel",
]
