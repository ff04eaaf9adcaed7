"""Semi-supervised learning at scale, for a few labels and a lot of rows."""

from importlib.metadata import version

from sslkit.svm import TSVM

__all__ = ["TSVM"]
__version__ = version("sslkit")
