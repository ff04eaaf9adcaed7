"""A file's cells on their way to TableEncoder, and the report of what each column became."""

import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sslkit import FileModel, Finding, FindingError, RowSource, TableEncoder
from sslkit.encoding import decimal_marks, parse_numbers
from sslkit_app.command.input_file import KINDS, InputFile
from sslkit_app.command.results import replaced_results
from sslkit_app.files.arrays import TEXT, texts_of, values_of
from sslkit_app.files.spool import TableFile
from sslkit_app.files.table import Table, listed, tidied
from sslkit_app.files.types import Floats, Indices

OPTIONS = dict(zip(KINDS, KINDS, strict=True)) | {"numeric": "number", "categorical": "category"}
HEADINGS = {
    "number": "numbers",
    "category": "categories",
    "date": "dates",
    "image": "images",
    "vector": "vectors",
    "ignore": "ignored",
    "id": "left out as ids (--numeric, --categorical or --text takes one in)",
    "constant": "left out as constant",
    "leak": "left out as written with the labels",
    "unnamed": "left out as unnamed",
}
# What follows "Row 2 has 'x' in column 'y', ", where Python's own words would not do.
WORDS = {
    "odd_cells": "which is {fault}. Cells there that are taken as gaps: {n_rows:,}.",
    "new_categories": "a category that the model does not know. Rows with such: {n_rows:,}.",
    "doubtful_date": "which is read with the {first} first. If that is wrong, pass --dates "
    "{second}-first.",
    "date_order": "and has the day and the month in another order than was assumed for earlier "
    "rows. Pass --dates day-first or month-first.",
    "doubtful_number": "which may be in thousands or have three decimals. Pass --decimal with the "
    "decimal mark, '.' or ','.",
    "mixed_units": "but the column is in {unit}. Convert such cells, or learn with the column in "
    "--numeric to ignore the units.",
    "abridged_vector": "a vector that was cut short by '...' when it was printed. Save it as a "
    "list, or in Parquet; or name the column in --ignore.",
    "needs_image_model": "which holds paths of images. To learn from those, pass --embed "
    "facebook/dinov2-small. To read the paths as words, name the column in --text.",
    "no_image_read": "and no image there can be read. Paths start from {folder}, or else pass "
    "--image-dir.",
    "unreadable": "which is no {expected}, and most cells there are so. {cure}",
}
OTHER_KIND = "Name the column in --categorical, --text or --ignore."
MOST_WARNINGS, SAMPLED_CELLS, LARGEST = 5, 20_000, 1e100


def kinds_told(table: Table, file: InputFile, options: Namespace) -> dict[int, str]:
    """Return the parts that the options give to columns, by position."""
    told = dict.fromkeys(replaced_results(table, options), "ignore")
    if (label := file.label_place) in told:
        raise ValueError("The labels cannot be in a column that the output replaces. Rename it.")
    told |= {} if label is None else {label: "label"}
    named = {option: getattr(options, option) for option in [*OPTIONS, "votes"]}
    for option, names in (named | {"weights": [options.weights] * bool(options.weights)}).items():
        kind = OPTIONS.get(option, option)
        for name in names:
            for part in table.names_in(name):
                if told.setdefault(table.find(part), kind) != kind:
                    raise ValueError(f"--{option} names {part!r}, which has another part to play.")
    return {table.names.index(name): "ignore" for name in file.bookkeeping} | told


def frame_of(table: Table, places: Mapping[str, int]) -> Any:
    """Return the columns at these places as a DataFrame, whose index is the rows' numbers."""
    columns = {name: _cells(table, place) for name, place in places.items()}
    return pd.DataFrame(columns, index=table.rows, copy=False)


@dataclass(frozen=True)
class TrainingColumns(RowSource):
    """The columns to learn from, at their `places` in the table, with the `kinds` the user named.

    `names` has every column but the labels', and `left_out` says why one is not read. Both go by
    position in the table.
    """

    table: TableFile
    places: dict[str, int]
    kinds: dict[str, str]
    names: dict[int, str]
    left_out: dict[int, str]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.table), self.table.width

    def __getitem__(self, rows: slice | Indices) -> Any:
        positions = np.arange(*rows.indices(len(self.table))) if isinstance(rows, slice) else rows
        return frame_of(self.table.take(positions), self.places)

    def notes(self, kinds: Mapping[Any, str], units: Mapping[Any, str]) -> list[str]:
        """Return a line for each kind of column, given the fitted encoder's kinds and units."""
        groups: dict[str, list[str]] = {}
        for place, name in self.names.items():
            kind = self.left_out.get(place) or kinds[name]
            groups.setdefault(kind, []).append(name or f"column {place + 1}")
        notes = []
        for kind, group in groups.items():
            shown = listed(group, 12 if kind == "number" else 100)
            notes.append(f"Columns, {HEADINGS.get(kind, kind)}: {shown}.")
        if measured := [f"{name!r} in {unit}" for name, unit in units.items()]:
            notes.append(f"Units: {', '.join(measured[:12])}.")
        return notes

    def nothing_left(self, kinds: Mapping[Any, str]) -> ValueError:
        return ValueError(" ".join(["No column is left to learn from.", *self.notes(kinds, {})]))


