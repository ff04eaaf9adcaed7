"""Logistic regression whose penalty reads the pool."""
