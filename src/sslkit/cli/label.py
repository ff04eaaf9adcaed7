"""`sslkit label` fills in the missing labels of a file."""

from argparse import Namespace
from contextlib import ExitStack

from sslkit import Calibrated
from sslkit._base.files import replacing
from sslkit.cli.input_file import InputFile
from sslkit.cli.lesson import Lesson, check_outputs
from sslkit.cli.method import estimator_for, fill_in, prior_from
from sslkit.cli.output import write_rows
from sslkit.cli.report import report_of, tally, wrapped
from sslkit.persistence.archive import write


def label(options: Namespace) -> str:
    """Label the file and return the report. The outputs are written whole or not at all."""
    estimator = estimator_for(options)
    targets = [options.output, *filter(None, [options.save])]
    check_outputs(targets, options)
    with ExitStack() as drafts:
        out, *kept = (drafts.enter_context(replacing(target)) for target in targets)
        file = InputFile.of(options, needs_labels=not options.answers)
        lesson = Lesson.of(file, options, least_classes=2)

        estimator.set_params(class_prior=prior_from(options.prior, lesson.classes))
        model = Calibrated(estimator, random_state=options.seed) if options.calibrate else estimator
        saved, X = lesson.fit(model)
        fitted = model.estimator_ if options.calibrate else estimator
        estimator.verbose = fitted.verbose = False
        results = fill_in(model, X, lesson.classes.y, lesson.pool)
        if kept:
            write(saved, kept[0])
        notes, guesses = lesson.notes(saved._reader), results[0][lesson.pool]
        findings = report_of(fitted, lesson.rows, is_picked=bool(lesson.answered))
        report = [wrapped(notes), findings, wrapped([tally(guesses)])]
        del model, estimator, fitted, saved, X, lesson  # The table's cells need their memory.

        write_rows(out, options.output, file.table(), results, with_mark=file.source.has_mark)
    return "\n\n".join(report)
