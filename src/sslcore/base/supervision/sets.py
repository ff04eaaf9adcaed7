"""Rows whose class is only known to be one of several."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sslcore.base.types import Floats, Indices, Mask


@dataclass(frozen=True)
class LabelSets:
    """The set of possible classes of each row.

    `table`, of shape (n_sets + 1, n_classes), has a row for each distinct set, and last the set of
    all classes. `codes`, of shape (n_rows,), index it, and are -1 for a row with no set.
    """

    table: Mask
    codes: Indices

    @classmethod
    def of(cls, table: Mask, codes: Indices) -> Self | None:
        """Build from a `table` of shape (n_sets, n_classes), or return None if no set is of use.

        A set of all classes says nothing, and is dropped.
        """
        if not (is_informative := ~table.all(axis=1)).any():
            return None
        new_codes = np.append(np.where(is_informative, np.cumsum(is_informative) - 1, -1), -1)
        everything = np.ones((1, table.shape[1]), dtype=bool)
        return cls(np.vstack([table[is_informative], everything]), new_codes[codes])

    def __getitem__(self, rows: Indices | Mask) -> Self:
        return type(self)(self.table, self.codes[rows])

    @property
    def rows(self) -> Indices:
        """The positions of the rows that have a set, of shape (n_rows_with_sets,)."""
        return np.flatnonzero(self.codes >= 0)

    @property
    def allowed(self) -> Mask:
        """Which classes each row may be of, of shape (n_rows, n_classes)."""
        return self.table[self.codes]

    def best(self, scores: Floats) -> Indices:
        """Each row's best allowed class (n_rows,), by `scores` of shape (n_rows, n_classes)."""
        return np.where(self.allowed, scores, -np.inf).argmax(axis=1)
