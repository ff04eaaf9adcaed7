"""Logistic regression with a penalty on the unlabeled rows."""

from sslkit.logistic.regression import EntropyLogisticRegression, InformationRegularization

__all__ = ["EntropyLogisticRegression", "InformationRegularization"]
