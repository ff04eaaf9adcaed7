"""The methods that the default model tries. To add one, write its file and add it to this list."""

from sslcore.candidates.clusters import ClusterKernel
from sslcore.candidates.graph import GraphMbo
from sslcore.candidates.graph_margin import GraphMargin
from sslcore.candidates.low_density import LowDensity
from sslcore.candidates.svm import KernelSvm, LinearSvm

CANDIDATES = (
    KernelSvm(),
    LinearSvm(),
    GraphMbo(),
    GraphMargin(),
    ClusterKernel(),
    LowDensity(),
)
