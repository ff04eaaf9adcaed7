"""What a fit of `SemiSupervisedClassifier` found, as text and as HTML."""

import reprlib
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Any, Self

import numpy as np

from sslcore.ensemble.fit import EnsembleFit
from sslcore.ensemble.selection import least_pool
from sslcore.evaluation import paired
from sslcore.evaluation.paired import Comparison

MAX_SHOWN = 12  # classes
GLUE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class CandidateSummary:
    """A candidate's share in the blend, and its error on held-out labels if there were any."""

    uses_unlabeled: bool
    weight: float
    error: float | None


@dataclass(frozen=True, repr=False)
class Report:
    """See docs/classifier.md for the fields."""

    n_labeled: int
    n_unlabeled: int
    scaling: str
    class_prior: dict[Any, float]
    prior_source: str
    candidates: dict[str, CandidateSummary]
    verdict: str
    comparison: Comparison | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, fit: EnsembleFit, scaling: str, prior_source: str) -> Self:
        labels, found = fit.labels, fit.selection
        candidates = {
            one.candidate.name: CandidateSummary(
                one.candidate.uses_unlabeled, float(weight), found.task.error(one.held_out)
            )
            for one, weight in zip(found.results, found.weights, strict=True)
        }
        untested = "unused" if len(found.supervised) == len(found.results) else "too few labels"
        return cls(
            n_labeled=int(np.sum(~labels.pool)),
            n_unlabeled=int(np.sum(labels.pool)),
            scaling=scaling,
            class_prior=dict(zip(labels.classes.tolist(), labels.prior.tolist(), strict=True)),
            prior_source=prior_source,
            candidates=candidates,
            verdict=found.gain.verdict if found.gain else untested,
            comparison=found.gain,
            notes=(*cautions_of(fit), *_notes_of(fit, prior_source)),
        )

    def __repr__(self) -> str:
        width = max(map(len, self.candidates))
        table = [f"{a:{width}}  {b:>9}  {c:>6}  {d:>6}" for a, b, c, d in self._table()]
        above, below = (map(partial(textwrap.fill, width=88), lines) for lines in self._text())
        return "\n".join([*above, "", *table, "", *below]).replace(GLUE, " ")

    def _repr_html_(self) -> str:
        head, *body = self._table()
        rows = "".join([_cells("th", head), *(_cells("td", row) for row in body)])
        above, below = ("".join(f"<p>{escape(line)}</p>" for line in part) for part in self._text())
        # Or a notebook would typeset what stands between two $ in the classes' names.
        classes = "mathjax_ignore tex2jax_ignore"
        return f'<div class="{classes}">{above}<table>{rows}</table>{below}</div>'

    def _table(self) -> list[tuple[str, str, str, str]]:
        return [("candidate", "learns on", "weight", "error")] + [
            (
                name,
                "all rows" if one.uses_unlabeled else "labels",
                f"{one.weight:.2f}",
                "?" if one.error is None else f"{one.error:.1%}",
            )
            for name, one in self.candidates.items()
        ]

    def _text(self) -> tuple[list[str], list[str]]:
        """What stands above the table, and below it."""
        shares = [f"{name!r}:{GLUE}{share:.0%}" for name, share in self.class_prior.items()]
        if len(shares) > MAX_SHOWN:
            shares[MAX_SHOWN - 2 :] = [f"and {len(shares) - MAX_SHOWN + 2} more"]
        below = [
            f"Rows: {self.n_labeled:,} labeled and {self.n_unlabeled:,} unlabeled.",
            f"Scaling: {self.scaling}.",
            f"Class prior, {self.prior_source}: {', '.join(shares)}.",
        ]
        figures = [self.comparison._figures] if self.comparison else []
        return [HEADLINES[self.verdict], *figures], [*below, *self.notes]


HEADLINES = {
    **paired.HEADLINES,
    "hurt": "The unlabeled rows hurt, so the candidates that use them were left out.",
    "unused": "No unlabeled row was used.",
}


def cautions_of(fit: EnsembleFit) -> Iterator[str]:
    """The notes that are also warnings."""
    if (shares := fit.selection.contradiction) is not None:
        c = np.abs(shares - (prior := fit.labels.prior)).argmax()
        yield (
            "The unlabeled rows contradict the labels' class shares: "
            f"{fit.labels.classes.tolist()[c]!r} has {prior[c]:.0%} of the labels, but about "
            f"{shares[c]:.0%} of the pool. The candidates that rely on those shares were left out. "
            "Pass class_prior='estimate', or the true shares."
        )


def _notes_of(fit: EnsembleFit, prior_source: str) -> Iterator[str]:
    labels, found, task = fit.labels, fit.selection, fit.selection.task
    if found.unused_because == "small":
        yield f"It would take {least_pool(task.labels):,} unlabeled rows to learn from them."
    if found.unused_because == "apart":
        yield (
            "The labeled rows lie apart from the unlabeled ones, so the errors above may not hold "
            "for those. Label some of them: suggest() picks a few."
        )
    for name in fit.drifted:
        yield f"On all rows, {name!r} went astray, so its fit on the sample is used."
    if (error := task.error(found.blend(found.winners).held_out)) is None:
        yield "It takes two classes with two labels each to test the weights and probabilities."
        return
    if 1 - error <= 1e-9 + np.bincount(task.answers, task.importance).max() / task.importance.sum():
        yield (
            "On the hidden labels, always guessing the commonest class does as well. "
            "Label more rows, or add columns that tell the classes apart."
        )
    if len(untested := np.delete(labels.classes, np.unique(task.answers))):
        names = reprlib.repr(untested.tolist())
        yield f"The errors leave out the classes with only one label: {names}."
    if (n_tried := len(task.labels.codes)) < len(labels.codes):
        yield f"The errors are those of a trial on {n_tried:,} of the rows."
    if prior_source == "estimated":
        yield "The errors take the estimated prior for true. If classes overlap, it is rough."


def _cells(tag: str, row: tuple[str, ...]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
