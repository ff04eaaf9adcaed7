"""The training data in a file and its sheets, and the fit of an estimator to it."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import has_fit_parameter

from sslkit import FileModel, Project, TableEncoder
from sslkit_app.command.answers import AnsweredCells, read_answers
from sslkit_app.command.classes import ClassColumn, LabelColumn, mark_in
from sslkit_app.command.columns import ColumnReader, TrainingColumns, kinds_told, training_columns
from sslkit_app.command.input_file import InputFile, image_dir
from sslkit_app.command.links import read_links
from sslkit_app.command.method import class_settings, innermost, is_default
from sslkit_app.command.projects import (
    open_project,
    project_notes,
    sheet_answers,
    tell_sheets,
    warn_of_conflicts,
)
from sslkit_app.command.results import class_results, probabilities_of
from sslkit_app.command.targets import note_on, read_targets
from sslkit_app.command.vocabulary import Vocabulary
from sslkit_app.command.votes import read_votes
from sslkit_app.files.header import LacksColumns, Request
from sslkit_app.files.sparse import LABEL
from sslkit_app.files.spool import TableFile
from sslkit_app.files.table import Cells
from sslkit_app.files.types import Floats, Indices


def has_other_labels(options: Namespace) -> bool:
    """Return whether there is something to learn from, even if FILE has no column of labels."""
    return bool(options.answers or options.project or options.classes or options.votes)


@contextmanager
def opened(options: Namespace, *, needs_labels: bool) -> Iterator[InputFile]:
    """Open FILE to learn from it."""
    request = Request([options.label or LABEL], least=2, is_lenient=not needs_labels)
    try:
        with InputFile.open(options, request) as file:
            if needs_labels and file.sparse and file.label_place is None:
                raise ValueError(
                    f"The lines of {file.name} have no labels. Name their --label-file."
                )
            yield file
    except LacksColumns as error:
        raise ValueError(
            f"{error} Name the column of labels with --label; or if there is none, start with "
            "`sslkit suggest`."
        ) from None


@dataclass(frozen=True)
class TrainingData:
    """The rows of a whole file, with all that is known of their labels.

    X is a table's `TrainingColumns`, or a sparse matrix. The `project` has the answers, and is
    stored only if the user has named one. `links` are a matrix and a line about it.
    """

    file: InputFile
    reader: ColumnReader
    X: Any
    labels: LabelColumn
    project: Project
    known: Vocabulary
    links: tuple[Any, str] | None

    @classmethod
    def read(cls, file: InputFile, options: Namespace, least_classes: int) -> Self:
        """Read all but the rows themselves, which stay in the file until they are needed."""
        table, (cells, marker) = file.table, _label_cells(file, options)
        reader = ColumnReader(table.head, len(table), options.decimal, options.dates)
        X: Any
        if sparse := file.sparse:
            X = sparse.X[:, sparse.first_index :]
        else:
            X = training_columns(table, kinds_told(table.head, file, options))
        project, known = open_project(file, X, options)
        labels: LabelColumn
        if options.task == "class":
            labels = ClassColumn.of(cells, marker, known)
        else:
            labels = read_targets(options.task, cells, marker, reader, known.classes)
        known.check(cells, labels.values.tolist())
        votes = read_votes(file, marker, known, labels)
        if isinstance(labels, ClassColumn) and options.positive is None and not known.is_closed:
            labels.check(cells, options.unlabeled, known.classes, is_sparse=bool(sparse))

        own, sheets = labels[: cells.n_own], sheet_answers(cells, labels[:])
        asked = [*project.standing, *(row for answers in sheets.values() for row in answers)]
        weights = sparse.costs if sparse else _weights(table, options.weights, own, asked, reader)
        tell_sheets(project.start_from(own, weights, votes), sheets)
        warn_of_conflicts(project, table.rows)
        labels = labels.holding(project.labels)
        if isinstance(labels, ClassColumn):
            labels = replace(labels, others=frozenset(project.classes))
            labels = labels if is_default(options) else labels.without_sets()
            if options.positive is not None:
                labels = labels.only(options.positive)
            else:
                labels.check_count(cells.name, least_classes)
        elif labels.is_labeled.sum() < least_classes:
            raise ValueError(
                f"It takes 2 labeled rows or more in column {cells.name!r}. "
                f"`sslkit suggest --task {options.task}` picks rows to label."
            )
        links = read_links(file, options) if options.links else None
        return cls(file, reader, X, labels, project, known, links)

    @property
    def label_name(self) -> str:
        return self.file.heading_of(self.file.label).name.strip()

    def encoder(self, options: Namespace) -> Any:
        """Give an encoder to fit, as a context that takes in its findings; or for sparse X None."""
        models = {"embed": options.embed, "image_dir": image_dir(options)} if options.embed else {}
        return nullcontext() if self.file.sparse else self.reader.encoder(self.X, **models)

    def fit(self, estimator: Any, options: Namespace) -> "FileFit":
        """Fit a default estimator on the rows as they are, or another on all their features."""
        inner, X, y = innermost(estimator), self.X, self.labels[:]
        if isinstance(self.labels, ClassColumn):
            inner.set_params(**class_settings(options, self.labels))
            if is_default(options):
                inner.set_params(classes=self.project.named_classes or None)
            elif options.positive is not None:
                y = self.labels.is_labeled
        with self.encoder(options) as encoder:
            if "encoder" in inner.get_params():
                inner.set_params(encoder=encoder)
                # Calibration cuts X into folds, so it needs all the rows at hand.
                X, encoder = X if inner is estimator else X[:], None
            elif encoder:
                X = encoder.fit_transform(X[:], y)
            estimator.fit(X, y, **self._fit_arguments(estimator, options))
        inner.verbose = innermost(estimator).verbose = False
        return FileFit(self, self.model_of(estimator, options, encoder), X)

    def model_of(self, estimator: Any, options: Namespace, encoder: Any = None) -> FileModel:
        """Return a fitted estimator with the way to feed it this file."""
        sparse = self.file.sparse
        model = FileModel(
            estimator,
            columns=[],
            label=self.label_name,
            first_index=sparse.first_index if sparse else None,
            encoder=encoder,
            positive=None if options.positive is None else min(self.labels.tally),
            label_type=self.file.label_type,
            unlabeled=options.unlabeled,
        )
        if not sparse and model.encoder_:
            model = replace(model, columns=list(map(str, model.encoder_.used_columns_)))
        return model

    def notes(self, encoder: TableEncoder | None) -> list[str]:
        """Return the lines on the labels, and on what the fitted encoder made of the columns."""
        notes = [note_on(self.labels), *self.labels.notes, *(self.links or ())[1:]]
        notes += project_notes(self.project, self.known)
        if isinstance(self.X, TrainingColumns) and encoder:
            notes += self.X.notes(encoder.kinds_, encoder.units_)
        return notes + self.reader.finish()

    def _fit_arguments(self, estimator: Any, options: Namespace) -> dict[str, Any]:
        arguments = {"graph": self.links[0]} if self.links else {}
        if is_default(options) and (votes := self.project.votes) is not None:
            arguments["votes"] = votes
        if (weights := self.project.sample_weight) is None:
            return arguments
        if has_fit_parameter(estimator, "sample_weight"):
            return arguments | {"sample_weight": weights}
        warnings.warn("This method takes no weights, so the file's cost: fields are not used.")
        return arguments


@dataclass(frozen=True)
class FileFit:
    """A `model` with its training `data`, and the X that its estimator was given."""

    data: TrainingData
    model: FileModel
    X: Any

    def results(self, rows: slice | Indices, **arguments: Any) -> pd.DataFrame:
        """Return the table of a default estimator's `results` for these training rows."""
        estimator = self.model.estimator
        if hasattr(estimator, "results"):
            with self.data.reader.noting():
                return estimator.results(rows=rows, **arguments)
        if hasattr(estimator, "label_distributions_"):
            probabilities = estimator.label_distributions_[rows].copy()
        else:
            probabilities = probabilities_of(estimator, self.X[rows])
        codes = pd.Index(estimator.classes_).get_indexer(self.data.labels[rows])
        probabilities[codes >= 0] = np.eye(len(estimator.classes_))[codes[codes >= 0]]
        return class_results(estimator.classes_, probabilities)

    @property
    def suspects(self) -> Indices:
        """The numbers of the rows whose labels look wrong, the worst first."""
        return self.data.file.table.rows[innermost(self.model.estimator).suspect_labels()]


