"""The rules that choose a kernel's gamma from the rows."""

from sslcore._base.types import Matrix
from sslcore.kernels.moments import moments_of

GAMMA_RULES = ("scale", "spread", "auto")


def gamma_by_rule(X: Matrix, rule: str) -> float:
    """1 / (n_columns variance), for X of shape (n_rows, n_columns).

    The variance is that of all entries for "scale", the columns' mean variance for "spread", and
    1 for "auto". A variance of 0 counts as 1.
    """
    moments, n_columns = moments_of(X), X.shape[1]
    variances = {"auto": 1.0, "spread": moments.spread / n_columns}
    return 1 / (n_columns * (variances.get(rule, moments.entry_variance) or 1.0))
