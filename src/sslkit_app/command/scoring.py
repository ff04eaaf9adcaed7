"""How well a saved model's guesses agree with the labels in a file."""

from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from sslkit import FileModel
from sslkit_app.command.classes import USUAL_MARKS, ClassColumn, LabelColumn, mark_in
from sslkit_app.command.columns import ColumnReader
from sslkit_app.command.input_file import InputFile
from sslkit_app.command.spellings import key_of, warn_of_non_answers
from sslkit_app.command.targets import read_targets, task_of
from sslkit_app.files.table import Cells, counted

SPARSE_MARKS = {"0", "-3"}  # SVMlight's and UniverSVM's.


def true_labels(
    file: InputFile, model: FileModel, reader: ColumnReader, options: Namespace
) -> LabelColumn | None:
    """Return the file's labels, if it has a column of such."""
    cells = file.labels(file.label) if model.positive is None else None
    if cells is None:
        if options.label:
            file.table.head.find(file.label)  # It refuses a name that the file lacks.
        return None
    marker = mark_in(cells, options.unlabeled, is_sparse=bool(file.sparse))
    if options.task == "class":
        if marker is None:
            cells = _without_marks(cells, model, is_sparse=bool(file.sparse))
        return ClassColumn.of(cells, marker)
    try:
        return read_targets(options.task, cells, marker, reader)
    except ValueError:  # A column that holds no labels does not stop the run.
        return None


def score_lines(guesses: NDArray[Any], truth: LabelColumn, model: FileModel) -> list[str]:
    """Return the lines on the `guesses` (n_labeled,) for the rows that have a true label."""
    if not len(guesses):
        return []
    labels, task = truth[truth.is_labeled], task_of(model.estimator)
    if task == "class":
        return _class_errors(guesses, labels, model)
    if task == "number":
        error = float(f"{np.sqrt(np.mean(np.square(guesses - labels))):.4g}")
        score = f"RMS error is {error:,.15g}"
    else:
        pairs = [(_keys(guess), _keys(label)) for guess, label in zip(guesses, labels, strict=True)]
        n_hits = sum(len(guess & label) for guess, label in pairs)
        n_tags = sum(len(guess) + len(label) for guess, label in pairs)
        score = f"micro-F1 is {2 * n_hits / max(n_tags, 1):.2f}"
    return [f"On the {len(labels):,} rows with a label, the {score}."]


def _class_errors(guesses: NDArray[Any], labels: NDArray[Any], model: FileModel) -> list[str]:
    """Count a row of a class that the model lacks as wrong, and name such classes."""
    known = {key_of(str(name)): name for name in model.classes_.tolist()}
    meant = {label: known.get(key_of(label)) for label in set(labels)}
    n_wrong = sum(meant[label] != guess for label, guess in zip(labels, guesses, strict=True))
    low, high = binomtest(int(n_wrong), len(labels)).proportion_ci(method="wilson")
    lines = [
        f"Error on the rows with a label: {n_wrong / len(labels):.2%}, {n_wrong:,} of "
        f"{len(labels):,} (95% interval, if they are a random sample: {low:.1%} to {high:.1%})."
    ]
    if lacked := Counter(label for label in labels if meant[label] is None):
        lines.append(
            f"Of the wrong rows, {lacked.total():,} are of a class that the model lacks: "
            f"{counted(lacked)}. If one marks an unlabeled row, name it with --unlabeled."
        )
    return lines


def _without_marks(cells: Cells, model: FileModel, *, is_sparse: bool) -> Cells:
    """Empty the cells that hold a usual mark of an unlabeled row, and no class of the model."""
    marks = USUAL_MARKS | (SPARSE_MARKS if is_sparse else set())
    marks = (marks & _keys(cells.values)) - _keys(model.classes_.tolist())
    is_mark = cells.where(lambda value: key_of(value) in marks)
    warn_of_non_answers(cells, is_mark, marks)
    return cells.without(is_mark)


def _keys(labels: Any) -> set[str]:
    return {key_of(str(label)) for label in labels}
