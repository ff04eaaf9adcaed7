"""The answers of a project at one moment, and what they come to for each row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

# Whoever answers a row that was picked so has seen the earlier answers, and overrules them.
FINAL = "suspect", "conflict"


class Entry(NamedTuple):
    """An answer, which is a class, a frozenset of classes or of tags, a number, or None."""

    row: int
    answer: Any
    by: str | None
    time: str
    picked: str


@dataclass(frozen=True)
class Ledger:
    """The `entries` in the order of their giving. `revision` counts the project's changes.

    `named` has the listed classes with their descriptions. If it is empty, any answer is a class.
    """

    revision: int
    task: str
    named: dict[Any, str]
    entries: list[Entry]

    @cached_property
    def standing(self) -> dict[int, dict[str | None, Any]]:
        """Each person's last answer, by row. A skip yields to any answer."""
        standing: dict[int, dict[str | None, Any]] = {}
        for entry in self.entries:
            answers = standing.setdefault(entry.row, {})
            if entry.answer is not None:
                if entry.picked in FINAL:
                    answers.clear()
                answers[entry.by] = entry.answer
        return standing

    @cached_property
    def labels(self) -> dict[int, Any]:
        """What all who answered a row agree on, or None if they disagree."""
        return {
            row: self._common(list(answers.values()))
            for row, answers in self.standing.items()
            if answers
        }

    @cached_property
    def conflicts(self) -> list[int]:
        return [row for row, label in self.labels.items() if label is None]

    @cached_property
    def used(self) -> list[Any]:
        """The classes or tags in the answers that stand, in the order in which they came."""
        answers = (answer for by in self.standing.values() for answer in by.values())
        return list(dict.fromkeys(name for answer in answers for name in names_in(answer)))

    def _common(self, answers: list[Any]) -> Any:
        if len(set(answers)) == 1:
            return answers[0]
        if self.task != "class":
            return None
        return narrowed(frozenset.intersection(*(frozenset(names_in(given)) for given in answers)))


def names_in(answer: Any) -> list[Any]:
    return sorted(answer) if isinstance(answer, set | frozenset) else [answer]


def narrowed(classes: frozenset[Any]) -> Any:
    """Return the set, or its only class, or None if it is empty."""
    return classes if len(classes) > 1 else next(iter(classes), None)


def is_exact(label: Any, task: str) -> bool:
    """Return whether a label leaves nothing to ask."""
    return label is not None and not (task == "class" and isinstance(label, frozenset))
