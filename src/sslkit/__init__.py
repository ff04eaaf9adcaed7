"""Semi-supervised learning at scale, for a few labels and a lot of rows."""

from importlib.metadata import version

from sslkit.svm import TSVM, LinearTSVM, s3vm_objective

__all__ = ["TSVM", "LinearTSVM", "s3vm_objective"]
__version__ = version("sslkit")
