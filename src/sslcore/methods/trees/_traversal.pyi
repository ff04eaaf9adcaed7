from typing import final

import numpy as np
from numpy.typing import NDArray

from sslcore.base.types import Floats, Indices, Matrix
from sslcore.methods.trees.ensemble import TreeEnsemble

@final
class Traversal:
    def __init__(self, trees: TreeEnsemble, places: NDArray[np.int32]) -> None: ...
    @property
    def total_depth(self) -> int: ...
    def add_leaves(self, X: Matrix, columns: Indices, sums: Floats) -> None: ...
