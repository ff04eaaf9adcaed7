"""The answers that people, rules and models have given about some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sslcore.base.types import Floats, Indices, Mask


class Origin(IntEnum):
    """How an answer came about."""

    BROUGHT = 0  # The user gave it, and its row may have been chosen in any way.
    AUDIT = 1  # Its row was drawn at random.
    GUESSED = 2  # It comes from a rule or the like, so it may teach but not judge.
    HINTED = 3  # It is a vote or a set of classes, and leaves its row unlabeled.


@dataclass(frozen=True)
class Annotations:
    """One entry for each answer, so that a row may have none or several.

    Attributes
    ----------
    rows : (n_answers,)
        The user's positions, in ascending order.
    values : (n_values, n_outputs)
        The values that an answer can have. A class has a 1 in its column, and a set of classes in
        each of theirs. A number is a single column. Tags are 1, 0, or NaN where not known.
    codes : (n_answers,)
        Each answer's place among the `values`.
    sources : (n_answers,)
        Who gave it. Source 0 is the user's y.
    weights : (n_answers,)
        How much it counts, which is more than 0.
    origins : (n_answers,)
        Its `Origin`.
    """

    rows: Indices
    values: Floats
    codes: Indices
    sources: NDArray[np.int32]
    weights: Floats
    origins: NDArray[np.int8]

    @classmethod
    def of(
        cls,
        rows: Indices,
        values: Floats,
        codes: Indices | None = None,
        weights: Floats | None = None,
    ) -> Self:
        """Answers that the user brought in y. Without `codes`, each has its own row of `values`."""
        n = len(rows)
        return cls(
            rows=rows,
            values=values,
            codes=np.arange(n) if codes is None else codes,
            sources=np.zeros(n, np.int32),
            weights=np.ones(n) if weights is None else weights,
            origins=np.full(n, Origin.BROUGHT, np.int8),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The answers of all the parts, which have the same `values`."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("rows", "codes", "sources", "weights", "origins")
        }
        return replace(parts[0], **columns)[np.argsort(columns["rows"], kind="stable")]

    def voted_by(self, source: int) -> Self:
        """The same answers as the votes of this source."""
        sources = np.full_like(self.sources, source)
        origins = np.full_like(self.origins, Origin.HINTED)
        return replace(self, sources=sources, origins=origins)

    @property
    def labels(self) -> Self:
        """The answers that label their rows."""
        return self[self.origins != Origin.HINTED]

    @property
    def hints(self) -> Self:
        return self[self.origins == Origin.HINTED]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, answers: Indices | Mask | slice) -> Self:
        return replace(
            self,
            rows=self.rows[answers],
            codes=self.codes[answers],
            sources=self.sources[answers],
            weights=self.weights[answers],
            origins=self.origins[answers],
        )

    def among(self, positions: Indices) -> Self:
        """The answers about the rows at these ascending positions."""
        if not len(positions):
            return self[:0]
        near = self[slice(*self.rows.searchsorted([positions[0], positions[-1] + 1]))]
        return near[positions[positions.searchsorted(near.rows)] == near.rows]

    def dense(self, positions: Indices) -> Floats:
        """The mean answer about each of these rows, (n_rows, n_outputs), or NaN if it has none."""
        labeled, means, _ = self.by_row(positions)
        values = np.full((len(positions), means.shape[1]), np.nan)
        values[labeled] = means
        return values

    def by_row(self, positions: Indices) -> tuple[Indices, Floats, Floats]:
        """Merge the labels of each of the rows at these ascending positions.

        Returns
        -------
        labeled : (n_labeled,)
            The places among `positions` of the rows that have an answer.
        means : (n_labeled, n_outputs)
            The weighted mean of a row's answers, with NaN in a cell that none of them knows.
        weights : (n_labeled,)
            The weight of a row's heaviest answer.
        """
        answers = self.among(positions).labels
        labeled, row_ids = np.unique(positions.searchsorted(answers.rows), return_inverse=True)
        if len(labeled) == len(answers):
            return labeled, self.values[answers.codes], answers.weights
        shape = len(labeled), len(self.values)
        votes = sp.csr_array((answers.weights, (row_ids, answers.codes)), shape)
        with np.errstate(invalid="ignore"):
            means = votes @ np.nan_to_num(self.values) / (votes @ ~np.isnan(self.values))
        weights = np.zeros(len(labeled))
        np.maximum.at(weights, row_ids, answers.weights)
        return labeled, means, weights
