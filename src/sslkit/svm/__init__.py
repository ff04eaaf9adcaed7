"""Margin methods."""

from sslkit.svm.tsvm import TSVM

__all__ = ["TSVM"]
