"""Self-training, co-training and the two-view S3VM."""

from sslkit.meta.co_tsvm import CoTSVM
from sslkit.meta.training import CoTraining, SelfTraining

__all__ = ["CoTSVM", "CoTraining", "SelfTraining"]
