"""Semi-supervised learning at scale, for a few labels and a lot of rows."""

from importlib.metadata import version

from sslcore.base.findings import Finding
from sslkit import persistence
from sslkit._base.findings import FindingError, FindingWarning
from sslkit._base.rows import RowSource
from sslkit.auto.classifier import SemiSupervisedClassifier
from sslkit.auto.multilabel import MultiLabelClassifier
from sslkit.auto.positives import PositiveUnlabeledClassifier
from sslkit.auto.regressor import SemiSupervisedRegressor
from sslkit.auto.suggestion import suggest
from sslkit.cluster.bagged import BaggedKMeansKernel
from sslkit.cluster.constrained import ConstrainedKMeans
from sslkit.cluster.low_density import LowDensitySeparation
from sslkit.cluster.spectral import RandomWalkKernel, SpectralKernel
from sslkit.cluster.svc import ClusterKernelSVC
from sslkit.encoding import TableEncoder
from sslkit.file_model import FileModel
from sslkit.graph.anchors import AnchorGraphClassifier
from sslkit.graph.kernel import GraphKernel
from sslkit.graph.manifold import LapRLS, LapSVM
from sslkit.graph.neighbors import NeighborGraph
from sslkit.graph.propagation import GraphPropagation
from sslkit.graph.spectral import ManifoldNeighbors, SpectralGraphTransducer
from sslkit.logistic.regression import EntropyLogisticRegression, InformationRegularization
from sslkit.meta.co_tsvm import CoTSVM
from sslkit.meta.training import CoTraining, SelfTraining
from sslkit.metrics import roc50_score, roc50_scorer
from sslkit.mixture.gaussian import EMGaussianMixture
from sslkit.mixture.naive_bayes import EMNaiveBayes
from sslkit.model_selection.calibrated import Calibrated
from sslkit.model_selection.comparison import compare
from sslkit.model_selection.curve import plot_learning_curve
from sslkit.model_selection.folds import LabeledKFold
from sslkit.persistence import load, save
from sslkit.project.project import Project
from sslkit.svm.landmark import LandmarkTSVM
from sslkit.svm.linear_tsvm import LinearTSVM
from sslkit.svm.s3vm import s3vm_objective
from sslkit.svm.tsvm import TSVM
from sslkit.tagging.tagger import SequenceTagger

__all__ = [
    "TSVM",
    "AnchorGraphClassifier",
    "BaggedKMeansKernel",
    "Calibrated",
    "ClusterKernelSVC",
    "CoTSVM",
    "CoTraining",
    "ConstrainedKMeans",
    "EMGaussianMixture",
    "EMNaiveBayes",
    "EntropyLogisticRegression",
    "FileModel",
    "Finding",
    "FindingError",
    "FindingWarning",
    "GraphKernel",
    "GraphPropagation",
    "InformationRegularization",
    "LabeledKFold",
    "LandmarkTSVM",
    "LapRLS",
    "LapSVM",
    "LinearTSVM",
    "LowDensitySeparation",
    "ManifoldNeighbors",
    "MultiLabelClassifier",
    "NeighborGraph",
    "PositiveUnlabeledClassifier",
    "Project",
    "RandomWalkKernel",
    "RowSource",
    "SelfTraining",
    "SemiSupervisedClassifier",
    "SemiSupervisedRegressor",
    "SequenceTagger",
    "SpectralGraphTransducer",
    "SpectralKernel",
    "TableEncoder",
    "compare",
    "load",
    "plot_learning_curve",
    "roc50_score",
    "roc50_scorer",
    "s3vm_objective",
    "save",
    "suggest",
]
__version__ = version("sslkit")

persistence.pickles.pickle_as_records()  # last, when every stored class has been imported
