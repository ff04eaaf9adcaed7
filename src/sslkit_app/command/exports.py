"""The exports of labeling tools: where each has its labels, and which columns are its own."""

import json
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sslkit_app.command.label_lists import JOINING_HASH, items_of, labels_in, split_at_hashes
from sslkit_app.files.arrays import TEXT, as_json
from sslkit_app.files.sparse import LABEL
from sslkit_app.files.spool import TableFile
from sslkit_app.files.table import Cells, folded, listed

ACCEPT, REJECT, IGNORE = VERDICTS = "accept", "reject", "ignore"
# These kinds of Label Studio's label a whole task.
CONTROLS = "choices", "taxonomy", "rating", "number"


@dataclass(frozen=True)
class Export:
    """One tool's form of export.

    `matches` knows it by its table, and `bookkeeping` matches the names of the columns that tell of
    the labeling and not of the row. `labels` takes the name that the user gave to the labels, and
    returns None if the file has none such.
    """

    matches: Callable[[TableFile], bool]
    bookkeeping: str
    labels: Callable[[TableFile, str], Cells | None]

    def own_columns(self, names: list[str]) -> list[str]:
        return [name for name in names if re.fullmatch(self.bookkeeping, name)]


def export_in(table: TableFile) -> Export | None:
    """Return the form of export that the table has, if any."""
    return next((export for export in EXPORTS if export.matches(table)), None)


def column_of(table: TableFile, name: str) -> Cells | None:
    """Return the column of this name, if there is one."""
    return table.cells(table.head.find(name)) if table.head.has(name) else None


def _texts(table: TableFile, name: str) -> list[str]:
    """Return a column's cell for each row, which is empty if there is no such column."""
    cells = column_of(table, name)
    return cells.by_row() if cells else [""] * len(table)


def _cells(table: TableFile, name: str, texts: list[str]) -> Cells:
    return Cells.of(name, pa.array(texts, TEXT), table.rows)


def _has(table: TableFile, *names: str) -> bool:
    return set(names) <= set(table.head.names)


def _is_label_studio_json(table: TableFile) -> bool:
    return _has(table, "annotations") and any(name.startswith("data.") for name in table.head.names)


def _label_studio_json(table: TableFile, name: str) -> Cells | None:
    """Return each task's commonest answer to the control `name`, or to the only control."""
    try:
        tasks = [_submitted(json.loads(text or "[]")) for text in _texts(table, "annotations")]
    except (ValueError, TypeError, KeyError, AttributeError):
        raise ValueError("The column 'annotations' is not as Label Studio writes it.") from None
    controls = sorted({control for answers in tasks for answer in answers for control in answer})
    named = [control for control in controls if folded(control) == folded(name)]
    if not named and (name != LABEL or not controls):
        return column_of(table, name)
    if not named and len(controls) > 1:
        raise ValueError(f"The annotations answer {listed(controls)}. Name one with --label.")
    control, texts, tied_rows = (named or controls)[0], [], []
    for row, answers in zip(table.rows.tolist(), tasks, strict=True):
        votes = Counter(as_json(sorted(answer.get(control, []))) for answer in answers)
        ranked = [*votes.most_common(2), ("", 0)]
        is_tied = len(votes) > 1 and ranked[0][1] == ranked[1][1]
        tied_rows += [row] * is_tied
        texts.append("" if is_tied else ranked[0][0])
    if tied_rows:
        warnings.warn(f"Rows whose annotators are evenly split have no label: {listed(tied_rows)}.")
    return _cells(table, control, texts)


def _submitted(annotations: list[dict[str, Any]]) -> list[dict[str, list[str]]]:
    """Return the labels by control of the annotations that count: not skipped, nor overruled."""
    kept = [
        entry for entry in annotations if not (entry.get("was_cancelled") or entry.get("skipped"))
    ]
    return [
        {
            result["from_name"]: labels_in(result["value"])
            for result in entry["result"]
            if result.get("type") in CONTROLS
        }
        for entry in [entry for entry in kept if entry.get("ground_truth")] or kept
    ]


def _label_studio_flat(table: TableFile, name: str) -> Cells | None:
    """Return the labels in CSV or JSON-MIN. An annotation that chose nothing has no tag."""
    nested = f"{name}.choices"  # JSON-MIN has one choice as a string, and several in an object.
    if not table.head.has(name) and not table.head.has(nested):
        return None
    rows = zip(*(_texts(table, key) for key in (name, nested, "annotation_id")), strict=True)
    texts = []
    for choice, choices, annotation in rows:
        if choice and items_of(choice) is None:  # Its commas part nothing.
            choice = as_json([choice])
        texts.append(choice or choices or ("[]" if annotation else ""))
    return _cells(table, name, texts)


def _is_prodigy(table: TableFile) -> bool:
    if not _has(table, "answer"):
        return False
    if _has(table, "_task_hash") or _has(table, "_input_hash"):
        return True
    has_question = _has(table, "label") or _has(table, "accept")
    is_likely = table.style.format == "json" and has_question
    return is_likely and set() < set(_texts(table, "answer")) - {""} <= set(VERDICTS)


def _prodigy(table: TableFile, name: str) -> Cells | None:
    """Return what was accepted. Yes-or-no questions on one input are rows of their own there."""
    verdicts = _texts(table, "answer")
    if folded(name) == "answer":
        return _cells(table, name, ["" if verdict == IGNORE else verdict for verdict in verdicts])
    if folded(name) not in (LABEL, ACCEPT):
        return column_of(table, name)
    asked, chosen, inputs = (_texts(table, key) for key in (LABEL, ACCEPT, "_input_hash"))
    keys = [key or position for position, key in enumerate(inputs)]
    confirmed: defaultdict[Any, set[str]] = defaultdict(set)
    for key, label, verdict in zip(keys, asked, verdicts, strict=True):
        if label and verdict not in (REJECT, IGNORE):
            confirmed[key].add(label)
    texts = [
        ""
        if verdict in (REJECT, IGNORE)
        else choices or (label and as_json(sorted(confirmed[key])))
        for key, label, choices, verdict in zip(keys, asked, chosen, verdicts, strict=True)
    ]
    return _cells(table, name, texts)


def _is_doccano(table: TableFile) -> bool:
    """Older versions write no Comments, but in JSON they have a list of labels in every row."""
    if not (_has(table, "id", LABEL, "text") or _has(table, "id", LABEL, "data")):
        return False
    if _has(table, "Comments"):
        return True
    return table.style.format == "json" and all(text[:1] == "[" for text in _texts(table, LABEL))


def _doccano(table: TableFile, name: str) -> Cells | None:
    """Return the labels. A row that nobody has labeled has an empty list."""
    cells = column_of(table, name)
    if cells is None or folded(name) != LABEL:
        return cells
    if any(map(JOINING_HASH.search, cells.values)):
        cells = split_at_hashes(cells)
    return cells.without(cells.where("[]".__eq__))


EXPORTS = [
    Export(_is_label_studio_json, r"(?!data\.).*", _label_studio_json),
    Export(
        lambda table: _has(table, "annotator", "annotation_id"),
        r"id|annotator|annotation_id|(created|updated)_at|lead_time|agreement|history|.*\.choices",
        _label_studio_flat,
    ),
    Export(
        _is_prodigy,
        r"_.*|answer|accept|label|options|config\..*|(meta\.)?(score|pattern)|priority|spans|tokens"
        r"|flagged",
        _prodigy,
    ),
    Export(_is_doccano, r"id|Comments", _doccano),
]
