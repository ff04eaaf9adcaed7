"""The reading of sentences and of their tags."""

from collections.abc import Iterable, Mapping, Set
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslcore.base.supervision.annotations import Annotations
from sslcore.base.types import Indices
from sslcore.methods.tagging.sentences import starts_of, tokens_of
from sslkit._base.label_warnings import warn_of_spellings
from sslkit._base.labels import answer_table, read_classes
from sslkit._base.markers import as_vector, is_missing
from sslkit._base.validation import warn
from sslkit.tagging.spans import missing_begins

MAX_TAGS = 1000  # A token's time grows with their square.


def read_sentences(sentences: Any) -> list[list[str]]:
    """Return the sentences as lists of strings, or raise an error that names the one at fault."""
    if not _is_sequence(sentences):
        raise TypeError(f"sentences must be a list of lists of tokens; got {sentences!r:.80}.")
    lists = []
    for number, sentence in enumerate(sentences):
        if not _is_sequence(sentence):
            raise TypeError(
                f"Sentence {number} is {sentence!r:.80}, but a sentence is a list of tokens. "
                "Split a text first, for example by text.split()."
            )
        lists.append(list(sentence))
        if others := [token for token in lists[-1] if not isinstance(token, str)]:
            raise TypeError(f"Sentence {number} holds {others[0]!r:.80}, but tokens are strings.")
    return lists


def read_cells(sentences: list[list[str]], tags: Any) -> tuple[Indices, NDArray[Any]]:
    """Return the positions of the sentences that have a list of tags, and those lists joined."""
    if not _is_sequence(tags) or len(tags := list(tags)) != len(sentences):
        raise ValueError(
            f"tags needs an entry for each of the {len(sentences):,} sentences: a list of tags, or "
            "None for an untagged one."
        )
    lists = {}
    for number, (sentence, cells) in enumerate(zip(sentences, tags, strict=True)):
        if _is_sequence(cells):
            lists[number] = list(cells)
            if len(lists[number]) != len(sentence):
                raise ValueError(
                    f"Sentence {number}, {' '.join(sentence)!r:.80}, has {len(sentence)} tokens "
                    f"but {len(lists[number])} tags. Give a tag, or None, for each token."
                )
            _check_sets(lists[number], number)
        elif not is_missing(cells):
            raise TypeError(
                f"The tags of sentence {number} are {cells!r:.80}. Give a list with a tag for each "
                "token, or None."
            )
    return np.fromiter(lists, np.intp), np.fromiter(chain.from_iterable(lists.values()), object)


def read_tags(sentences: list[list[str]], tags: Any) -> tuple[NDArray[Any], Annotations]:
    """Return the sorted tags, and annotations whose rows are positions among all the tokens."""
    listed, cells = read_cells(sentences, tags)
    values, missing = as_vector(cells)
    has_gaps = missing.any()
    given, codes, sets = read_classes(values, missing, None if has_gaps else -1)
    if len(names := given.tolist()) < 2:
        raise ValueError(f"Tag some tokens with two different tags at least; got {names}.")
    if len(names) > MAX_TAGS:
        raise ValueError(
            f"There are {len(names):,} different tags, and at most {MAX_TAGS:,} are taken. Check "
            "that the sentences come first, and then their tags."
        )
    if isinstance(names[0], str):
        warn_of_spellings(names, "tags")
    if -1 in names:
        warn("-1 is taken as a tag, since other tokens are marked as unknown by a missing value.")

    classes = np.array(sorted(names + missing_begins(names)), given.dtype)
    values, codes = answer_table(classes.searchsorted(given), len(classes), codes, sets)
    if not (codes >= 0).any():
        raise ValueError("Every set holds all the tags, and so says nothing. Tag some tokens.")
    tokens = tokens_of(starts_of(np.fromiter(map(len, sentences), np.intp)), listed)[0]
    return classes, Annotations.of(tokens[codes >= 0], values, codes[codes >= 0])


def _check_sets(cells: list[Any], number: int) -> None:
    for cell in cells:
        if isinstance(cell, Set) and not cell:
            raise ValueError(f"Sentence {number} has an empty set. For an unknown tag, use None.")
        if _is_sequence(cell):
            raise TypeError(f"Sentence {number} has the tag {cell!r:.80}. Give choices as a set.")


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Set | Mapping)
