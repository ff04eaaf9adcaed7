from typing_extensions import disjoint_base

from sslcore.algebra.kernels._matrix import InnerProductMatrix
from sslcore.algebra.kernels.packing import PackedRows

def sparse_matrix(
    rows: PackedRows, columns: PackedRows, degree: int, offset: float
) -> InnerProductMatrix: ...

@disjoint_base
class SparseMatrix(InnerProductMatrix): ...

@disjoint_base
class BandedMatrix(InnerProductMatrix): ...
