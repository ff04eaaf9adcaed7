"""The stage that weighs the candidates, by exp(-RATE · held-out loss).

Candidates that the labels cannot tell apart are averaged.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from sslcore._base.types import Floats

RATE = 0.6


@dataclass(frozen=True)
class Blend:
    """`weights` has the shape (n_candidates,), and `held_out` (n_held_out, k).

    Each row of `held_out` is blended under the weights that the other rows give. Weights that had
    seen the row would favour whichever candidate was lucky on it.
    """

    weights: Floats
    held_out: Floats

    @classmethod
    def of(cls, held_out: Floats, losses: Floats) -> Self:
        """Blend outputs of shape (n_candidates, n_held_out, k), whose losses lack the last axis."""
        totals = losses.sum(axis=1)
        leave_one_out = softmax(-RATE * (totals[:, None] - losses), axis=0)
        return cls(softmax(-RATE * totals), np.einsum("ji,jic->ic", leave_one_out, held_out))
