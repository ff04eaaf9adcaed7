import numpy as np
from numpy.typing import NDArray

from sslcore.neighbors.lists import Keys
from sslcore.neighbors.sketch import Sketch

def grow(sketch: Sketch, seed: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]: ...
def join_leaves(sketch: Sketch, order: NDArray[np.int32], n_leaves: int, keys: Keys) -> None: ...
def visit_leaves(
    sketch: Sketch,
    planes: NDArray[np.float32],
    order: NDArray[np.int32],
    queries: Sketch,
    keys: Keys,
) -> None: ...
