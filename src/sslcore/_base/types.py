"""Type aliases."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# A 2-d ndarray or a canonical CSR array, float32 or float64. SciPy ships no types.
Matrix: TypeAlias = Any

# Told, now and then, which share of the work is done.
Progress: TypeAlias = Callable[[float], None]


def no_progress(done: float) -> None:
    """The Progress that nobody watches."""


def within(progress: Progress, start: float, end: float) -> Progress:
    """The Progress of a stage that runs from start to end of the whole."""
    return lambda done: progress(start + (end - start) * done)


def in_stages(progress: Progress, count: int) -> list[Progress]:
    return [within(progress, done / count, (done + 1) / count) for done in range(count)]
