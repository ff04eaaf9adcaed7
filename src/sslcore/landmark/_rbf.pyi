from typing import Any

from numpy.typing import NDArray

def to_rbf(products: NDArray[Any], row_halves: NDArray[Any], halves: NDArray[Any]) -> None: ...
