from typing import final

import numpy as np
from numpy.typing import NDArray

from sslcore.base.types import Progress
from sslcore.methods.trees._nodes import NodeTable
from sslcore.methods.trees.forest import ForestProblem

def grow_trees(
    problem: ForestProblem, seeds: NDArray[np.uint64], progress: Progress
) -> list[NodeTable]: ...

@final
class Grower:
    def __init__(
        self, problem: ForestProblem, seeds: NDArray[np.uint64], first_tree: int, stop_tree: int
    ) -> None: ...
