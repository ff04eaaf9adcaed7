"""An estimator, with the encoding of the columns that it learned from."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore._base.types import Matrix
from sslkit.tables.columns import Categories, Column, Numbers
from sslkit.tables.numbers import gaps_in, read_numbers
from sslkit.tables.table import Table

FLAGS = {"false": "0", "true": "1"}
MAX_DENSE = 64  # features, unless all are numbers


@dataclass(frozen=True)
class FileModel:
    """What `sslkit label --save` stores: the fitted `estimator`, and how to encode rows for it."""

    estimator: Any
    columns: list[Column]  # none for sparse text
    label: str  # the column that it fills in
    first_index: int | None = None  # in sparse text, that of the estimator's column 0
    had_decimal_commas: bool = False

    def transform(self, X: Any) -> Matrix:
        """The rows that `estimator` takes, from a DataFrame with its columns in any order."""
        return self._rows_of(Table.of(X)) if self.columns else X

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row, as text."""
        return self.estimator.predict(self.transform(X))

    def _rows_of(self, table: Table) -> Matrix:
        table = replace(table, may_have_commas=self.had_decimal_commas)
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
        if isinstance(column, Categories) and block.nnz < block.shape[0]:
            is_new = np.zeros(len(cells.values), dtype=bool)
            is_new[cells.codes[np.diff(block.indptr) == 0]] = True
            warnings.warn(
                f"{cells.place_of(is_new)}, a category that the model does not know. Rows with "
                f"such: {block.shape[0] - block.nnz:,}.",
                stacklevel=1,
            )
        return block
    if column.fill is None:  # from Python, where a flag is a number
        cells = replace(cells, values=[FLAGS.get(value.lower(), value) for value in cells.values])
    if column.fill is None and (gaps := gaps_in(cells)).any():
        raise ValueError(f"{cells.place_of(gaps)}, and the model needs a number in every cell.")
    return column(read_numbers(cells, table, "The model takes numbers there."))
