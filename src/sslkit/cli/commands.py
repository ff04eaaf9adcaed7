"""`label` and `predict`. Each writes its files whole or not at all, and returns its report."""

import textwrap
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from sslcore._base.types import Matrix
from sslkit import Calibrated, SemiSupervisedClassifier, load
from sslkit.cli.classes import Classes, key_of
from sslkit.cli.method import estimator_for, fill_in, judge, prior_from
from sslkit.cli.output import check_targets, earlier_results, write_rows
from sslkit.cli.source import Source
from sslkit.cli.sparse_files import SparseFile
from sslkit.cli.table_files import LacksColumns, read_table
from sslkit.files import replacing
from sslkit.persistence.archive import write
from sslkit.tables import Numbers, TableModel
from sslkit.tables.columns import Column
from sslkit.tables.kinds import CATEGORIES, IGNORED, NUMBERS, TEXT, Encoded
from sslkit.tables.table import Table, listed

KINDS = {"numeric": NUMBERS, "categorical": CATEGORIES, "text": TEXT, "ignore": IGNORED}
LABEL = "label"


@dataclass(frozen=True)
class Lesson:
    """What there is to learn from in a file. A sparse one has no `columns`."""

    X: Matrix
    classes: Classes
    columns: list[Column]
    notes: list[str]

    @classmethod
    def of(
        cls, table: Table, sparse: SparseFile | None, options: Namespace, rescales: bool
    ) -> Self:
        label = table.find(options.label or LABEL)
        cells = table.cells(label)
        classes = Classes.of(cells, options.unlabeled, is_sparse=sparse is not None)
        classes.check(cells, options.unlabeled)
        counts = [f"{name!r} {count:,}" for name, count in classes.counts.items()]
        notes = [*table.notes, f"Labels: {', '.join(counts)}.", *classes.notes]
        if sparse:
            return cls(sparse.X, classes, [], notes)
        encoded = Encoded.of(table, label, _told(table, label, options), rescales=rescales)
        for kind, names in encoded.kinds.items():
            notes.append(f"Columns, {kind}: {listed(names, 12 if kind == NUMBERS else 100)}.")
        return cls(encoded.X, classes, encoded.columns, notes)


def label(options: Namespace) -> str:
    estimator = estimator_for(options)
    targets = [options.output, *filter(None, [options.save])]
    check_targets(targets, [options.file, *filter(None, [options.label_file])])
    with ExitStack() as drafts:
        out, *kept = (drafts.enter_context(replacing(target)) for target in targets)
        source = Source.of(options.file, options.encoding)
        sparse = _sparse_file(source, options)
        rescales = isinstance(estimator, SemiSupervisedClassifier)
        # A table's cells take much memory, so they are let go, and parsed again for the output.
        lesson = Lesson.of(_labeled(source, sparse, options), sparse, options, rescales)

        y = lesson.classes.y
        estimator.set_params(class_prior=prior_from(options.prior, lesson.classes))
        model = Calibrated(estimator, random_state=options.seed) if options.calibrate else estimator
        model.fit(lesson.X, y)
        fitted = model.estimator_ if options.calibrate else estimator
        estimator.verbose = fitted.verbose = False
        pool = np.equal(y, np.array(None))
        guesses, confidences = fill_in(model, lesson.X, y, pool)
        if kept:
            name = options.label or LABEL
            write(model if sparse else TableModel(lesson.columns, name, model), kept[0])
        report = str(getattr(fitted, "report_", f"Method: {fitted.__class__.__name__}."))
        del model, estimator, fitted

        table, results = _labeled(source, sparse, options), (guesses, confidences)
        write_rows(out, options.output, table, results, with_mark=source.has_mark)
    return "\n\n".join([_wrapped(lesson.notes), report, _wrapped([_tally(guesses[pool])])])


