"""A column as an Arrow array, and its cells as text or as the values that a file stores."""

import datetime as dt
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,199})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")
# Each type of a workbook's or of JSON's has the spelling of its cells as text, and their reader.
STORED: dict[str, tuple[re.Pattern[str], Callable[[str], Any]]] = {
    "integer": (re.compile(r"-?(?:0|[1-9][0-9]{0,17})"), int),
    "number": (JSON_NUMBER, json.loads),
    "flag": (re.compile("(?i)true|false"), lambda text: text.lower() == "true"),
    "date": (re.compile(r"\d{4}-\d\d-\d\d(?: [\d:.]+)?"), dt.datetime.fromisoformat),
    "time": (re.compile(r"\d\d:\d\d:[\d.]+"), dt.time.fromisoformat),
    "list": (re.compile(r"(?s)\[.*]"), json.loads),
}


@dataclass(frozen=True)
class Heading:
    """A column's name, and what a workbook or JSON knew of its cells before they were text.

    Most of them were `stored` as "text" or as a key of STORED, and all were if it `is_uniform`. A
    column with no filled cell is stored as "any".
    `is_result` marks a column that the command adds. `key` finds the column in its file: it is the
    position in a sheet, or in JSON and Parquet the outermost of the nested names. A new workbook
    offers the `choices` in a drop-down.
    """

    name: str
    stored: str = "text"
    is_uniform: bool = True
    number_format: str | None = None
    is_result: bool = False
    key: Any = None
    choices: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, types: Counter[str], key: Any, number_format: str | None = None) -> Self:
        """Sum up a column from the counts of its filled cells' types."""
        if types["number"]:
            types["number"] += types.pop("integer", 0)
        stored = max(types, key=types.__getitem__, default="any")
        return cls(name, stored, len(types) < 2, number_format, key=key)

    @property
    def outer_name(self) -> str:
        """The name of the object that the column is nested in, or else its own."""
        return self.key if isinstance(self.key, str) else self.name

    @property
    def stores_numbers(self) -> bool:
        return self.stored in ("integer", "number")


def texts_of(array: Any) -> Any:
    """Return the cells as a text file would hold them, in which a gap is empty."""
    if pa.types.is_dictionary(array.type):
        return texts_of(array.dictionary).take(array.indices).fill_null("")
    if array.type in (TEXT, pa.string()) or pa.types.is_integer(array.type):
        return array.cast(TEXT).fill_null("")
    if pa.types.is_floating(array.type):  # NumPy gives a float32 its own shortest spelling.
        numbers = array.to_numpy(zero_copy_only=False)
        return pa.array(np.where(np.isnan(numbers), "", numbers.astype(str)).tolist(), TEXT)
    return pa.array([_text_of(value) for value in _python_values(array)], TEXT)


def joined(parts: list[Any], separator: str) -> Any:
    """Return each row's parts as one text. A part is an array of text, or one string for all."""
    texts = (pa.scalar(part, TEXT) if isinstance(part, str) else part for part in parts)
    return pc.binary_join_element_wise(*texts, pa.scalar(separator, TEXT))


def stored_type_of(array: Any) -> str | None:
    """Return how an array of booleans, numbers or nulls is stored, and otherwise None."""
    data_type = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if pa.types.is_null(data_type):
        return "any"
    if pa.types.is_boolean(data_type):
        return "flag"
    if pa.types.is_floating(data_type) or pa.types.is_decimal(data_type):
        return "number"
    return "integer" if pa.types.is_integer(data_type) else None


def type_of_classes(label_type: str, names: list[str]) -> str:
    """Return the type to store classes in: the label's, if they all have it, and otherwise text.

    For a label that is stored as "any", it is the type that their spelling shows.
    """
    for stored in ("flag", "integer", "number", "date", "time"):
        if label_type in (stored, "any") and all(map(STORED[stored][0].fullmatch, names)):
            would_merge = stored == "number" and len(set(map(float, names))) < len(names)
            return "text" if would_merge else stored  # Sections 1.1 and 1.10 are no numbers.
    return "text"


def values_of(heading: Heading, array: Any) -> list[Any]:
    """Return the cells as Python's values, of the types that they were stored in, or None."""
    if array.type != TEXT:
        return [_decoded(value) for value in _python_values(array)]
    texts = array.to_numpy(zero_copy_only=False).tolist()
    if heading.stored not in STORED:
        return [text or None for text in texts]
    spelling, read = STORED[heading.stored]

    def value_of(text: str | None) -> Any:
        try:
            return read(text) if text and spelling.fullmatch(text) else text or None
        except ValueError:  # It is a text that only looks like the column's other cells.
            return text

    return list(map(value_of, texts))


def as_json(value: Any) -> str:
    """Return a value as JSON, in which whatever has no type there is a string."""
    return json.dumps(value, ensure_ascii=False, default=lambda other: str(_decoded(other)))


def _python_values(array: Any) -> list[Any]:
    """Return the cells, with pandas' periods and intervals as it prints them."""
    if getattr(array.type, "extension_name", "").startswith("pandas."):
        return [None if pd.isna(value) else str(value) for value in array.to_pandas()]
    return array.to_pylist()


def _text_of(value: Any) -> str:
    value = value.tolist() if isinstance(value, np.ndarray) else _decoded(value)
    return "" if value is None else as_json(value) if isinstance(value, list | dict) else str(value)


def _decoded(value: Any) -> Any:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
