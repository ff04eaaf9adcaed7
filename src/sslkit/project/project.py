"""The labeling loop: ask, tell, and fit again."""

import os
import threading
from collections.abc import Set
from functools import cached_property, partial
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from sslcore.base.types import Floats, Indices, Mask
from sslcore.pipeline.active.audit import AUDIT_SHARE, audit_keys, audit_slots
from sslkit._base.findings import FindingError
from sslkit._base.rows import size_of, sized
from sslkit._base.validation import (
    check_choice,
    check_count,
    check_label_count,
    check_number,
    is_dask,
    paired,
)
from sslkit.auto.classifier import SemiSupervisedClassifier
from sslkit.auto.multilabel import MultiLabelClassifier
from sslkit.auto.regressor import SemiSupervisedRegressor
from sslkit.auto.sampling import is_large
from sslkit.auto.suggestion import covering_pool
from sslkit.encoding import TableEncoder
from sslkit.project.answer_checks import (
    check_names,
    read_answers,
    read_classes,
    read_positions,
)
from sslkit.project.given import GivenLabels
from sslkit.project.ledger import Entry, Ledger, is_exact, names_in
from sslkit.project.rounds import AHEAD, AUDIT, QuestionQueue, Round
from sslkit.project.row_digests import change_between, row_digests
from sslkit.project.store import Store, now

ESTIMATORS: dict[str, Any] = {
    "class": SemiSupervisedClassifier,
    "tags": MultiLabelClassifier,
    "number": SemiSupervisedRegressor,
}
CHANGED = (
    "The row at position {row} {change} since it was answered in {path}. Answered rows that "
    "differ: {count:,}. Undo the edit or the sorting; or to withdraw their answers, pass "
    "drop_changed=True."
)