def _label_cells(file: InputFile, options: Namespace) -> tuple[AnsweredCells, str | None]:
    """Return the file's labels with the sheets' answers, and the mark of an unlabeled row."""
    if (cells := file.labels(file.label)) is None:
        if options.label and not has_other_labels(options):
            warnings.warn(
                f"{file.name} has no column {options.label!r}, so it has no labels of its own."
            )
        cells = Cells(file.label, [""], np.zeros(len(file.table), np.intp), file.table.rows)
    marker = mark_in(cells, options.unlabeled, is_sparse=file.sparse is not None)
    encoding = options.answers_encoding or options.encoding
    answers = [answer for name in options.answers for answer in read_answers(name, file, encoding)]
    if options.answers and not (answers or any(cells.values) or options.project):
        raise ValueError(f"No sheet holds an answer. They belong in the column {file.label!r}.")
    return AnsweredCells.following(cells, answers), marker


def _weights(
    table: TableFile, name: str | None, own: NDArray[Any], asked: list[int], reader: ColumnReader
) -> Floats | None:
    """Return the weights (n,) in the column of this name.

    Only those of the rows with their `own` labels are needed, and those of the `asked` ones read.
    """
    if not name or not len(rows := np.union1d(np.flatnonzero(pd.notna(own)), asked).astype(int)):
        return None
    weights, labeled = np.ones(len(table)), table.take(rows)
    weights[rows] = reader.numbers(labeled, place := labeled.find(name), "fraction")[0]
    if (is_wrong := ~(weights[rows] >= 0) & pd.notna(own[rows])).any():
        where = labeled.cells(place).place_at(int(is_wrong.argmax()))
        raise ValueError(f"{where}. With --weights, each labeled row needs a number of 0 or more.")
    return weights
