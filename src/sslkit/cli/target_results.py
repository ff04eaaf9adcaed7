"""The columns that OUT adds for a number or for tags."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sslkit.cli.results import CONFIDENCE, HIGH, LOW, PREDICTED, chances, with_columns
from sslkit.cli.targets import task_of
from sslkit.tables.arrays import TEXT, Heading
from sslkit.tables.table import Table

COVERAGE = 0.9
MEANINGS = {
    "number": f"About {COVERAGE:.0%} of the true values lie from {LOW!r} to {HIGH!r}.",
    "tags": f"A row's {CONFIDENCE!r} is the chance that its most doubtful tag is decided right.",
}


@dataclass(frozen=True)
class TargetResults:
    """This predicts with a fitted regressor or tagger. `point` is the decimal mark."""

    estimator: Any
    point: str = "."

    @property
    def meaning(self) -> str:
        return MEANINGS[task_of(self.estimator)]

    def added_to(self, table: Table, X: Any, given: NDArray[Any] | None = None) -> Table:
        """Return the table with the results of its rows X. A `given` target, (n,), is kept."""
        added = self.columns(X, given)
        headings = [Heading(name, stored, is_result=True) for name, (stored, _) in added.items()]
        return with_columns(table, headings, [column for _, column in added.values()])

    def columns(self, X: Any, given: NDArray[Any] | None = None) -> dict[str, tuple[str, Any]]:
        """Return each added column's type and cells, by its name."""
        return (self._numbers if task_of(self.estimator) == "number" else self._tags)(X, given)

    def _numbers(self, X: Any, given: NDArray[Any] | None) -> dict[str, tuple[str, Any]]:
        predicted, predictor = self.estimator.predict(X), self.estimator._predictor
        found = np.column_stack([predicted, predictor.intervals(predicted, COVERAGE)])
        found = found.round(5 - int(np.floor(np.log10(predictor.unit)))) + 0.0
        if given is not None:
            found = np.where(np.isnan(given)[:, None], found, given[:, None])
        texts = (pa.array(column, mask=np.isinf(column)).cast(TEXT) for column in found.T)
        cells = (pc.replace_substring(column, ".", self.point) for column in texts)
        return {
            name: ("number", own) for name, own in zip((PREDICTED, LOW, HIGH), cells, strict=True)
        }

    def _tags(self, X: Any, given: NDArray[Any] | None) -> dict[str, tuple[str, Any]]:
        probabilities, names = self.estimator.predict_proba(X), self.estimator.classes_.astype(str)
        has_tag = probabilities >= self.estimator.thresholds_
        confidence = np.where(has_tag, probabilities, 1 - probabilities).min(axis=1)
        tags = [names[row] for row in has_tag]
        for row, own in enumerate(() if given is None else given):
            if own is not None:
                tags[row], confidence[row] = sorted(own), 1
        joined = pa.array(["; ".join(own) for own in tags], TEXT)
        return {PREDICTED: ("text", joined), CONFIDENCE: chances(confidence, self.point)}
