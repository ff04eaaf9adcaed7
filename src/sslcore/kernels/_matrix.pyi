from collections.abc import Callable

from typing_extensions import disjoint_base

from sslcore._base.types import Floats, Indices
from sslcore.kernels.packing import Rows

@disjoint_base
class KernelMatrix:
    def __init__(self, n_rows: int, n_columns: int, wide: bool, threaded: bool) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_columns(self) -> int: ...
    @property
    def n_threads(self) -> int: ...
    @property
    def wide(self) -> bool: ...
    def combine_rows(self, weights: Floats) -> Floats: ...
    def symmetric_product(self, weights: Floats) -> Floats: ...

@disjoint_base
class InnerProductMatrix(KernelMatrix):
    def __init__(self, rows: Rows, columns: Rows, degree: int, offset: float) -> None: ...

@disjoint_base
class CallbackMatrix(KernelMatrix):
    def __init__(
        self, block: Callable[[Indices, Indices], Floats], n_rows: int, n_columns: int
    ) -> None: ...
