"""Transductive support vector machines."""

from sslkit.svm.landmark import LandmarkTSVM
from sslkit.svm.linear_tsvm import LinearTSVM
from sslkit.svm.s3vm import s3vm_objective
from sslkit.svm.tsvm import TSVM

__all__ = ["TSVM", "LandmarkTSVM", "LinearTSVM", "s3vm_objective"]
