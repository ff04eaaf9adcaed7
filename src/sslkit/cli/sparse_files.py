"""The reading of SVMlight's and LIBSVM's text, and of SVMlin's pair of files."""

import io
import re
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from sslcore._base.types import Matrix
from sslkit.cli.source import FIRST_ROW, Source
from sslkit.tables.table import Table

LABEL = "label"
MAX_INDEX = 2**25  # A linear model holds a number for every index up to the largest.
FORM = "Each line is a label and then index:value pairs, by rising index."


@dataclass(frozen=True)
class SparseFile:
    """This is a sparse file, whose index i is column i of X. `table` has its lines and labels."""

    X: Matrix
    table: Table

    @classmethod
    def of(cls, source: Source, label_name: str | None, encoding: str) -> Self:
        lines = source.data.splitlines()
        label_file = Source.of(label_name, encoding) if label_name else None
        first = FIRST_ROW.search(source.data)
        has_labels = not first or b":" not in first[0].split()[0]
        if label_file and has_labels:
            raise ValueError(f"{source.name} has its own labels, so it takes no --label-file.")
        if not has_labels:
            lines = _with_labels(lines, source, label_file)
        numbers = [n for n, line in enumerate(lines, 1) if line.lstrip()[:1] not in (b"", b"#")]
        lines = [lines[n - 1] for n in numbers]
        try:
            X = _parsed(lines)
        except (ValueError, OverflowError):
            place, problem = _first_fault(lines)
            raise ValueError(f"Line {numbers[place]} of {source.name}: {problem}") from None
        labels = [re.split(rb"[\s#]", line.lstrip(), maxsplit=1)[0].decode() for line in lines]
        columns = {LABEL: labels} if has_labels or label_file else {}
        return cls(X, Table(pd.DataFrame(columns, index=numbers, dtype=object)))

    @property
    def first_index(self) -> int:
        """The first index is 1 unless the file uses 0, which is how scikit-learn reads it."""
        return int(self.X.indices.min(initial=1) > 0 and self.X.shape[1] > 1)

    def columns(self, first: int, count: int) -> Matrix:
        X = self.X[:, first:]
        X.resize(X.shape[0], count)
        if X.nnz < self.X.nnz:
            warnings.warn(
                f"The model has the indices {first} to {first + count - 1:,}. Values outside them "
                f"were left out: {self.X.nnz - X.nnz:,}.",
                stacklevel=2,
            )
        return X


def _with_labels(lines: list[bytes], source: Source, label_file: Source | None) -> list[bytes]:
    """Put a label before each line. For SVMlin a blank line is a row, unless it ends the file."""
    n_filled = max(n for n, line in enumerate(lines, 1) if line.strip())
    labels = label_file.data.split() if label_file else [b"0"] * n_filled
    if label_file and not n_filled <= len(labels) <= len(lines):
        raise ValueError(
            f"{source.name} has {n_filled:,} lines, but {label_file.name} has {len(labels):,} "
            "labels. Give each line one, and 0 if it is unlabeled."
        )
    return [b"%s %s" % pair for pair in zip(labels, lines, strict=False)]


def _parsed(lines: list[bytes]) -> Matrix:
    X: Any = load_svmlight_file(io.BytesIO(b"\n".join(lines)), zero_based=True)[0]
    if X.shape[1] > MAX_INDEX + 1:
        raise OverflowError
    if not np.isfinite(X.data).all():
        raise ValueError("a value is NaN or infinite")
    return sp.csr_array(X)


def _first_fault(lines: list[bytes]) -> tuple[int, str]:
    """Return the first bad line and its fault, by bisection since the reader names no line."""
    low, high, problem = 0, len(lines), ""
    while high > low:
        middle = (low + high + 1) // 2
        try:
            _parsed(lines[low:middle])
            low = middle
        except OverflowError:
            high, problem = middle - 1, f"an index is over {MAX_INDEX:,}. Number the features anew."
        except ValueError as error:
            high, problem = middle - 1, f"{str(error).rstrip('.')[:200]}. {FORM}"
    return low, problem
