"""`sslkit suggest` writes a sheet of the rows that are most worth labeling."""

import warnings
from argparse import Namespace
from contextlib import nullcontext

import numpy as np

from sslcore._base.types import Indices
from sslcore.active.query import QueryPool
from sslkit import SemiSupervisedClassifier
from sslkit._base.files import replacing
from sslkit._base.validation import seed_from
from sslkit.auto.suggestion import pool_without_model
from sslkit.cli.input_file import InputFile
from sslkit.cli.lesson import Lesson, check_outputs
from sslkit.cli.method import settings_for
from sslkit.cli.report import report_of, wrapped
from sslkit.cli.sheet import OWN_COLUMNS, ROW, write_sheet
from sslkit.encoding import TableEncoder
from sslkit.tables.table import folded


def suggest(options: Namespace) -> str:
    """Write the sheet, whole or not at all, and return the report."""
    model = SemiSupervisedClassifier(**settings_for(options))
    if folded(options.label or "") in OWN_COLUMNS:
        raise ValueError(f"A sheet has its own column {options.label!r}. Rename the labels' one.")
    check_outputs([options.output], options)
    with replacing(options.output) as out:
        file = InputFile.of(options, needs_labels=False)
        lesson = Lesson.of(file, options, least_classes=0)
        if not lesson.pool.any():
            raise ValueError("Every row has a label. If one marks none, name it with --unlabeled.")

        if len(lesson.classes.counts) > 1:
            encoder = lesson.fit(model)[0]._reader
            picked = _pick(model._queries, lesson, options.n)
            guesses = model.transduction_[picked].tolist()
            report = report_of(model, lesson.rows, is_picked=bool(lesson.answered))
        else:
            pool, encoder = _pool_without_model(lesson, options.seed)
            picked = _pick(pool, lesson, options.n)
            guesses, report = [""] * len(picked), "There is no guess until two classes have labels."
        notes, label = lesson.notes(encoder), lesson.reading.label
        del model, lesson  # The table's cells need their memory.

        rows = file.excerpt(file.table(), picked)
        write_sheet(out, options.output, rows, label, guesses, with_mark=file.source.has_mark)
    ask = (
        f"Rows to label in {options.output}: {len(picked):,}. Its column {ROW!r} numbers "
        f"{file.numbering}. Fill in its column {label!r}, and give it to `sslkit suggest` or "
        f"`sslkit label` with --answers{', beside the earlier sheets' * bool(options.answers)}."
    )
    return "\n\n".join([wrapped(notes), report, wrapped([ask])])


def _pool_without_model(lesson: Lesson, seed: int) -> tuple[QueryPool, TableEncoder]:
    """Return the pool as `sslkit.suggest` makes it, but with the kinds that the user named."""
    with lesson.columns.encoder() if lesson.columns else nullcontext() as encoder:
        return pool_without_model(lesson.X, np.where(lesson.pool, -1, 0), encoder, seed_from(seed))


def _pick(pool: QueryPool, lesson: Lesson, n: int) -> Indices:
    """Return at most n positions, but none that a sheet has answered with the mark for no label."""
    picked = pool.pick(n + int(lesson.pool[lesson.answered].sum()))
    picked = picked[~np.isin(picked, lesson.answered)][:n]
    reason = "the others have a label or an answer, or are copies"
    if not len(picked):
        raise ValueError(
            "No row is left to ask: each has a label or an answer, or is a copy of one."
        )
    if len(picked) < n:
        warnings.warn(f"Only {len(picked):,} rows are suggested: {reason}.", stacklevel=1)
    return picked
