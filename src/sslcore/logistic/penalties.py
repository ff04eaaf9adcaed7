"""What the pool costs p = softmax(W z + b). Each penalty is low where few rows are unsure.

From W, p and log p, with a column for each pool row, each gives the sum over the pool, its slopes
in the logits, and the rest of its gradient in W.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sslcore._base.types import Floats

Penalty: TypeAlias = Callable[[Floats, Floats, Floats], tuple[float, Floats, Floats | float]]


def entropy(W: Floats, p: Floats, log_p: Floats) -> tuple[float, Floats, float]:
    """-Σ p log p (Grandvalet and Bengio 2004)."""
    return -float(np.vdot(p, log_p)), through_softmax(p, -log_p), 0.0


def information(W: Floats, p: Floats, log_p: Floats) -> tuple[float, Floats, Floats]:
    """The trace of the Fisher information that z has of the class (Corduneanu and Jaakkola 2003).

    It is the mutual information of z and the class within a small region, over the region's
    variance: Σ_c p_c ‖∇ log p_c‖² = p·diag(G) - pᵀGp, with G = WWᵀ.
    """
    G, spread = W @ W.T, np.diag(p.sum(axis=1)) - p @ p.T
    slopes = through_softmax(p, G.diagonal()[:, None] - 2 * G @ p)
    return float(np.vdot(G, spread)), slopes, 2 * spread @ W


def imbalance(prior: Floats, p: Floats) -> tuple[float, Floats]:
    """KL(prior ‖ the pool's mean p). Either penalty alone is least with one class for all rows."""
    ratios = prior / np.maximum(p.mean(axis=1), 1e-100)
    value = prior @ np.log(np.where(prior > 0, ratios, 1))
    return float(value), through_softmax(p, -ratios[:, None] / p.shape[1])


def through_softmax(p: Floats, in_p: Floats) -> Floats:
    """From a derivative in p to that in the logits."""
    slopes = p * in_p
    slopes -= p * slopes.sum(axis=0)
    return slopes
