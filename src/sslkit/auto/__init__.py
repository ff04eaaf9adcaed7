"""The default classifier, which tries several assumptions and blends them by the evidence."""

from sslkit.auto.classifier import SemiSupervisedClassifier
from sslkit.auto.suggestion import suggest

__all__ = ["SemiSupervisedClassifier", "suggest"]
