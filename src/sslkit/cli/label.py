"""`sslkit label` fills in the missing labels of a file."""

import os
from argparse import Namespace
from contextlib import ExitStack

from sslkit._base.files import replacing
from sslkit.auto.page import to_html
from sslkit.cli.lesson import Lesson, opened
from sslkit.cli.method import estimator_for, innermost
from sslkit.cli.output import check_targets, decimal_point, write_rows
from sslkit.cli.report import report_of, summary_of, wrapped
from sslkit.cli.results import Results, added_names, check_default
from sslkit.files.formats import check_room
from sslkit.persistence.archive import write
from sslkit.tables.table import Table


def label(options: Namespace) -> str:
    """Label the file and return the report. The outputs are written whole or not at all."""
    estimator = estimator_for(options)
    check_default(estimator, options)
    targets = {key: name for key in ("output", "save", "report") if (name := getattr(options, key))}
    check_targets(list(targets.values()), options)
    with ExitStack() as stack:
        drafts = {key: stack.enter_context(replacing(name)) for key, name in targets.items()}
        file = stack.enter_context(opened(options, needs_labels=not options.answers))
        n_columns = len(file.table.headings) + len(added_names(options))
        check_room(options.output, file.table.spool.n_rows, n_columns)
        lesson = Lesson.of(file, options, least_classes=2)
        model, X = lesson.fit(estimator, options)
        report = report_of(model, lesson)
        if options.save:
            write(model, drafts["save"])
        if options.report and report:
            drafts["report"].write(to_html(report, None, numbering=file.numbering).encode())

        results = Results(model, options, lesson.label_heading, lesson.suspects(model))
        point, codes = decimal_point(file, lesson.reader, options), lesson.classes.codes
        known = results.of_training_rows(X, codes) if lesson.is_whole else None
        if not known:
            lesson.reader.count_anew()

        def labeled(positions: slice, batch: Table) -> Table:
            if known:
                found = known[positions]
            else:
                found = results.of_rows(model._rows_of(batch, lesson.reader), codes[positions])
            return results.added_to(batch, found, point)

        write_rows(drafts["output"], file, options, labeled)
        lesson.reader.check()
        for draft in drafts.values():  # A full disk must show before any file is replaced.
            draft.flush()
            os.fsync(draft.fileno())
    findings = str(report) if report else f"Method: {type(innermost(estimator)).__name__}."
    summary = summary_of(results, lesson.reader, report)
    return "\n\n".join([wrapped(lesson.notes(model._reader)), findings, wrapped(summary)])
