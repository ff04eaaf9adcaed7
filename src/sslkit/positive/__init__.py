"""Learning from known positives and unlabeled rows, with no known negative."""

from sslkit.positive.classifier import PositiveUnlabeledClassifier

__all__ = ["PositiveUnlabeledClassifier"]
