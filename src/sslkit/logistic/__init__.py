"""Logistic regression with a penalty on the unlabeled rows."""
