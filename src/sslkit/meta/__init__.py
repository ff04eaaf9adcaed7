"""Learners that teach themselves, or each other."""

from sslkit.meta.co_tsvm import CoTSVM
from sslkit.meta.training import CoTraining, SelfTraining

__all__ = ["CoTSVM", "CoTraining", "SelfTraining"]
