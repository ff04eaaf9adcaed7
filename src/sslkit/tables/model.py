"""An estimator, together with the encoder of the file's columns that it learned from."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslcore._base.types import Floats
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
    encoder: TableEncoder | None = None  # Without one, the estimator takes the columns themselves.
    day_first: list[str] = field(default_factory=list)  # Their dates start with the day.

    def transform(self, X: Any) -> Any:
        """Return the rows that `estimator` takes, from a DataFrame with columns in any order."""
        return self._rows_of(Table.of(X)) if self.columns else X

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row, as text."""
        return self.estimator.predict(self.transform(X))

    @property
    def _reader(self) -> TableEncoder | None:
        """This is the encoder that reads the columns, which may be the estimator's own."""
        return self.encoder or own_encoder(self.estimator)

    def _rows_of(self, table: Table) -> Any:
        table = replace(table, may_have_commas=self.had_decimal_commas)
        places = {name: table.find(name) for name in self.columns}
        if (reader := self._reader) is None:
            X: Any = np.column_stack([_numbers_without_gaps(table, at) for at in places.values()])
        else:
            frame = pd.DataFrame(
                {
                    name: _numbers(table, place)
                    if reader.kinds_[name] == "number"
                    else typed_column(table, place, reader.kinds_[name], CURE, self.day_first)
                    for name, place in places.items()
                }
            )
            _warn_of_new_categories(reader, frame, table)
            if self.encoder is None:
                return frame
            X = reader._transform(frame)
        names = getattr(self.estimator, "feature_names_in_", None)
        return X if names is None else pd.DataFrame(X, columns=names)


def own_encoder(estimator: Any) -> TableEncoder | None:
    """Return the encoder with which an estimator, or the one that it wraps, reads named columns."""
    if hasattr(estimator, "estimator_"):
        return own_encoder(estimator.estimator_)
    encoder = getattr(estimator, "encoder_", None)
    return encoder if encoder and encoder.kinds_ and hasattr(encoder, "feature_names_in_") else None


def columns_read(encoder: TableEncoder) -> list[str]:
    """Return the names of the columns that a fitted encoder did not leave out."""
    return encoder.feature_names_in_[encoder._needed].tolist()


def _numbers(table: Table, place: int) -> Floats:
    """Return a column (n,) in which a flag is a number, as it is in Python."""
    if table.frame.iloc[:, place].dtype.kind not in "iufm":
        cells = table.cells(place)
        if all(not value or value.lower() in FLAGS for value in cells.values):
            flags = [FLAGS.get(value.lower(), np.nan) for value in cells.values]
            return np.array(flags, np.float64)[cells.codes]
    return typed_column(table, place, "number", CURE)


def _numbers_without_gaps(table: Table, place: int) -> Floats:
    if np.isnan(numbers := _numbers(table, place)).any():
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
