"""The smooth losses, each convolved with a Gaussian: its mean when f is given some variance."""

import numpy as np
from scipy.special import ndtr

from sslcore._base.types import Floats

SHARPNESS = 3.0  # s, in the pool's loss exp(-s f²)


def square_hinge(margins: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The mean of H(margin + σ ε)², and its derivative in the margin.

    With m = 1 - margin and P, p the normal distribution and density at m / σ, the mean of H is
    m P + σ p, and that of H² is m times this, plus σ² P.
    """
    m, sigma = 1 - margins, np.sqrt(variance)
    t = np.clip(m / np.maximum(sigma, 1e-100), -40, 40)
    inside = ndtr(t)
    mean_hinge = m * inside + sigma * np.exp(-t * t / 2) / np.sqrt(2 * np.pi)
    return m * mean_hinge + variance * inside, -2 * mean_hinge


def bump_shape(variance: Floats) -> tuple[Floats, Floats]:
    """The mean of exp(-s (f + σ ε)²) is a lower, wider bump: height · exp(-rate f²)."""
    widening = 1 + 2 * SHARPNESS * variance
    return widening**-0.5, SHARPNESS / widening
