from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslcore._base.types import Floats

def to_rbf(
    products: NDArray[Any], row_half_norms: NDArray[Any], half_norms: NDArray[Any]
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
