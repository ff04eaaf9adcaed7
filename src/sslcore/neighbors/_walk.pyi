import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from sslcore.neighbors.lists import Keys
from sslcore.neighbors.points import Points
from sslcore.neighbors.sketch import Sketch

def link(keys: Keys, width: int) -> NDArray[np.int32]: ...
def reciprocate(keys: Keys) -> None: ...

@disjoint_base
class Walk:
    def __init__(
        self, points: Points, sketch: Sketch, links: NDArray[np.int32], gain: float
    ) -> None: ...
    def fill(
        self, keys: Keys, queries: Points, query_sketch: Sketch, seeds: NDArray[np.int32]
    ) -> None: ...
