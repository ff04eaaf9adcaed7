"""The training data that a file and its answers hold."""

import warnings
from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sslcore._base.types import Indices, Mask
from sslkit import Calibrated, SemiSupervisedClassifier
from sslkit.cli.answers import AnsweredCells, read_answers
from sslkit.cli.classes import Classes, key_of, mark_in
from sslkit.cli.columns import TypedColumns
from sslkit.cli.input_file import KINDS, InputFile
from sslkit.cli.output import check_targets, earlier_results
from sslkit.cli.sheet import protect_answers
from sslkit.cli.sparse_files import LABEL
from sslkit.encoding import TableEncoder
from sslkit.tables import FileModel
from sslkit.tables.model import columns_read, own_encoder
from sslkit.tables.numbers import marks_shown
from sslkit.tables.table import Cells, Table


@dataclass(frozen=True)
class Lesson:
    """This is a file's training data, in which X is the frame of `columns`, or a sparse matrix.

    `rows` (n,) has the rows' numbers, and `answered` the positions that a sheet has answered.
    `reading` is the file's model, which still lacks an estimator.
    """

    X: Any
    columns: TypedColumns | None
    classes: Classes
    rows: Indices
    answered: list[int]
    reading: FileModel

    @classmethod
    def of(cls, file: InputFile, options: Namespace, least_classes: int) -> Self:
        table = file.table()
        own = _own_labels(file, table, options)
        marker = mark_in(own, options.unlabeled, is_sparse=file.sparse is not None)
        encoding = options.answers_encoding or options.encoding
        given = [
            one for name in options.answers for one in read_answers(name, file, table, encoding)
        ]
        if options.answers and not given and not any(own.values):
            raise ValueError(f"No sheet holds an answer. They belong in the column {file.label!r}.")
        cells = AnsweredCells.of(own, given, marker)
        classes = Classes.of(cells, marker)
        classes.check(cells, options.unlabeled, least_classes)
        labels = classes, cells.rows, list(cells.answers)
        if file.sparse:
            first = file.sparse.first_index
            return cls(file.sparse.X[:, first:], None, *labels, FileModel(None, [], LABEL, first))
        label = file.label_place(table)
        columns = TypedColumns.of(table, label, _told(table, label, options))
        reading = FileModel(
            None,
            [],
            cells.name,
            had_decimal_commas=marks_shown(table) == {","},
            day_first=columns.day_first,
        )
        return cls(columns.frame, columns, *labels, reading)

    @property
    def pool(self) -> Mask:
        """This says which rows are unlabeled, with shape (n,)."""
        return np.equal(self.classes.y, np.array(None))

    def fit(self, model: Any) -> tuple[FileModel, Any]:
        """Fit a classifier, and return the file's model and the rows that the classifier took."""
        if self.columns is None:
            return replace(self.reading, estimator=model.fit(self.X, self.classes.y)), self.X
        inner = model.estimator if isinstance(model, Calibrated) else model
        encodes = isinstance(inner, SemiSupervisedClassifier)
        with self.columns.encoder() as encoder:
            if encodes:
                inner.set_params(encoder=encoder)
            X = self.X if encodes else encoder._fit_transform(self.X)
            model.fit(X, self.classes.y)
        names = columns_read(own_encoder(model) or encoder)
        kept = None if encodes else encoder
        return replace(self.reading, estimator=model, columns=names, encoder=kept), X

    def notes(self, encoder: TableEncoder | None) -> list[str]:
        """Return the lines on the labels, and on what the fitted encoder made of the columns."""
        counts = [f"{name!r} {count:,}" for name, count in self.classes.counts.items()]
        notes = [f"Labels: {', '.join(counts) or 'none yet'}.", *self.classes.notes]
        if self.answered:
            n_passed = int(self.pool[self.answered].sum())
            passed = f", and {n_passed:,} more marked there as unlabeled" * bool(n_passed)
            notes.append(f"Rows labeled in the sheets: {len(self.answered) - n_passed:,}{passed}.")
        return notes + (self.columns.notes(encoder.kinds_) if self.columns and encoder else [])


def check_outputs(targets: list[str], options: Namespace) -> None:
    """Refuse targets that would overwrite an input, or a person's answers."""
    check_targets(targets, [options.file, *filter(None, [options.label_file]), *options.answers])
    protect_answers(targets, options.label or LABEL, options.answers_encoding or options.encoding)


def _own_labels(file: InputFile, table: Table, options: Namespace) -> Cells:
    """Return the file's column of labels, which is empty if it has none."""
    if (place := file.label_place(table)) is not None:
        cells = table.cells(place)
        # Sparse text needs a label on every line, so a file with none has zeros.
        if (
            not file.sparse
            or options.unlabeled is not None
            or {*map(key_of, cells.values)} != {"0"}
        ):
            return cells
    elif options.label:
        message = f"{options.file} has no column {options.label!r}, so it has no labels of its own."
        warnings.warn(message, stacklevel=1)
    rows = table.frame.index.to_numpy()
    return Cells(file.label, [""], np.zeros(len(rows), np.intp), rows, None)


def _told(table: Table, label: int | None, options: Namespace) -> dict[int, str]:
    told = dict.fromkeys(earlier_results(table, options.replace), "ignore")
    for option, kind in KINDS.items():
        for name in getattr(options, option):
            for part in [name] if table.has(name) else name.split(","):
                place = table.find(part)
                if told.setdefault(place, kind) != kind or place == label:
                    raise ValueError(f"--{option} names {part!r}, which has another part to play.")
    if label in told:
        raise ValueError("The labels cannot be in a column that the output replaces. Rename it.")
    return told
