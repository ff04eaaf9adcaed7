"""What the command prints, in its own words rather than Python's."""

import re
import textwrap
from collections import Counter
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from sslcore._base.types import Indices
from sslkit.auto.report_notes import RANDOM_CHECK
from sslkit.tables.table import listed

WORDS = {
    r"\bsuggest\(\)": "`sslkit suggest`",
    r"\bclass_prior='(\w+)'": r"--prior \1",
    r"\bclass_prior\b(?!['_=])": "--prior",
}
PICKED = (
    "The sheets' rows are not a random sample, so the intervals above do not hold. " + RANDOM_CHECK
)
METHOD = re.compile(r"\w\(\)")


def reworded(message: str) -> str:
    """Return the message with the command's names in place of Python's."""
    for pattern, words in WORDS.items():
        message = re.sub(pattern, words, message)
    return message


def report_of(fitted: Any, rows: Indices, *, is_picked: bool) -> str:
    """Return an estimator's report, given each training row's number in the file, `rows` (n,).

    `is_picked` says that `suggest` chose labeled rows, which the fit does not always notice.
    """
    if not hasattr(fitted, "report_"):
        return f"Method: {type(fitted).__name__}."
    suspects = listed(rows[fitted.suspect_labels()].tolist())
    holds = fitted.report_.intervals_hold
    advice = [PICKED] if holds and is_picked else []
    for paragraph in map(reworded, fitted.report_.advice):
        told = re.sub(r"suspect_labels\(\)[^.]*", f"Their rows, worst first: {suspects}", paragraph)
        sentences = re.split(r"(?<=\.) ", told)
        advice.append(" ".join(one for one in sentences if not METHOD.search(one)))
    # The command lists the columns itself, since it knows of some that the estimator never saw.
    scaling = fitted.report_.scaling.partition("; left out")[0]
    report = replace(
        fitted.report_,
        advice=tuple(filter(None, advice)),
        scaling=scaling,
        columns={},
        intervals_hold=holds and not is_picked,
    )
    return str(report)


def tally(guesses: NDArray[Any]) -> str:
    """Return how many rows each class was given."""
    found = [f"{name!r} {count:,}" for name, count in sorted(Counter(guesses.tolist()).items())]
    if not found:
        return "Predicted: nothing, as every row has a label."
    return (
        f"Predicted: {', '.join(found)}. These count the guesses, wrong ones too, and are no "
        "estimate of the classes' shares."
    )


def wrapped(lines: list[str]) -> str:
    return "\n".join(textwrap.fill(line, 88, subsequent_indent="  ") for line in lines)