class Project:
    """Some rows, the answers about them so far, and the model of those answers.

    Every answer is in the file before `tell` returns. Several people and processes may use it at
    once. A row is known by its position, and rows may be appended between sessions.

    Parameters
    ----------
    path : str, path or None
        The project's SQLite file, which is made if need be. With None, nothing is stored.
    rows : DataFrame, list of texts, array, sparse matrix or RowSource
        As X of `SemiSupervisedClassifier`. They are not stored, and those that have answers must
        stay as they are.
    classes : list, {class: description} or None, default=None
        The classes or tags, outside which no answer is taken. The file remembers them. If there is
        no such list, every new answer is a new class.
    encoder : TableEncoder or None, default=None
    task : {"class", "tags", "number"} or None, default=None
        What an answer is. None is what the file remembers, or for a new one "class".
    drop_changed : bool, default=False
        Withdraw the answers to rows that have changed, in place of raising an error.
    verbose : bool, default=False
    random_state : int, RandomState or None, default=0

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, truth = load_wine(return_X_y=True)
    >>> project = Project(None, X)
    >>> for _ in range(2):
    ...     rows = project.ask(10)
    ...     project.tell(rows, truth[rows])
    >>> len(project.answers), project.model.score(X, truth) > 0.85
    (20, True)
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None,
        rows: Any,
        *,
        classes: Any = None,
        encoder: TableEncoder | None = None,
        task: str | None = None,
        drop_changed: bool = False,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.path, self.rows, self.encoder = path, sized(rows), encoder
        self.verbose, self.random_state = verbose, random_state
        self._n_rows = 0 if is_dask(rows) else size_of(self.rows)[0]
        if not self._n_rows:
            raise ValueError("rows must be a table, texts or a matrix, not empty and not on Dask.")
        if task is not None:
            check_choice("task", task, tuple(ESTIMATORS))
        named = None if classes is None else read_classes(classes)
        self._store, self._fitting = Store(path), threading.Lock()
        self._check_rows(drop_changed)
        self._describe(task, named)
        self.start_from(np.full(self._n_rows, None))

    def start_from(self, y: Any, sample_weight: Any = None, votes: Any = None) -> Self:
        """Take the labels, weights and votes that the rows came with. They are not stored.

        A gap, or -1 among integers, is no label or vote. An answer overrules a label.
        """
        y, sample_weight = paired(self.rows, y, sample_weight)
        check_label_count(range(self._n_rows), y)
        given = GivenLabels.read(y, sample_weight, votes, self.task)
        check_names(given.classes, self.named_classes, is_closed=bool(self.named_classes))
        self._given = given
        self._round: Round | None = None
        self._queue = QuestionQueue([], [])
        return self

    def ask(
        self, n: int = 10, by: str | None = None, *, audit: float | None = None, wait: bool = True
    ) -> Indices:
        """Return the positions of the n rows to label next, or of all that are left.

        Parameters
        ----------
        n : int, default=10
        by : str or None, default=None
            Who is asked. Rows that were put to somebody else come only when no other is left.
        audit : float or None, default=None
            The share of the rows that is drawn at random, as in `suggest`.
        wait : bool, default=True
            Fit first, if there are new answers. With False it returns at once: the person's open
            questions, then the rows that `refit` has made ready, and then random ones.
        """
        check_count("n", n)
        check_number("audit", share := AUDIT_SHARE if audit is None else audit, "[0, 1]")
        pick = self._current_round().pick if wait else partial(self._pick_at_once, by)
        while True:
            answered, questions = self._store.ledger().standing.keys(), self._store.questions()
            taken = {row for row, question in questions.items() if question.by != by}
            picks = pick(int(n), float(share), answered | taken)
            if not picks and taken - answered:
                picks = pick(int(n), float(share), answered)
            with self._store.transaction():
                latest = self._store.questions()
                if all(latest.get(row) == questions.get(row) for row in picks):  # or pick again
                    new = {row: way for row, way in picks.items() if latest.get(row) != (by, way)}
                    self._store.put(new, by)
                    return np.array(list(picks), np.intp)

    def tell(
        self, rows: Any, answers: Any, by: str | None = None, *, picked: str | None = None
    ) -> None:
        """Store an answer for each of the rows: all of them, or after an error none.

        Parameters
        ----------
        rows : positions
        answers : sequence
            Each is a class, a set of classes of which one is right, or None to skip the row; or by
            the task a set of tags, or a number. It replaces this person's earlier answer.
        by : str or None, default=None
        picked : str or None, default=None
            How the rows were found, if not by `ask`. With "conflict" or "suspect", the answers
            overrule everybody's earlier ones.
        """
        if not all(isinstance(text, str | None) for text in (by, picked)):
            raise TypeError(f"by and picked must be strings or None, got {by!r} and {picked!r}.")
        if not is_list_like(rows):
            rows, answers = [rows], [answers]
        positions = read_positions(rows, self._n_rows)
        answers = read_answers(answers, len(positions), self.task)
        if not answers:
            return
        is_stored = self.path is not None
        digests = row_digests(self.rows, positions) if is_stored else [{}] * len(positions)
        with self._store.transaction():
            if (ledger := self._store.ledger()).task != "number":
                names = [name for cell in answers if cell is not None for name in names_in(cell)]
                check_names(names, ledger.named or self.classes, is_closed=bool(ledger.named))
            ways = {row: question.picked for row, question in self._store.questions().items()}
            entries = [
                Entry(row, answer, by, now(), picked or ways.get(row, "chosen"))
                for row, answer in zip(positions.tolist(), answers, strict=True)
            ]
            self._store.add(entries, digests)

    def undo(self, by: str | None = None) -> Indices:
        """Withdraw this person's last `tell`, or with None anybody's, and return its rows."""
        with self._store.transaction():
            if rows := self._store.last_answers(by):
                self._store.withdraw(list(rows))
        return np.array(list(rows.values()), np.intp)

    def add_classes(self, classes: Any) -> None:
        """Add names to the list of classes. If there is no list, any answer is taken already."""
        with self._store.transaction():
            ledger, added = self._store.ledger(), read_classes(classes)
            if ledger.named and added.keys() - ledger.named.keys():
                check_names(added, ledger.named, is_closed=False)
                self._store.describe(ledger.task, ledger.named | added | ledger.named)

    def refit(self) -> Any:
        """Return `model`, and make rows ready for `ask(wait=False)`. Other threads may go on."""
        fitted = self._current_round()
        self._queue = fitted.queue({*self._store.ledger().standing, *self._store.questions()})
        return fitted.model

    def is_audit(self, rows: Any) -> Mask:
        """Return which rows judge the model, or soon will. Show no guess beside those."""
        questions, due = self._store.questions(), set(self._queue.audited)
        flags = [questions[row].picked == AUDIT if row in questions else row in due for row in rows]
        return np.array(flags, bool)

    @property
    def task(self) -> str:
        return self._store.ledger().task

    @property
    def revision(self) -> int:
        """A number that grows whenever any process changes the answers or the classes."""
        return self._store.ledger().revision

    @property
    def classes(self) -> dict[Any, str]:
        """The classes or tags so far, with their descriptions, in a lasting order."""
        ledger = self._store.ledger()
        used = [] if ledger.task == "number" else [*self._given.classes, *ledger.used]
        return {name: ledger.named.get(name, "") for name in [*ledger.named, *used]}

    @property
    def named_classes(self) -> dict[Any, str]:
        """The list of classes, which is empty if none was ever given."""
        return dict(self._store.ledger().named)

    @property
    def answers(self) -> pd.DataFrame:
        """A line for each answer or skip: its `row`, `answer`, `by`, `time` and `picked`."""
        table = pd.DataFrame(self._store.ledger().entries, columns=Entry._fields, dtype=object)
        times = pd.to_datetime(table["time"], utc=True, format="ISO8601")
        return table.assign(row=table["row"].astype(np.intp), time=times)

    @property
    def standing(self) -> dict[int, dict[str | None, Any]]:
        """Each person's last answer, by row. A row that was only skipped has an empty dict."""
        return {row: dict(answers) for row, answers in self._store.ledger().standing.items()}

    @property
    def conflicts(self) -> Indices:
        """The rows on which people disagree."""
        return np.array(self._store.ledger().conflicts, np.intp)

    @property
    def labels(self) -> NDArray[Any]:
        """Each row's label, or None: what its answers agree on, or else what it came with."""
        return self._given.labels(self._store.ledger())

    @property
    def sample_weight(self) -> Floats | None:
        """The weights that go with `labels`, if the rows came with any."""
        return self._given.sample_weight(self._store.ledger())

    @property
    def votes(self) -> pd.DataFrame | None:
        """The votes that go with `labels`: those given, and each person's where they disagree."""
        return self._given.votes(self._store.ledger())

    @property
    def model(self) -> Any:
        """The default estimator, fitted to all the answers. It is None while they are too few."""
        can_fit = self._given.suffice_with(self._store.ledger())
        return self._current_round().model if can_fit else None

    @property
    def encoder_(self) -> TableEncoder:
        """The fitted encoder, which there is even before there is a model."""
        return self._current_round().encoder

    def _check_rows(self, drop_changed: bool) -> None:
        stored = self._store.digests()
        positions = np.array([row for _, row, _ in stored if row < self._n_rows], np.intp)
        current = dict(zip(positions.tolist(), row_digests(self.rows, positions), strict=True))
        changes = {
            number: (row, change)
            for number, row, before in stored
            if (change := change_between(before, current[row]) if row in current else "is gone")
        }
        if changes and drop_changed:
            with self._store.transaction():
                self._store.withdraw(list(changes))
        elif changes:
            (row, change), count = min(changes.values()), len(set(changes.values()))
            values = {"path": self.path, "row": row, "change": change, "count": count}
            raise FindingError(CHANGED.format(**values), "rows_changed", **values)

    def _describe(self, task: str | None, named: dict[Any, str] | None) -> None:
        """Store the task and the list of classes, to which those in the answers always belong."""
        ledger = self._store.ledger()
        if task not in (None, ledger.task) and ledger.entries:
            message = f"{self.path} holds answers for the task {ledger.task!r}, not {task!r}."
            raise FindingError(message, "other_task", path=self.path, task=ledger.task)
        if named:
            named = named | {name: "" for name in ledger.used if name not in named}
            check_names(named, (), is_closed=False)
        described = task or ledger.task, ledger.named if named is None else named
        if described != (ledger.task, ledger.named):
            with self._store.transaction():
                self._store.describe(*described)

    def _current_round(self) -> Round:
        with self._fitting:
            ledger = self._store.ledger()
            if self._round is None or self._round.revision != ledger.revision:
                self._round = self._fit(ledger)
            return self._round

    def _fit(self, ledger: Ledger) -> Round:
        if (model := self._fitted_model(ledger)) is not None:
            return Round(ledger.revision, model, model.encoder_)
        labeled = np.flatnonzero(self._given.is_labeled(ledger))
        pool, encoder = covering_pool(self.rows, labeled, self.encoder, self.random_state)
        return Round(ledger.revision, None, encoder, pool)

    def _fitted_model(self, ledger: Ledger) -> Any:
        if not self._given.suffice_with(ledger):
            return None
        model = ESTIMATORS[ledger.task](
            encoder=self.encoder,
            warm_start=not is_large(self.rows),  # It holds the features of all the rows.
            verbose=self.verbose,
            random_state=self.random_state,
        )
        if self._round and self._round.model is not None:  # That one may still be in use.
            model._cache_preparation = self._round.model._cache_preparation
        y, weights = self._given.labels(ledger), self._given.sample_weight(ledger)
        if ledger.task != "class":
            return model.fit(self.rows, y.astype(float) if ledger.task == "number" else y, weights)
        model.set_params(classes=ledger.named or None, unlabeled=None)
        try:
            return model.fit(self.rows, y, weights, votes=self._given.votes(ledger))
        except FindingError as error:
            if error.finding.code != "names_tell_nothing":
                raise
            return None

    def _pick_at_once(
        self, by: str | None, n: int, audit: float, closed: Set[int]
    ) -> dict[int, str]:
        def is_open(row: int) -> bool:
            return row < self._n_rows and row not in closed and not is_exact(given[row], task)

        task, given, questions = self.task, self._given.y, self._store.questions()
        picks = {row: way for row, (asked, way) in questions.items() if asked == by}
        picks = {
            row: way for row, way in picks.items() if is_open(row) and (audit < 1 or way == AUDIT)
        }
        is_audit = audit_slots(max(n - len(picks), 0), len(questions), audit)
        # A queue that is not full has every row that is worth asking about.
        later = self._audit_order if len(self._queue.audited) in (0, AHEAD) else ()
        picks |= self._queue.pick(is_audit, lambda row: row not in picks and is_open(row), later)
        return dict(islice(picks.items(), n))

    @cached_property
    def _audit_order(self) -> Indices:
        return np.argsort(audit_keys(np.arange(self._n_rows)))
