"""An estimator, with the encoding of the columns that it learned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore._base.types import Matrix
from sslkit.tables.columns import Categories, Column, Numbers
from sslkit.tables.numbers import gaps_in, read_numbers
from sslkit.tables.table import Table

MAX_DENSE = 64  # features, unless all are numbers


@dataclass(frozen=True)
class TableModel:
    """What `sslkit label --save` stores of a table. `label` names the column that it fills in."""

    columns: list[Column]
    label: str
    estimator: Any

    def transform(self, frame: Any) -> Matrix:
        """The rows that `estimator` takes, from a DataFrame with these columns in any order."""
        return self._rows_of(Table.of(frame))

    def predict(self, frame: Any) -> NDArray[Any]:
        """The class of each of a DataFrame's rows."""
        return self.estimator.predict(self.transform(frame))

    def _rows_of(self, table: Table) -> Matrix:
        X = joined([_block(column, table) for column in self.columns], self.columns)
        names = getattr(self.estimator, "feature_names_in_", None)
        return X if names is None else pd.DataFrame(X, columns=names)


def joined(blocks: list[Matrix], columns: list[Column]) -> Matrix:
    """Numbers that are not rescaled keep all their digits."""
    if all(isinstance(column, Numbers) for column in columns):
        is_raw = all(isinstance(column, Numbers) and column.unit is None for column in columns)
        return np.hstack(blocks, dtype=np.float64 if is_raw else np.float32)
    X = sp.hstack([sp.csr_array(block, dtype=np.float32) for block in blocks], format="csr")
    return X.toarray() if X.shape[1] <= MAX_DENSE else X


def _block(column: Column, table: Table) -> Matrix:
    cells = table.cells(table.find(column.name))
    if not isinstance(column, Numbers):
        block = column(cells)
        if isinstance(column, Categories) and (n_new := block.shape[0] - block.nnz):
            table.notes.append(f"{n_new:,} rows have a value in {column.name!r} that is new.")
        return block
    if column.fill is None and (gaps := gaps_in(cells)).any():
        raise ValueError(f"{cells.place_of(gaps)}, and the model needs a number in every cell.")
    return column(read_numbers(cells, table, "The model takes numbers there."))
