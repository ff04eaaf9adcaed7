"""Generative models, fitted by expectation maximisation."""

from sslkit.mixture.gaussian import EMGaussianMixture
from sslkit.mixture.naive_bayes import EMNaiveBayes

__all__ = ["EMGaussianMixture", "EMNaiveBayes"]
