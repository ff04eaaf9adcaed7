from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslcore.base.types import Floats

LANES: int

def to_rbf(
    products: NDArray[Any], row_half_norms: NDArray[Any], half_norms: NDArray[Any]
) -> None: ...
def sparse_rbf(
    values: NDArray[np.float32],
    columns: NDArray[np.int32],
    starts: NDArray[np.int64],
    panels: NDArray[np.float32],
    offsets: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None: ...
def soft_hinge_sums(
    log_q: Floats,
    costs: Floats,
    temperature: float,
    coef: NDArray[np.float32],
    bias: Floats,
    features: NDArray[np.float32],
    marks: NDArray[np.int32],
) -> tuple[float, Floats, Floats]: ...
