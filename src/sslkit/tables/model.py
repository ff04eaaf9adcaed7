"""An estimator, together with the encoder of the file's columns that it learned from."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslcore._base.types import Floats, Matrix
from sslkit.encoding import TableEncoder
from sslkit.encoding.blocks import CategoryBlock
from sslkit.encoding.column import FLAGS
from sslkit.encoding.reading import read
from sslkit.tables.numbers import gaps_in
from sslkit.tables.table import Table
from sslkit.tables.typed import typed_column

CURE = "The model takes numbers there."


@dataclass(frozen=True)
class FileModel:
    """This is what `sslkit label --save` stores: the fitted `estimator`, and how to feed it."""

    estimator: Any
    columns: list[str]  # The columns that it reads. A model of sparse text has none.
    label: str  # The column that it fills in.
    first_index: int | None = None  # The index that the estimator's column 0 has in sparse text.
    had_decimal_commas: bool = False
    encoder: TableEncoder | None = None  # Without one, the estimator takes the columns as numbers.
    day_first: list[str] = field(default_factory=list)  # Their dates start with the day.

    def transform(self, X: Any) -> Matrix:
        """Return the rows that `estimator` takes, from a DataFrame with columns in any order."""
        return self._rows_of(Table.of(X)) if self.columns else X

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row, as text."""
        return self.estimator.predict(self.transform(X))

    def _rows_of(self, table: Table) -> Matrix:
        table = replace(table, may_have_commas=self.had_decimal_commas)
        places = {name: table.find(name) for name in self.columns}
        if self.encoder is None:
            X = np.column_stack([_numbers_without_gaps(table, place) for place in places.values()])
        else:
            kinds = self.encoder.kinds_
            frame = pd.DataFrame(
                {
                    name: typed_column(table, place, kinds[name], CURE, self.day_first)
                    for name, place in places.items()
                }
            )
            _warn_of_new_categories(self.encoder, frame, table)
            X = self.encoder._transform(frame)
        names = getattr(self.estimator, "feature_names_in_", None)
        return X if names is None else pd.DataFrame(X, columns=names)


def _numbers_without_gaps(table: Table, place: int) -> Floats:
    """Return a column (n,) that may have no gap, and in which a flag is a number as in Python."""
    column = table.frame.iloc[:, place]
    if column.dtype.kind not in "iuf":
        cells = table.cells(place)
        if cells.where(lambda value: value.lower() in FLAGS).all():
            return np.array([FLAGS[value.lower()] for value in cells.values])[cells.codes]
    if np.isnan(numbers := typed_column(table, place, "number", CURE)).any():
        cells = table.cells(place)
        where = cells.place_of(gaps_in(cells))
        raise ValueError(f"{where}, and the model needs a number in every cell.")
    return numbers


def _warn_of_new_categories(encoder: TableEncoder, frame: Any, table: Table) -> None:
    columns = encoder._aligned(read(frame))
    for block in encoder._blocks:
        if isinstance(block, CategoryBlock) and len(rows := np.flatnonzero(block(columns) < 0)):
            cells = table.cells(table.find(str(columns.name(block.position))))
            is_new = np.isin(np.arange(len(cells.values)), cells.codes[rows])
            warnings.warn(
                f"{cells.place_of(is_new)}, a category that the model does not know. Rows with "
                f"such: {len(rows):,}.",
                stacklevel=1,
            )