def training_columns(table: TableFile, told: dict[int, str]) -> TrainingColumns:
    """Return the table's columns but the labels'. `told` is as `kinds_told` returns it."""
    head = table.head
    names = {at: tidied(name) for at, name in enumerate(head.names) if told.get(at) != "label"}
    left_out = {at: part for at, part in told.items() if part in ("ignore", "weights", "votes")}
    left_out |= {at: "unnamed" for at, name in names.items() if not name}
    # `find` refuses a name that stands twice.
    places = {name: head.find(name) for at, name in names.items() if at not in left_out}
    kinds = {name: told[at] for name, at in sorted(places.items()) if at in told}
    columns = TrainingColumns(table, places, kinds, names, left_out)
    if not places:
        raise columns.nothing_left({})
    return columns


@dataclass
class ColumnReader:
    """The reading of one file of `n_rows` rows, with the encoder's findings over all its batches.

    `head` is the file's first batch, and `decimal` and `dates` are what the user said.
    """

    head: Table
    n_rows: int
    decimal: str | None = None
    dates: str | None = None
    _firsts: dict[tuple[str, str], Finding] = field(default_factory=dict)  # By code and column.
    _rows: dict[tuple[str, str], list[Indices]] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, str | None]:
        """The parameters of an encoder for this file. Semicolons often go with decimal commas."""
        usual = "either" if self.head.style.delimiter == ";" else None
        return {"decimal": self.decimal or usual, "dates": self.dates}

    @property
    def has_decimal_commas(self) -> bool:
        """Whether the user named them, or the file's first rows show no other mark."""
        if self.decimal:
            return self.decimal == ","
        n_rows, marks = 1 + SAMPLED_CELLS // (1 + len(self.head.names)), set()
        for heading, column in zip(self.head.headings, self.head.columns, strict=True):
            if column.type == TEXT and not heading.stores_numbers:
                marks |= decimal_marks(column[:n_rows].unique().to_pylist())
        return marks == {","}

    @contextmanager
    def encoder(self, columns: TrainingColumns, **models: Any) -> Iterator[TableEncoder]:
        """Give an encoder to fit on the columns, and take in what it finds meanwhile."""
        encoder = TableEncoder(kinds=columns.kinds or None, **models, **self.settings)
        with self.noting(columns):
            yield encoder
        self._check(OTHER_KIND)

    @contextmanager
    def noting(self, columns: TrainingColumns | None = None) -> Iterator[None]:
        """Take in the encoder's findings while an estimator reads the file's rows."""
        with self._reworded(columns), warnings.catch_warnings(record=True) as caught:
            yield
        for warning in caught:
            finding = getattr(warning.message, "finding", Finding("", {}))
            if finding.code in WORDS:
                self._count(finding)
            else:
                warnings.warn(warning.message)

    def rows_for(self, model: FileModel, batch: Table) -> Any:
        """Return a batch of a new file as the saved model's estimator takes it."""
        frame = frame_of(batch, {name: batch.find(name) for name in model.columns})
        with self._reworded():
            rows, findings = model.parse(frame, decimal=self.settings["decimal"])
        for finding in (warning.finding for warning in findings):
            if (
                finding.code == "date_order"
                and model.encoder_
                and batch.rows[0] == self.head.rows[0]
            ):
                model.encoder_.set_params(dates=finding.values["order"])  # For the later batches.
            else:
                self._count(finding)
        return rows

    def numbers(
        self, table: Table, place: int, unit: str | None = None
    ) -> tuple[Floats, list[int]]:
        """Return a column (n,) that is no feature as numbers, and the rows with odd cells."""
        frame = frame_of(table, {tidied(table.names[place]): place})
        with self._reworded():
            numbers, findings = parse_numbers(frame, decimal=self.settings["decimal"], unit=unit)
        return numbers[:, 0], [row for odd in findings for row in odd.finding.values["rows"]]

    def finish(self) -> list[str]:
        """Warn of the findings, and return a line on the cells that were taken as gaps, if any."""
        self._check("The model cannot use them.")
        n_warnings, n_odd = Counter[str](), Counter[str]()
        for (code, column), finding in self._firsts.items():
            n_rows = self._n_counted(code, column)
            n_warnings[code] += 1
            if n_warnings[code] <= MOST_WARNINGS:
                warnings.warn(_worded(finding, n_rows=n_rows))
            if code == "odd_cells":
                n_odd[column] = n_rows
        counts = ", ".join(f"{count:,} in {name!r}" for name, count in n_odd.most_common(12))
        more = f", and some in {len(n_odd) - 12:,} more columns" if len(n_odd) > 12 else ""
        return [f"Odd cells, taken as gaps: {counts}{more}."] if n_odd else []

    def _count(self, finding: Finding) -> None:
        if finding.code == "date_order":
            raise ValueError(_worded(finding))
        key, rows = (finding.code, finding.values["column"]), finding.values["rows"]
        if key not in self._firsts or rows[0] < self._firsts[key].values["rows"][0]:
            self._firsts[key] = finding
        self._rows.setdefault(key, []).append(rows)

    def _n_counted(self, code: str, column: str) -> int:
        """Rows that are read twice, in the fit and for the output, count once."""
        return len(np.unique(np.concatenate(self._rows[code, column])))

    def _check(self, cure: str) -> None:
        """Refuse a column in which most of the cells that are no gaps could not be read."""
        for (code, column), finding in self._firsts.items():
            if code == "odd_cells":
                n_read = finding.values["share_read"] * self.n_rows
                if self._n_counted(code, column) > max(round(n_read), 1):
                    raise ValueError(_worded(Finding("unreadable", finding.values), cure=cure))

    @contextmanager
    def _reworded(self, columns: TrainingColumns | None = None) -> Iterator[None]:
        try:
            yield
        except FindingError as error:
            if columns and error.finding.code == "no_column_left":
                raise columns.nothing_left(error.finding.values["kinds"]) from None
            if error.finding.code not in WORDS:
                raise
            cure = OTHER_KIND if columns else ""
            raise ValueError(_worded(error.finding, cure=cure)) from None


