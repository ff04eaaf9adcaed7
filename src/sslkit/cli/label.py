"""`sslkit label` fills in the missing labels of a file."""

from argparse import Namespace
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sslcore._base.types import Matrix
from sslkit import Calibrated
from sslkit._base.files import replacing
from sslkit.cli.classes import Classes
from sslkit.cli.columns import EncodedTable
from sslkit.cli.method import estimator_for, fill_in, prior_from
from sslkit.cli.output import check_targets, earlier_results, tally, wrapped, write_rows
from sslkit.cli.source import Source
from sslkit.cli.sparse_files import LABEL, SparseFile
from sslkit.cli.table_files import LacksColumns, read_table
from sslkit.persistence.archive import write
from sslkit.tables import FileModel
from sslkit.tables.numbers import marks_shown
from sslkit.tables.table import Table

KINDS = {"numeric": "number", "categorical": "category", "text": "text", "ignore": "ignore"}


def label(options: Namespace) -> str:
    """Label the file and return the report. The outputs are written whole or not at all."""
    estimator = estimator_for(options)
    targets = [options.output, *filter(None, [options.save])]
    check_targets(targets, [options.file, *filter(None, [options.label_file])])
    with ExitStack() as drafts:
        out, *kept = (drafts.enter_context(replacing(target)) for target in targets)
        source = Source.of(options.file, options.encoding)
        sparse = _sparse_file(source, options)
        # A table's cells take much memory, so they are let go, and parsed again for the output.
        lesson = Lesson.of(_table(source, sparse, options), sparse, options)

        y = lesson.classes.y
        estimator.set_params(class_prior=prior_from(options.prior, lesson.classes))
        model = Calibrated(estimator, random_state=options.seed) if options.calibrate else estimator
        model.fit(lesson.X, y)
        fitted = model.estimator_ if options.calibrate else estimator
        estimator.verbose = fitted.verbose = False
        pool = np.equal(y, np.array(None))
        results = fill_in(model, lesson.X, y, pool)
        if kept:
            write(replace(lesson.reading, estimator=model), kept[0])
        report = str(getattr(fitted, "report_", f"Method: {type(fitted).__name__}."))
        del model, estimator, fitted

        table = _table(source, sparse, options)
        write_rows(out, options.output, table, results, with_mark=source.has_mark)
    return "\n\n".join([wrapped(lesson.notes), report, wrapped([tally(results[0][pool])])])


@dataclass(frozen=True)
class Lesson:
    """This is a file's training data. `reading` is its model, which still lacks an estimator."""

    X: Matrix
    classes: Classes
    reading: FileModel
    notes: list[str]

    @classmethod
    def of(cls, table: Table, sparse: SparseFile | None, options: Namespace) -> Self:
        label = table.find(options.label or LABEL)
        cells = table.cells(label)
        classes = Classes.of(cells, options.unlabeled, is_sparse=sparse is not None)
        classes.check(cells, options.unlabeled)
        counts = [f"{name!r} {count:,}" for name, count in classes.counts.items()]
        notes = [f"Labels: {', '.join(counts)}.", *classes.notes]
        if sparse:
            first = sparse.first_index
            return cls(sparse.X[:, first:], classes, FileModel(None, [], LABEL, first), notes)
        encoded = EncodedTable.of(table, label, _told(table, label, options))
        reading = FileModel(
            None,
            encoded.columns,
            cells.name,
            had_decimal_commas=marks_shown(table) == {","},
            encoder=encoded.encoder,
            day_first=encoded.day_first,
        )
        return cls(encoded.X, classes, reading, [*notes, *encoded.notes])


def _sparse_file(source: Source, options: Namespace) -> SparseFile | None:
    if not source.is_sparse_text:
        if options.label_file:
            raise ValueError(f"--label-file is for rows of index:value, not for {source.name}.")
        return None
    if given := [name for name in ("label", *KINDS) if getattr(options, name)]:
        raise ValueError(f"--{given[0]} is for a table, and {source.name} has rows of index:value.")
    sparse = SparseFile.of(source, options.label_file, options.encoding)
    if not sparse.table.names:
        raise ValueError(f"The lines of {source.name} have no labels. Name their --label-file.")
    return sparse


def _table(source: Source, sparse: SparseFile | None, options: Namespace) -> Table:
    name = options.label or LABEL
    try:
        return sparse.table if sparse else read_table(source, [name], options.decimal, least=2)
    except LacksColumns as error:
        raise ValueError(f"{error} Name the column of labels with --label.") from None


def _told(table: Table, label: int, options: Namespace) -> dict[int, str]:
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
