import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from sslcore.algebra.kernels._matrix import KernelMatrix
from sslcore.geometry.neighbors.exact import ScanOperand
from sslcore.geometry.neighbors.lists import Keys
from sslcore.geometry.neighbors.points import Points

def fingerprints(points: Points, rounded: bool) -> NDArray[np.uint64]: ...

@disjoint_base
class ExactSearch:
    @property
    def is_symmetric(self) -> bool: ...
    @property
    def n_diagonals(self) -> int: ...
    def __init__(
        self, products: KernelMatrix, asking: ScanOperand, asked: ScanOperand, gain: float
    ) -> None: ...
    def fill(self, keys: Keys, first: int, end: int) -> None: ...
    def fill_diagonal(self, keys: Keys, offset: int) -> None: ...