def predict(options: Namespace) -> str:
    sources = [options.file, options.model, *filter(None, [options.label_file])]
    check_targets([options.output], sources)
    with replacing(options.output) as out:
        model = load(options.model)
        estimator = model.estimator if isinstance(model, TableModel) else model
        if not hasattr(estimator, "score") or not hasattr(estimator, "class_prior_"):
            check_is_fitted(estimator, msg=f"{options.model} holds a model that was never fitted.")
            raise ValueError(f"{options.model} holds a {type(estimator).__name__}: no classifier.")
        source = Source.of(options.file, options.encoding)
        if sparse := _sparse_file(source, options):
            if isinstance(model, TableModel) or hasattr(model, "feature_names_in_"):
                raise ValueError(f"The model takes a table's columns, and {source.name} is none.")
            table, X, name = sparse.table, sparse.of_width(model.n_features_in_), LABEL
        else:
            model = model if isinstance(model, TableModel) else _by_names(model)
            table = read_table(source, [column.name for column in model.columns], options.decimal)
            earlier_results(table, options.replace)
            X, name = model._rows_of(table), model.label
        guesses, confidences = judge(estimator, X)
        notes = [*table.notes, _tally(guesses)]
        if name and table.has(name):
            cells = table.cells(table.find(name))
            notes += _errors(Classes.of(cells, options.unlabeled, is_sparse=bool(sparse)), guesses)
        write_rows(out, options.output, table, (guesses, confidences), with_mark=source.has_mark)
    return _wrapped(notes)


def _sparse_file(source: Source, options: Namespace) -> SparseFile | None:
    if not source.is_sparse_text:
        if options.label_file:
            raise ValueError(
                f"--label-file is for rows of index:value, and {source.name} has none."
            )
        return None
    if given := [name for name in (LABEL, *KINDS) if getattr(options, name, None)]:
        raise ValueError(f"--{given[0]} is for a table, and {source.name} has rows of index:value.")
    label_file = options.label_file and Source.of(options.label_file, options.encoding)
    return SparseFile.of(source, label_file)


def _labeled(source: Source, sparse: SparseFile | None, options: Namespace) -> Table:
    if sparse and not sparse.table.names:
        raise ValueError(f"The lines of {source.name} have no labels. Name their --label-file.")
    try:
        name = options.label or LABEL
        table = sparse.table if sparse else read_table(source, [name], options.decimal)
        if not table.has(name):
            raise LacksColumns(f"{source.name} has no column {name!r}, only {listed(table.names)}.")
    except LacksColumns as error:
        raise ValueError(f"{error} Name the column of labels with --label.") from None
    return table


def _told(table: Table, label: int, options: Namespace) -> dict[int, str]:
    told = dict.fromkeys(earlier_results(table, options.replace), IGNORED)
    for option, kind in KINDS.items():
        for name in getattr(options, option):
            for part in [name] if table.has(name) else name.split(","):
                place = table.find(part)
                if told.setdefault(place, kind) != kind or place == label:
                    raise ValueError(f"--{option} names {part!r}, which has another part to play.")
    if label in told:
        raise ValueError("The labels cannot be in a column that the output replaces. Rename it.")
    return told


def _by_names(estimator: Any) -> TableModel:
    """For a model that was saved from Python."""
    if not hasattr(estimator, "feature_names_in_"):
        raise ValueError(
            "The model has no names for its columns, so it takes no table. Fit it on a DataFrame, "
            "or with sslkit label on a table."
        )
    return TableModel([Numbers(name) for name in estimator.feature_names_in_], "", estimator)


def _tally(guesses: NDArray[Any]) -> str:
    names, counts = np.unique(guesses, return_counts=True)
    found = [f"{name!r} {count:,}" for name, count in zip(names.tolist(), counts, strict=True)]
    return f"Predicted: {', '.join(found) or 'nothing, as every row has a label'}."


def _errors(answers: Classes, guesses: NDArray[Any]) -> list[str]:
    keys = {name: key_of(str(name)) for name in {*answers.counts, *guesses.tolist()}}
    pairs = zip(answers.y.tolist(), guesses.tolist(), strict=True)
    wrong = [keys[answer] != keys[guess] for answer, guess in pairs if answer is not None]
    if not wrong:
        return []
    return [
        f"Error on the rows with a label: {np.mean(wrong):.2%}, {sum(wrong):,} of {len(wrong):,}."
    ]


def _wrapped(lines: list[str]) -> str:
    return "\n".join(textwrap.fill(line, 88, subsequent_indent="  ") for line in lines)
