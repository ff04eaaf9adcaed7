"""The reading of SVMlight's and LIBSVM's text, and of SVMlin's pair of files."""

import io
import re
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from sslkit_app.files.arrays import TEXT, Heading
from sslkit_app.files.source import FIRST_ROW, Source
from sslkit_app.files.spool import Spool, TableFile
from sslkit_app.files.table import Style
from sslkit_app.files.types import Floats

LABEL = "label"
MAX_INDEX = 2**25  # A linear model holds a number for every index up to the largest.
FORM = "Each line is a label and then index:value pairs, by rising index."
LEADING_LABEL = re.compile(r"([^\s#:]*(?![^\s#])|)\s*(.*)", re.DOTALL)  # It may be missing.
LABELED_ROW = re.compile(r"\s*[^\s#:]+\s+[^\s#]")
COST = re.compile(r"(?<!\S)cost:([^\s#]*)")
STATED_BASE = re.compile(r"#.*indices are (zero|one)-based")  # scikit-learn writes this comment.


@dataclass(frozen=True)
class SparseFile:
    """A sparse file, whose index i is column i of X. `table` has its labels.

    `features` (n,) are the lines after their labels, and `costs` (n,) are SVMlight's weights of the
    rows, if any has one. `stated_base` is the first index, if the user or a comment named it.
    """

    X: sp.csr_array
    table: TableFile
    features: list[str]
    costs: Floats | None
    stated_base: int | None

    @classmethod
    def read(cls, spool: Spool, label_file: Source | None, base: int | None) -> Self:
        source = spool.source
        head, lines = "".join(source.head), list(source.lines())
        if base is None and (stated := STATED_BASE.search(head)):
            base = int(stated[1] == "one")
        has_labels = any(map(LABELED_ROW.match, lines)) or not FIRST_ROW.search(head)
        if label_file and has_labels:
            raise ValueError(f"{source.name} has its own labels, so it takes no --label-file.")
        if not has_labels:
            lines = _with_labels(lines, source, label_file)
        numbers = [n for n, line in enumerate(lines, 1) if line.lstrip()[:1] not in ("", "#")]
        lines = [lines[n - 1].strip() for n in numbers]
        try:
            X, costs = _parsed(lines, base)
        except (ValueError, OverflowError):
            place, problem = _first_fault(lines, base)
            raise ValueError(f"Line {numbers[place]} of {source.name}: {problem}") from None
        parts = [LEADING_LABEL.split(line, maxsplit=1)[1:3] for line in lines]
        spool.add({LABEL: pa.array([label for label, _ in parts], TEXT)}, numbers)
        headings = {LABEL: Heading(LABEL)} if has_labels or label_file else {}
        table = TableFile(spool, headings, Style("sparse", has_mark=source.has_mark))
        return cls(X, table, [features for _, features in parts], costs, base)

    @property
    def first_index(self) -> int:
        """The stated one, or else 1 if the file never uses 0, as scikit-learn reads it."""
        if self.stated_base is not None:
            return self.stated_base
        return int(self.X.indices.min(initial=1) > 0 and self.X.shape[1] > 1)

    def columns(self, known_first: int | None, count: int) -> sp.csr_array:
        """Return the rows for a model of `count` columns, which may know its own first index."""
        first = (
            self.first_index if known_first is None or self.stated_base is not None else known_first
        )
        if known_first is self.stated_base is None and first == 1 and self.X.shape[1] <= count:
            warnings.warn(
                "The file's indices fit the model whether they start at 0 or at 1, and are read as "
                "starting at 1. If scikit-learn wrote the file, pass --first-index 0; otherwise "
                "--first-index 1 ends this warning."
            )
        X = self.X[:, first:]
        X.resize(X.shape[0], count)
        if X.nnz < self.X.nnz:
            warnings.warn(
                f"The model has the indices {first} to {first + count - 1:,}. Values outside them "
                f"were left out: {self.X.nnz - X.nnz:,}. If the file's indices start at "
                f"{1 - first}, pass --first-index {1 - first}."
            )
        return X


def _with_labels(lines: list[str], source: Source, label_file: Source | None) -> list[str]:
    """Put a label before each line. For SVMlin a blank line is a row, unless it ends the file."""
    n_filled = max(n for n, line in enumerate(lines, 1) if line.strip())
    labels = "".join(label_file.lines()).split() if label_file else ["0"] * n_filled
    if label_file and not n_filled <= len(labels) <= len(lines):
        raise ValueError(
            f"{source.name} has {n_filled:,} lines, but {label_file.name} has {len(labels):,} "
            "labels. Give each line one, and 0 if it is unlabeled."
        )
    return [f"{label} {line}" for label, line in zip(labels, lines, strict=False)]


def _parsed(lines: list[str], base: int | None) -> tuple[sp.csr_array, Floats | None]:
    """Return the rows, and their costs if any has one."""
    text, costs = "\n".join(lines), None
    if "cost:" in text:
        fields = [COST.search(line.partition("#")[0]) for line in lines]
        costs = (
            np.array([float(cost[1]) if cost else 1 for cost in fields]) if any(fields) else None
        )
        if costs is not None and not (np.isfinite(costs) & (costs >= 0)).all():
            raise ValueError("a cost is negative, NaN or infinite")
        text = COST.sub("", text)
    X: Any = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True, multilabel=True)[0]
    if X.shape[1] > MAX_INDEX + 1:
        raise OverflowError
    if not np.isfinite(X.data).all():
        raise ValueError("a value is NaN or infinite")
    if base == 1 and X.indices.min(initial=1) == 0:
        raise ValueError("an index is 0, though the first is said to be 1 (--first-index)")
    return sp.csr_array(X), costs


def _first_fault(lines: list[str], base: int | None) -> tuple[int, str]:
    """Return the first bad line and its fault, by bisection since the reader names no line."""
    low, high, problem = 0, len(lines), ""
    while high > low:
        middle = (low + high + 1) // 2
        try:
            _parsed(lines[low:middle], base)
            low = middle
        except OverflowError:
            high, problem = middle - 1, f"an index is over {MAX_INDEX:,}. Number the features anew."
        except ValueError as error:
            high, problem = middle - 1, f"{str(error).rstrip('.')[:200]}. {FORM}"
    return low, problem
