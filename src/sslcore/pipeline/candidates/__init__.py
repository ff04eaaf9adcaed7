"""The methods that the default model tries. To add one, write its file and add it to this list."""

from sslcore.pipeline.candidates.class_means import GaussianMixture, Prototypes, SmoothedPrototypes
from sslcore.pipeline.candidates.graph import GraphAbsorption, GraphMbo
from sslcore.pipeline.candidates.graph_of_angles import GraphOfAngles
from sslcore.pipeline.candidates.graph_ridge import GraphRidge
from sslcore.pipeline.candidates.kernel_ridge import KernelRidge, WeightedKernelRidge
from sslcore.pipeline.candidates.logistic import WeightedLogistic, WhitenedLogistic
from sslcore.pipeline.candidates.low_density import LowDensity
from sslcore.pipeline.candidates.svm import KernelSvm, LinearSvm
from sslcore.pipeline.candidates.trees import BoostedTrees, ExtraTrees, RandomForest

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
    GraphRidge(),
    GraphOfAngles(),
    GaussianMixture(),
    Prototypes(),
    SmoothedPrototypes(),
    LowDensity(),
)
