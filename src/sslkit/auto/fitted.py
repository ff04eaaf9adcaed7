"""A fitted default applied to the user's rows: by blocks on all cores, or lazily on Dask."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslcore.base.schema import shares, stored
from sslcore.base.shards import Columns
from sslcore.base.types import Floats, Indices, Matrix
from sslcore.pipeline.model import Model
from sslkit._base.rows import Batch, loaded, rows_from, size_of
from sslkit._base.validation import is_dask
from sslkit.encoding import TableEncoder
from sslkit.encoding.reading import read

FEW_ROWS = 4096  # So many rows are not worth cutting into blocks.

# It maps the model, and its outputs and novelty for some rows, to arrays with an entry for each.
Finish: TypeAlias = Callable[[Any, Floats, Floats], Columns]


@stored()
@dataclass(frozen=True)
class FittedModel:
    """All that it takes to predict, which is all that a cluster's workers are sent."""

    encoder: Annotated[TableEncoder, shares("x")]
    model: Annotated[Model, shares("d=x k z")]

    def apply(self, finish: Finish, X: Any) -> Columns:
        """Compute the outputs of any number of rows, and `finish` them."""
        like = finish(self.model, np.empty((0, self.model.n_outputs)), np.empty(0))
        return self.by_blocks(partial(self._finished, finish), X, like)

    def by_blocks(self, work: Callable[[Any], Columns], X: Any, like: Columns) -> Columns:
        """Do some work on each block of X's rows. `like` is its result for no rows."""
        if not is_dask(X) and size_of(X)[0] <= FEW_ROWS:
            return work(X)
        if is_dask(X) and X.ndim == 2:  # Wrong columns are refused now, and not when computed.
            row, names = np.zeros((1, X.shape[1])), getattr(X, "columns", None)
            self.encoder._aligned(read(row if names is None else pd.DataFrame(row, columns=names)))
        return rows_from(X, is_counted=False).shards().map_rows(partial(_on_X, work), like)

    def _finished(self, finish: Finish, X: Any) -> Columns:
        return finish(self.model, *self.model(*encoded(self.encoder, X, are_new=True)))


def encoded(encoder: TableEncoder, X: Any, *, are_new: bool = False) -> tuple[Matrix, Indices]:
    """Return the features of X, and the positions of its rows that are all gaps."""
    table = read(loaded(X))
    return encoder._transform(table, are_new=are_new), encoder._empty_rows(table)


def outputs_and_novelty(model: Model, outputs: Floats, novelty: Floats) -> Columns:
    return outputs, novelty


def decisions(model: Model, outputs: Floats, novelty: Floats) -> tuple[NDArray[Any]]:
    return (model.decide(outputs),)


def _on_X(work: Callable[[Any], Columns], batch: Batch) -> Columns:
    return work(batch.X)
