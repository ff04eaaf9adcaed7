"""The methods that the default model tries. To add one, write its file and add it to this list."""

from sslcore.candidates.class_means import GaussianMixture, Prototypes, SmoothedPrototypes
from sslcore.candidates.graph import GraphAbsorption, GraphMbo
from sslcore.candidates.graph_kernel import GraphKernel
from sslcore.candidates.kernel_ridge import KernelRidge, WeightedKernelRidge
from sslcore.candidates.logistic import WeightedLogistic, WhitenedLogistic
from sslcore.candidates.low_density import LowDensity
from sslcore.candidates.svm import KernelSvm, LinearSvm
from sslcore.candidates.trees import BoostedTrees, ExtraTrees, RandomForest

CANDIDATES = (
    ExtraTrees(),
    RandomForest(),
    BoostedTrees(),
    WeightedLogistic(),
    WhitenedLogistic(),
    KernelRidge(),
    WeightedKernelRidge(),
    KernelSvm(),
    LinearSvm(),
    GraphAbsorption(),
    GraphMbo(),
    GraphKernel(),
    GaussianMixture(),
    Prototypes(),
    SmoothedPrototypes(),
    LowDensity(),
)
