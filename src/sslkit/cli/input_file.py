"""The file that `label` and `suggest` learn from, whether it is a table or sparse text."""

import re
from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from sslcore._base.types import Indices
from sslkit.cli.output import ADDED
from sslkit.cli.source import Source
from sslkit.cli.sparse_files import LABEL, SparseFile
from sslkit.cli.table_files import LacksColumns, read_table
from sslkit.tables.table import Table, folded

KINDS = {"numeric": "number", "categorical": "category", "text": "text", "ignore": "ignore"}
LEADING_LABEL = re.compile(r"^\s*[^\s:#]+(?![^\s#])\s*")


@dataclass(frozen=True)
class InputFile:
    """This is FILE. `label` names its column of labels, which it may lack unless it `needs_it`."""

    source: Source
    sparse: SparseFile | None
    label: str
    decimal: str | None
    needs_it: bool

    @classmethod
    def of(cls, options: Namespace, *, needs_labels: bool) -> Self:
        source, sparse = Source.of(options.file, options.encoding), None
        name = source.name
        if source.is_sparse_text:
            if given := [option for option in ("label", *KINDS) if getattr(options, option)]:
                raise ValueError(
                    f"--{given[0]} is for a table, and {name} has rows of index:value."
                )
            sparse = SparseFile.of(source, options.label_file, options.encoding)
            if needs_labels and not sparse.table.names:
                raise ValueError(f"The lines of {name} have no labels. Name their --label-file.")
        elif options.label_file:
            raise ValueError(f"--label-file is for rows of index:value, not for {name}.")
        return cls(source, sparse, options.label or LABEL, options.decimal, needs_labels)

    def table(self) -> Table:
        """Parse the file. A table's cells take much memory, so they are not kept during a fit."""
        if self.sparse:
            return self.sparse.table
        try:
            return read_table(self.source, [self.label], self.decimal, least=2)
        except LacksColumns as error:
            if self.needs_it:
                raise ValueError(
                    f"{error} Name the column of labels with --label; or if there is none, start "
                    "with `sslkit suggest`."
                ) from None
        return read_table(self.source, [], self.decimal)

    def label_place(self, table: Table) -> int | None:
        return table.find(self.label) if table.has(self.label) else None

    def excerpt(self, table: Table, positions: Indices) -> Table:
        """Return the rows at `positions` (m,), without their labels and earlier results."""
        if self.sparse:
            lines, rows = self.source.data.splitlines(), table.frame.index[positions]
            texts = [LEADING_LABEL.sub("", lines[row - 1].decode()) for row in rows]
            return Table(pd.DataFrame({"features": texts}, index=rows, dtype=object))
        label = self.label_place(table)
        kept = [
            at for at, own in enumerate(table.names) if at != label and folded(own) not in ADDED
        ]
        return replace(table, frame=table.frame.iloc[positions, kept])

    @property
    def numbering(self) -> str:
        """This clause says what a row's number means."""
        if self.sparse:
            return f"the lines of {self.source.name}, from 1"
        if self.source.is_parquet:
            return f"the rows of {self.source.name}, from 1"
        return f"the rows of {self.source.name} as a spreadsheet does, counting the header"
