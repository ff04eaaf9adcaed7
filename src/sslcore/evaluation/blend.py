"""Weights for candidates, exp(-RATE · Brier loss), from their logits on held-out labels.

The loss is proper, so it sees more in a label than right or wrong; and it is bounded, so that one
wrong label cannot sink a good candidate. Candidates that the labels cannot tell apart are averaged.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from sslcore._base.types import Floats, Indices

RATE = 0.6


@dataclass(frozen=True)
class Blend:
    """`logits` are by candidate, held-out row and class."""

    logits: Floats
    answers: Indices
    importance: Floats

    @cached_property
    def losses(self) -> Floats:
        truth = np.eye(self.logits.shape[2])[self.answers]
        return self.importance * np.square(softmax(self.logits, axis=2) - truth).sum(axis=2)

    @property
    def weights(self) -> Floats:
        return softmax(-RATE * self.losses.sum(axis=1))

    @cached_property
    def held_out(self) -> Floats:
        """Each row's blended logits, under the weights that the other rows give.

        Weights that had seen the row would favour whichever candidate was lucky on it.
        """
        others = self.losses.sum(axis=1, keepdims=True) - self.losses
        return np.einsum("ji,jic->ic", softmax(-RATE * others, axis=0), self.logits)
