"""The command's project: how it is opened and told the sheets' answers, and what is said of it."""

import os
import warnings
from argparse import Namespace
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from sslkit import FindingError, Project
from sslkit_app.command.answers import Answer, AnsweredCells
from sslkit_app.command.class_file import ClassList
from sslkit_app.command.input_file import InputFile
from sslkit_app.command.method import shared_settings
from sslkit_app.command.vocabulary import Vocabulary, names_in
from sslkit_app.files.table import listed
from sslkit_app.files.types import Indices

MOST_CONFLICTS = 10  # A warning lists so many.
CHANGED = (
    "Row {number} of {file} {change} since it was answered in {path}. Answered rows that differ: "
    "{count:,}. Undo the edit or the sorting; or to withdraw their answers, pass --drop-changed."
)


def open_project(file: InputFile, X: Any, options: Namespace) -> tuple[Project, Vocabulary]:
    """Return the project that the user named, or else one in memory, and the classes it knows."""
    classes = ClassList.read(options.classes, options.encoding) if options.classes else ClassList()
    if options.project and options.command == "label":
        os.stat(options.project)  # A mistyped name would be a project without answers.
    try:
        project = Project(
            options.project,
            X,
            classes=classes.descriptions or None,
            task=options.task,
            drop_changed=options.drop_changed,
            **shared_settings(options),
        )
    except FindingError as error:
        if error.finding.code != "rows_changed":
            raise
        rows, values = file.table.rows, error.finding.values
        number = rows[0] + values["row"] if values["row"] >= len(rows) else rows[values["row"]]
        raise ValueError(CHANGED.format(number=number, file=file.name, **values)) from None
    if not all(isinstance(name, str) for name in project.classes):
        raise ValueError(f"The classes in {options.project} are numbers, and a file's are texts.")
    groups = classes.groups if options.task == "class" else {}
    return project, Vocabulary(list(project.classes), groups, bool(project.named_classes))


def sheet_answers(cells: AnsweredCells, labels: NDArray[Any]) -> dict[str, dict[int, Any]]:
    """Return the label for each position, by sheet. `labels` has what each of the cells means."""
    sheets: dict[str, dict[int, Any]] = {}
    firsts: dict[tuple[str, int], tuple[Answer, Any]] = {}
    for answer, label in zip(cells.answers, labels[cells.n_own :].tolist(), strict=True):
        answers, row = sheets.setdefault(answer.sheet, {}), cells.rows[answer.position]
        if pd.isna(label):
            answers.setdefault(answer.position, None)
            continue
        first, meant = firsts.setdefault((answer.sheet, answer.position), (answer, label))
        if meant != label:
            raise ValueError(
                f"Two answers for the file's row {row} disagree. {first.place} says "
                f"{first.label!r}. {answer.place} says {answer.label!r}. Correct one."
            )
        own = labels[answer.position]
        if pd.isna(own) or (isinstance(label, str) and label in names_in(own)):
            answers[answer.position] = label
        elif label != own:
            warnings.warn(
                f"{answer.place} says {answer.label!r}, but the file labels its row {row} "
                f"{cells.values[cells.codes[answer.position]]!r}, and that label is kept. If it "
                "marks no label, pass --unlabeled."
            )
    return sheets


def tell_sheets(project: Project, sheets: dict[str, dict[int, Any]]) -> None:
    """Tell each sheet's answers under its name, but none that it has given before."""
    table = project.answers
    told = dict(zip(zip(table["by"], table["row"], strict=True), table["answer"], strict=True))
    for name, answers in sheets.items():
        by = os.path.relpath(name, os.path.dirname(project.path or "") or None)
        new = {row: label for row, label in answers.items() if told.get((by, row), ()) != label}
        project.tell(list(new), list(new.values()), by)


def warn_of_conflicts(project: Project, numbers: Indices) -> None:
    if not len(conflicts := project.conflicts):
        return
    standing, lines = project.standing, []
    for row in sorted(conflicts)[:MOST_CONFLICTS]:
        said = (f"{by} says {_spoken(label)}" for by, label in standing[row].items())
        lines.append(f"On row {numbers[row]}, {', and '.join(said)}.")
    fate = "are votes, which the model weighs" if project.votes is not None else "are left out"
    warnings.warn(
        f"Rows whose answers disagree: {len(conflicts):,}. Those answers {fate}. {' '.join(lines)}"
    )


def _spoken(label: Any) -> str:
    return f"[{listed(sorted(label))}]" if isinstance(label, frozenset) else listed([label])


def project_notes(project: Project, known: Vocabulary) -> list[str]:
    """Return the lines on the list of classes, the answers, and the people's agreement."""
    notes, counts = [], list(map(len, project.standing.values()))
    if named := project.named_classes:
        groups = f" Groups: {listed(known.groups)}." * bool(known.groups)
        notes.append(f"Classes in the list: {listed(named)}.{groups}")
    if counts:
        skipped = f", and {counts.count(0):,} more marked there as unlabeled" * (0 in counts)
        n_labeled = len(counts) - counts.count(0)
        notes.append(f"Rows labeled in {project.path or 'the sheets'}: {n_labeled:,}{skipped}.")
    if n_shared := sum(count > 1 for count in counts):
        n_agreed = n_shared - len(project.conflicts)
        notes.append(
            f"Rows with several people's answers: {n_shared:,}. They agree on {n_agreed:,}, which "
            f"is {n_agreed / n_shared:.0%}."
        )
    return notes
