"""Sentences as flat arrays over their tokens."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sslcore.base.types import Indices

BLOCK_TOKENS = 1 << 14
ATTRIBUTES = (
    *("bias", "word", "shape", "first kind", "last kind"),
    *(f"suffix {length}" for length in (1, 2, 3, 4)),
    *(f"prefix {length}" for length in (2, 3, 4)),
)
DIGIT, RUN = re.compile(r"\d"), re.compile(r"(.)\1+", re.DOTALL)


def attributes_of(word: str) -> tuple[str, ...]:
    """Return a word's `ATTRIBUTES`. The shape of "McCoy-77" is "AaAa-0"."""
    word = DIGIT.sub("0", word)
    kinds = "".join("A" if char.isupper() else "a" if char.isalpha() else char for char in word)
    shape, word = RUN.sub(r"\1", kinds), word.lower()
    suffixes = (word[-1:], word[-2:], word[-3:], word[-4:])
    prefixes = (word[:2], word[:3], word[:4])
    return "", word, shape, shape[:1], shape[-1:], *suffixes, *prefixes


def starts_of(lengths: Indices) -> Indices:
    """Return where each sentence begins among the tokens, and last the number of tokens."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.intp)


def tokens_of(starts: Indices, sentences: Indices) -> tuple[Indices, Indices]:
    """Return the positions of these sentences' tokens, and the sentences' starts among those."""
    lengths = starts[sentences + 1] - starts[sentences]
    new_starts = starts_of(lengths)
    shifts = np.repeat(starts[sentences] - new_starts[:-1], lengths)
    return np.arange(new_starts[-1]) + shifts, new_starts


def sentence_ids(starts: Indices) -> Indices:
    """Return each token's sentence, of shape (n_tokens,)."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def neighbors_at(starts: Indices, offset: int) -> Indices:
    """Return the position of the token at this offset from each, or -1 outside the sentence."""
    ids, positions = sentence_ids(starts), np.arange(starts[-1]) + offset
    return np.where((starts[ids] <= positions) & (positions < starts[ids + 1]), positions, -1)


@dataclass(frozen=True)
class Sentences:
    """The tokens of some sentences, one after another.

    Attributes
    ----------
    hashes : (n_words, n_attributes)
        The CRC-32 of each of the `ATTRIBUTES` of each distinct word.
    words : (n_tokens,)
        Each token's row of `hashes`.
    starts : (n_sentences + 1,)
    embedded : (n_tokens, n_dimensions)
        A pretrained model's vectors. Without a model there are no columns.
    """

    hashes: NDArray[np.int64]
    words: Indices
    starts: Indices
    embedded: NDArray[np.float32]

    @classmethod
    def of(
        cls, sentences: Sequence[Sequence[str]], embedded: NDArray[np.float32] | None = None
    ) -> Self:
        ids: dict[str, int] = {}
        tokens = chain.from_iterable(sentences)
        words = np.fromiter((ids.setdefault(token, len(ids)) for token in tokens), np.intp)
        texts = chain.from_iterable(map(attributes_of, ids))
        hashes = (zlib.crc32(text.encode(errors="surrogatepass")) for text in texts)
        return cls(
            np.fromiter(hashes, np.int64).reshape(-1, len(ATTRIBUTES)),
            words,
            starts_of(np.fromiter(map(len, sentences), np.intp)),
            np.zeros((len(words), 0), np.float32) if embedded is None else embedded,
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, sentences: Indices) -> Self:
        tokens, starts = tokens_of(self.starts, sentences)
        used, words = np.unique(self.words[tokens], return_inverse=True)
        return type(self)(self.hashes[used], words, starts, self.embedded[tokens])

    def blocks(self) -> Iterator[Indices]:
        """Yield the sentences that have tokens, in runs of about BLOCK_TOKENS tokens."""
        filled = np.flatnonzero(np.diff(self.starts))
        cuts = np.flatnonzero(np.diff(self.starts[filled] // BLOCK_TOKENS)) + 1
        yield from filter(len, np.split(filled, cuts))
