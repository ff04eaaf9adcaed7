"""`sslkit suggest` writes a sheet of the rows that are most worth labeling."""

import warnings
from argparse import Namespace

import numpy as np

from sslkit_app.command.method import estimator_for
from sslkit_app.command.overwriting import safe_drafts
from sslkit_app.command.report import report_of, summary, without_advice
from sslkit_app.command.results import PREDICTED, predictions
from sslkit_app.command.sheet import GUESSES, OWN_COLUMNS, ROW, write_sheet
from sslkit_app.command.training import FileFit, TrainingData, opened
from sslkit_app.files.arrays import Heading
from sslkit_app.files.formats import format_of
from sslkit_app.files.table import folded
from sslkit_app.files.types import Indices


def suggest(options: Namespace) -> str:
    """Write the sheet, whole or not at all, and return the summary."""
    estimator_for(options)  # It refuses options that do not go together.
    if folded(options.label or "") in (*OWN_COLUMNS, *GUESSES):
        raise ValueError(f"A sheet has its own column {options.label!r}. Rename the labels' one.")
    with (
        safe_drafts([options.output], options) as drafts,
        opened(options, needs_labels=False) as file,
    ):
        data = TrainingData.read(file, options, least_classes=0)
        if data.labels.is_labeled.all():
            raise ValueError("Every row has a label. If one marks none, name it with --unlabeled.")
        project, label = data.project, data.label_name
        with data.encoder(options) as project.encoder:
            picked = project.ask(options.n, options.by, audit=options.audit)
        _check_picks(picked, options.n)
        if (model := project.model) is None:
            lacking = "two classes" if options.task == "class" else "5 rows"
            guesses, advice = [[""] * len(picked)], []
            findings = f"There is no guess until {lacking} have labels."
        else:
            fit = FileFit(data, data.model_of(model, options), data.X)
            guesses, report = _guesses(fit, picked, options), report_of(fit)
            advice, findings = list(report.advice), without_advice(report)
        heading = Heading(label, choices=(*map(str, project.classes), *data.known.groups))
        rows, notes = file.without_votes(file.excerpt(picked)), data.notes(project.encoder_)
        write_sheet(drafts[options.output], rows, heading, guesses, escapes=options.escape)
    earlier = ", beside the earlier sheets" * bool(options.answers)
    ask = (
        f"Rows to label in {options.output}: {len(picked):,}. Fill in its column {label!r}, and "
        "give it to `sslkit suggest` or `sslkit label` with --answers"
        f"{', and the same --project' if options.project else earlier}. Its column {ROW!r} numbers "
        f"{file.numbering}."
    )
    return summary([ask, *advice], findings, notes)


def _check_picks(picked: Indices, n: int) -> None:
    if not len(picked):
        raise ValueError(
            "No row is left to ask: each has a label or an answer, or is a copy of one."
        )
    if len(picked) < n:
        reason = "the others have a label or an answer, or are copies"
        warnings.warn(f"Only {len(picked):,} rows are suggested: {reason}.")


def _guesses(fit: FileFit, picked: Indices, options: Namespace) -> list[list[str]]:
    """Return a column of the rows' guesses, and for a workbook two more of the next best classes.

    An audit's row has none, as it could lead the answer.
    """
    ascending, places = np.unique(picked, return_inverse=True)
    results = fit.results(ascending)
    columns = [predictions(results, fit.model, options.task)[PREDICTED][1].to_pylist()]
    is_ranked = options.task == "class" and format_of(options.output) == "workbook"
    if is_ranked and len(classes := fit.model.classes_) >= len(GUESSES):
        chances = results[[f"probability {name}" for name in classes]].to_numpy(copy=True)
        chances[np.arange(len(chances)), results["predicted"].cat.codes] = -1
        ranks = np.argsort(-chances, axis=1)[:, : len(GUESSES) - 1]
        columns += classes[ranks.T].astype(str).tolist()
    is_audit = fit.data.project.is_audit(picked)
    return [np.where(is_audit, "", np.array(column, object)[places]).tolist() for column in columns]
