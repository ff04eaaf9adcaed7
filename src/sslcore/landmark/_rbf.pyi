import numpy as np
from numpy.typing import NDArray

def to_rbf(
    products: NDArray[np.float32],
    row_halves: NDArray[np.float32],
    column_halves: NDArray[np.float32],
) -> None: ...
