from sslcore._base.types import Indices
from sslcore.svm._smo import Smo

def switch_until_stable(
    smo: Smo, pool: Indices, tol: float, max_refits: int
) -> tuple[int, bool, bool]: ...
