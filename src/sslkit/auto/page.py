"""The report as one web page, which runs no script and loads nothing."""

import os
import re
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from sslcore.pipeline.classes.overview import DOUBTFUL, MARKS, NOVEL, SUSPECT, Overview
from sslkit._base.files import replacing
from sslkit.auto import page_figures, report_text
from sslkit.encoding.preview import shortened

if TYPE_CHECKING:
    from sslkit.auto.class_report import Report

# UTF-8 or HTML cannot hold some of these, and the others would reverse the text that follows.
UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>sslkit report</title><style>
body {font: 15px/1.45 system-ui, sans-serif; color: #1d2430; background: #fff; max-width: 68rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word}
h2 {margin: 2rem 0 .3rem} p {margin: .5rem 0} summary {cursor: pointer; color: #556}
table {border-collapse: collapse; font-size: 13px; margin: .6rem 0}
th, td {text-align: left; vertical-align: top; padding: .2rem .6rem; border-bottom: 1px solid #dde}
th {background: #f2f4f7} td {max-width: 34rem}
.tex2jax_ignore td {white-space: nowrap; overflow: hidden; text-overflow: ellipsis}
.wide {overflow-x: auto} .wide table {width: 100%} .short {white-space: nowrap}
.long {overflow-wrap: anywhere; min-width: 9rem}
.map {width: 100%; border: 1px solid #dde; border-radius: 4px}
.legend {display: flex; flex-wrap: wrap; gap: .1rem 1rem; font-size: 13px; margin: .4rem 0}
.legend svg {vertical-align: -3px} .shares td {vertical-align: middle}
.shares {table-layout: fixed; width: 100%} .shares svg {display: block; overflow: visible}
</style></head><body><h1>What the model found</h1>
"""
LISTS = {
    DOUBTFUL: ("Doubtful rows", "The model is torn between classes for these."),
    NOVEL: ("Novel rows", "These seem to be of no labeled class."),
    SUSPECT: ("Suspect labels", "The other rows contradict these labels."),
}


def to_html(report: "Report", path: str | os.PathLike[str] | None, numbering: str) -> str:
    """Return the page, and write it to any `path`. `numbering` says what its row numbers count."""
    key = escape(numbering)
    page = UNPRINTABLE.sub(
        "\ufffd", HEAD + "\n".join(_sections(report, key)) + "\n</body></html>\n"
    )
    if path is not None:
        with replacing(path) as stream:
            stream.write(page.encode())
    return page


def _sections(report: "Report", key: str) -> Iterator[str]:
    names = [escape(shortened(name, 60)) for name in report.class_prior]
    yield report_text.as_html(report._sections())
    yield "<h2>Map of the rows</h2>"
    if overview := report.overview:
        yield (
            f"<p>The map shows {len(overview.rows):,} of the {overview.counts.sum():,} rows, "
            "coloured by their given or predicted class. Similar rows lie together; the axes and "
            "the gaps between groups mean nothing. Point at a row to see its position.</p>"
        )
        yield page_figures.map_of(overview, names)
    else:
        yield "<p>This model was fitted before sslkit kept rows for a map. Fit it again.</p>"
    yield "<h2>Class shares</h2>"
    yield page_figures.shares_of(report, names)
    if overview:
        for mark in LISTS if report.n_unlabeled else [SUSPECT]:
            yield _listing(overview, mark, report.cells, names, key)


def _listing(
    overview: Overview, mark: int, cells: list[list[str]], names: list[str], key: str
) -> str:
    """Return the heading and the table of the rows with one mark. `names` and `key` are HTML."""
    title, meaning = LISTS[mark]
    if not len(places := np.flatnonzero(overview.marks[: len(overview.guesses)] == mark)):
        return f"<h2>{title}</h2><p>No row is {MARKS[mark]}.</p>"
    has_label = mark == SUSPECT
    head = ["position", *["label"] * has_label, "guess", "confidence", *map(escape, cells[0])]
    lines = ["".join(_cell(name, "th") for name in head)]
    for at in places:
        label, guess = names[overview.classes[at]], names[overview.guesses[at]]
        position, confidence = str(overview.rows[at]), f"{overview.confidence[at]:.0%}"
        line = [position, *[label] * has_label, guess, confidence, *map(escape, cells[1 + at])]
        lines.append("".join(map(_cell, line)))
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    count = f"The worst {len(places)} of {overview.counts[mark]:,} are listed. "
    note = f"{meaning} {count * int(len(places) < overview.counts[mark])}{key}"
    return f'<h2>{title}</h2><p>{note}</p><div class="wide"><table>{body}</table></div>'


def _cell(html: str, tag: str = "td") -> str:
    return f'<{tag} class="{"short" if len(html) <= 24 else "long"}">{html}</{tag}>'
