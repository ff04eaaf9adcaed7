"""What a fit of the default ends in, whatever its task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from sslcore.base.schema import array, floats, length, stored
from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Floats, Indices, Mask, Matrix


@stored("RowResults")
@dataclass(frozen=True)
class RowResults:
    """What a model says of some rows. A labeled row has its own label, and is not novel.

    `predicted` is in the user's terms. `outputs` are probabilities, or for a quantity its value.
    """

    predicted: Annotated[NDArray[Any], length("rows")]
    outputs: Annotated[Floats, floats("rows k")]
    novelty: Annotated[Floats, floats("rows")]
    is_labeled: Annotated[Mask, array("rows", np.bool_)]

    @property
    def columns(self) -> tuple[NDArray[Any], ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    def __getitem__(self, rows: slice | Indices) -> Self:
        return type(self)(*(column[rows] for column in self.columns))


@dataclass(frozen=True)
class Claim:
    """The part of a row's prediction that an explanation is about.

    outputs @ `against`, for `against` of shape (n_outputs,), rises as the claim loses support. A
    change of 1 in that is a change of `unit` in what the user reads.
    """

    label: Any
    probability: float | None
    against: Floats
    unit: float = 1.0


class Model(ABC):
    """A frozen map from encoded rows to outputs, and from those to answers."""

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @abstractmethod
    def __call__(self, X: Matrix, empty: Indices | None = None) -> tuple[Floats, Floats]:
        """Compute the outputs (n_rows, n_outputs) and the novelty (n_rows,) of new rows.

        `empty` are the rows that held nothing but gaps before they were encoded.
        """

    def if_known(self, X: Matrix) -> Floats:
        """Compute the outputs that new rows would have if none were novel."""
        return self(X)[0]

    @abstractmethod
    def decide(self, outputs: Floats, is_labeled: Mask | None = None) -> NDArray[Any]:
        """Choose each row's answer. The outputs of a row that `is_labeled` hold its label."""

    @abstractmethod
    def uncertainty(self, outputs: Floats, novelty: Floats) -> Floats:
        """Estimate how much a label of each row would teach, (n_rows,)."""

    @abstractmethod
    def claim(self, outputs: Floats) -> Claim:
        """Name what there is to explain in one row's `outputs`, of shape (n_outputs,)."""

    def as_labels(self, predicted: NDArray[Any]) -> list[Any]:
        """Give each row's answer as one Python value."""
        return list(predicted.tolist())

    def with_hints(
        self, outputs: Floats, novelty: Floats, annotations: Annotations, positions: Indices
    ) -> tuple[Floats, Floats]:
        """The outputs and the novelty of the rows at these positions, given their own hints."""
        return outputs, novelty

    def results(
        self, outputs: Floats, novelty: Floats, annotations: Annotations, positions: Indices
    ) -> RowResults:
        """Put the given labels in place of the outputs of the rows at these ascending positions."""
        labeled, given, _ = annotations.by_row(positions)
        outputs, is_labeled = outputs.copy(), np.zeros(len(positions), bool)
        outputs[labeled] = np.where(np.isnan(given), outputs[labeled], given)
        is_labeled[labeled] = True
        predicted = self.decide(outputs, is_labeled)
        return RowResults(predicted, outputs, np.where(is_labeled, 0, novelty), is_labeled)
