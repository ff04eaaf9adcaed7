"""The report of `SemiSupervisedClassifier`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

from sslcore.base.schema import Sizes, length, require, stored
from sslcore.base.schema import shares as sharing
from sslcore.base.types import Indices
from sslcore.pipeline.classes.overview import Overview
from sslcore.pipeline.evaluation.interval import Interval
from sslcore.pipeline.evaluation.paired import Comparison
from sslkit.auto import page
from sslkit.auto.report import BaseReport
from sslkit.auto.report_text import UNTESTED, VERDICTS, Section, table_of
from sslkit.auto.sampling import Sample
from sslkit.encoding import TableEncoder
from sslkit.encoding.preview import preview


def _has_its_cells(report: "Report", sizes: Sizes) -> None:
    if report.overview:
        require(
            len(report.cells) == 1 + len(report.overview.guesses), "its cells are of other rows"
        )


@stored(rule=_has_its_cells)
@dataclass(frozen=True, repr=False, kw_only=True)
class Report(BaseReport):
    """The findings of a fit. Print it, or see docs/trust.md for the fields."""

    class_prior: Annotated[dict[Any, float], length("k")]
    prior_source: str
    comparison: Comparison | None
    accuracy: Interval | None = None
    shares: dict[Any, Interval] = field(default_factory=dict)
    intervals_hold: bool = False
    class_errors: dict[Any, float] = field(default_factory=dict)
    novel_share: float = 0.0
    answers_needed: int | None = None
    next_batch: int = 20
    next_gain: float | None = None
    sources: dict[Any, Interval] = field(default_factory=dict)
    coverage: dict[Any, float] = field(default_factory=dict)
    overview: Annotated[Overview | None, sharing("rows k")] = None
    cells: list[Annotated[list[str], length("shown")]] = field(default_factory=list)

    def to_html(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        row_numbers: Indices | None = None,
        numbering: str = "Positions count from 0.",
    ) -> str:
        """Return one self-contained page with a map of the pool, and write it to any `path`.

        To show other numbers than the rows' positions, give `row_numbers` for all the training
        rows, and a sentence on what they count as `numbering`.
        """
        overview = self.overview
        if overview and row_numbers is not None:
            overview = replace(overview, rows=row_numbers[overview.rows])
        return page.to_html(replace(self, overview=overview), path, numbering)

    def _completed(self, sample: Sample, encoder: TableEncoder) -> Self:
        assert self.overview, "every fit makes one"
        return replace(
            self,
            overview=self.overview.standing_for(self.n_labeled, self.n_unlabeled),
            cells=preview(sample.X, sample.positions.searchsorted(self.overview.listed), encoder),
        )

    def _headline(self) -> Iterator[Section]:
        if accuracy := self.accuracy:
            trust = "95% interval" if self.intervals_hold else "a rough range"
            yield (
                f"About {accuracy.estimate:.0%} of the {self.n_unlabeled:,} unlabeled rows got the "
                f"right label ({trust}: {accuracy.low:.0%} to {accuracy.high:.0%})."
            )
        share = "share of unlabeled rows" if self.shares else "share assumed"
        head = ("class", share, "missed in tests")[: 3 if self.class_errors else 2]
        lines: list[tuple[str, ...]] = []
        for name, prior in self.class_prior.items():
            missed = f"{self.class_errors[name]:.0%}" if name in self.class_errors else "?"
            line = repr(name), str(self.shares.get(name, f"{prior:.0%}")), missed
            lines.append(line[: len(head)])
        yield table_of(head, lines, list(self.class_prior.values()))
        if self.sources:
            lines = [
                (repr(name), f"{self.coverage[name]:.0%}", str(accuracy))
                for name, accuracy in self.sources.items()
            ]
            yield table_of(("source", "votes on", "is right"), lines, list(self.coverage.values()))

    def _gain(self) -> Iterator[str]:
        if (comparison := self.comparison) is None:
            yield VERDICTS.get(self.verdict, UNTESTED)
            return
        if self.verdict == "hurt" != comparison.verdict:  # All labels showed it, not the judges.
            yield VERDICTS["hurt"]
            return
        low, high = (f"{100 * end:+.1f}" for end in comparison.interval)
        yield (
            f"{VERDICTS.get(self.verdict, 'The gain from the unlabeled rows is not certain.')} "
            f"They likely changed the accuracy by {100 * comparison.gain:+.1f} points (95% "
            f"interval: {low} to {high}): on hidden labels the error is {comparison.error:.1%} "
            f"with them, and {comparison.supervised_error:.1%} for the best method without."
        )
