"""Rows whose class is only known to be one of several."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sslcore._base.types import Floats, Indices, Mask


@dataclass(frozen=True)
class LabelSets:
    """`table` has a row for each distinct set, and last, for the code -1, that of all classes."""

    table: Mask
    codes: Indices

    @classmethod
    def of(cls, table: Mask, codes: Indices) -> Self | None:
        """A set of all classes says nothing, and is dropped. None if no other is left."""
        says = ~table.all(axis=1)
        renamed = np.append(np.where(says, np.cumsum(says) - 1, -1), -1)
        everything = np.ones((1, table.shape[1]), dtype=bool)
        return cls(np.vstack([table[says], everything]), renamed[codes]) if says.any() else None

    def __getitem__(self, rows: Indices | Mask) -> Self:
        return type(self)(self.table, self.codes[rows])

    @property
    def rows(self) -> Indices:
        """Those that have a set."""
        return np.flatnonzero(self.codes >= 0)

    @property
    def allowed(self) -> Mask:
        return self.table[self.codes]

    def best(self, scores: Floats) -> Indices:
        """Each row's best class among those that it may be of."""
        return np.where(self.allowed, scores, -np.inf).argmax(axis=1)
