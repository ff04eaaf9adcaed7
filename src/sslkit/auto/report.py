"""What a fit of `SemiSupervisedClassifier` found, as text and as HTML."""

import textwrap
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Any

from sslkit.model_selection.comparison import Comparison

MAX_SHOWN = 12  # classes
GLUE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Standing:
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
    candidates: dict[str, Standing]
    verdict: str
    comparison: Comparison | None
    notes: tuple[str, ...]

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
    **Comparison._HEADLINES,
    "hurt": "The unlabeled rows hurt, so the candidates that use them were left out.",
    "unused": "No unlabeled row was used.",
}


def _cells(tag: str, row: tuple[str, ...]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
