"""Generative models, fitted by expectation maximisation."""