def _worded(finding: Finding, **more: Any) -> str:
    values = finding.values | more
    if "expected" in values:
        values["fault"] = (
            f"no {values['expected']}" if values["expected"] else "a spreadsheet's error"
        )
    if "order" in values:
        is_day_first = values["order"] == "day-first"
        values["first"], values["second"] = ("day", "month") if is_day_first else ("month", "day")
    place = f"Row {values['rows'][0]} has {values['cell']!r} in column {values['column']!r}"
    return f"{place}, {WORDS[finding.code].format(**values)}"


def _cells(table: Table, place: int) -> Any:
    """Return a column as a pandas array, of the type that the file stored, or else of strings."""
    heading, array = table.headings[place], table.columns[place]
    if array.type == TEXT and heading.stored == "number":
        if heading.is_uniform:
            array = pc.if_else(pc.equal(array, ""), None, array).cast(pa.float64())
        else:
            return np.array(values_of(heading, array), object)
    if _is_typed(array):
        return pd.arrays.ArrowExtensionArray(array)
    texts = texts_of(array)
    if pc.any(pc.starts_with(texts, "'")).as_py():  # An earlier run may have escaped a formula.
        texts = pc.replace_substring_regex(texts, r"^'([=+\-@])", r"\1")
    return pd.arrays.ArrowStringArray(pa.chunked_array([texts]))


def _is_typed(array: Any) -> bool:
    """Return whether the encoder takes the array as it is. As text, an odd cell gets named."""
    types = pa.types
    if (
        types.is_list(array.type)
        or types.is_large_list(array.type)
        or types.is_fixed_size_list(array.type)
    ):
        array = array.flatten()
        if not (types.is_floating(array.type) or types.is_integer(array.type)):
            return False
    if types.is_floating(array.type):
        return not (np.abs(array.to_numpy(zero_copy_only=False), dtype=float) > LARGEST).any()
    tests = types.is_integer, types.is_decimal, types.is_temporal, types.is_dictionary
    return any(test(array.type) for test in tests)
