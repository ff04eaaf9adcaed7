"""What every default estimator reports. Each has a subclass with its own figures."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

from sslcore.base.findings import Finding, listing
from sslcore.pipeline.assessment import Assessment, CandidateSummary
from sslcore.pipeline.evidence import Evidence
from sslkit.auto.report_text import Section, as_html, as_text
from sslkit.auto.sampling import Sample
from sslkit.auto.wording import ADVICE, NOTES, worded
from sslkit.encoding import TableEncoder

MAX_COLUMNS = 8  # The report names so many columns of a kind.
MAX_SUSPECTS = 100  # A finding holds the positions of so many suspect labels.


@dataclass(frozen=True, repr=False, kw_only=True)
class BaseReport:
    """The figures of a fit. `advice` and `notes` are its `findings` in words."""

    n_labeled: Annotated[int, lambda n, sizes: sizes.meet("labeled", n)]
    n_unlabeled: Annotated[int, lambda n, sizes: sizes.meet("rows", sizes["labeled"] + n)]
    scaling: str
    columns: dict[Any, str]
    candidates: dict[str, CandidateSummary]
    verdict: str
    n_random: int | None = None
    findings: tuple[Finding, ...] = ()
    advice: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    _error_heading: ClassVar[str] = "error"

    def worded(self, templates: Mapping[str, str]) -> Self:
        """Return the report with other words for some findings.

        Each key is a finding's code, and its value is a format string of that finding's values.
        """
        advice, notes = (worded(self.findings, table, templates) for table in (ADVICE, NOTES))
        return replace(self, advice=advice, notes=notes)

    def _completed(self, sample: Sample, encoder: TableEncoder) -> Self:
        """The report with whatever it shows of the user's own rows."""
        return self

    def _headline(self) -> Iterator[Section]:
        """The task's own figures."""
        yield from ()

    def _gain(self) -> Iterator[str]:
        """What the unlabeled rows did for the model."""
        yield from ()

    def _error_text(self, error: float) -> str:
        return f"{error:.1%}"

    def _sections(self) -> Iterator[Section]:
        """The figures and the advice, and then how the model was made."""
        yield from self._headline()
        yield from self.advice
        yield from self._gain()
        rows = f"{self.n_labeled:,} labeled and {self.n_unlabeled:,} unlabeled rows"
        yield f"It learned from {rows}. Features: {self.scaling}."
        yield from self._column_lines()
        yield from self.notes
        lines: list[tuple[str, ...]] = []
        for name, summary in sorted(self.candidates.items(), key=lambda pair: -pair[1].weight):
            error = "?" if summary.error is None else self._error_text(summary.error)
            learns_on = "all rows" if summary.uses_unlabeled else "labels"
            lines.append((name, learns_on, f"{summary.weight:.2f}", error))
        yield [("method tried", "learns on", "weight", self._error_heading), *lines]

    def _column_lines(self) -> Iterator[str]:
        """A line for each kind of column, unless all are of one kind."""
        kinds = dict.fromkeys(self.columns.values())
        for kind in kinds if len(kinds.keys() - {"constant"}) > 1 else ():
            names = [repr(name) for name in self.columns if self.columns[name] == kind]
            yield f"Read as {kind}: {listing(names, MAX_COLUMNS)}."

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())


def report_on(
    kind: type[BaseReport],
    assessment: Assessment,
    evidence: Evidence,
    sample: Sample,
    encoder: TableEncoder,
) -> BaseReport:
    findings, suspects = list(assessment.findings), evidence.suspects
    if count := suspects.n_clear:
        values = {"count": count, "rows": suspects.rows[: min(count, MAX_SUSPECTS)].tolist()}
        findings.append(Finding("suspect_label" if count == 1 else "suspect_labels", values))
    is_grown = any(finding.code == "larger_pool" for finding in findings)
    if len(sample.positions) < sample.n_labeled + sample.n_unlabeled and not is_grown:
        n_labeled = len(evidence.labeled.rows)
        values = {"n_labeled": n_labeled, "n_unlabeled": len(sample.positions) - n_labeled}
        findings.append(Finding("learned_from_sample", values))
    report = kind(
        n_labeled=sample.n_labeled,
        n_unlabeled=sample.n_unlabeled,
        scaling=encoder._summary,
        columns=dict(encoder.kinds_),
        candidates=assessment.candidates,
        verdict=assessment.verdict,
        findings=tuple(findings),
        **assessment.figures,
    )
    return report.worded({})._completed(sample, encoder)
