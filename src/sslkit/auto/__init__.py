"""The default classifier, which tries several assumptions and blends them by the evidence."""

from sslkit.auto.classifier import SemiSupervisedClassifier

__all__ = ["SemiSupervisedClassifier"]
