import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from sslcore.kernels._matrix import KernelMatrix
from sslcore.neighbors.exact import Side
from sslcore.neighbors.lists import Keys
from sslcore.neighbors.points import Points

def fingerprints(points: Points, rounded: bool) -> NDArray[np.uint64]: ...

@disjoint_base
class Scan:
    def __init__(self, products: KernelMatrix, asking: Side, asked: Side, gain: float) -> None: ...
    def fill(self, keys: Keys, first: int, end: int) -> None: ...
