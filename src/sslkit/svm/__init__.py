"""Transductive support vector machines."""
