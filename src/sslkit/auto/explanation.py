"""Why a row got its answer, in the user's own names."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sslcore.base.types import Floats, Indices, Mask, Matrix
from sslcore.geometry.encoding.ngrams import SYMBOL, WORD, fold
from sslcore.pipeline.evaluation import attribution
from sslcore.pipeline.evaluation.attribution import Patch, TypicalValues
from sslcore.pipeline.evaluation.interval import readable
from sslcore.pipeline.evidence import Evidence
from sslcore.pipeline.model import Claim
from sslkit._base.rows import loaded
from sslkit.auto.fitted import FittedModel
from sslkit.encoding import TableEncoder
from sslkit.encoding.column import Column, Name
from sslkit.encoding.preview import cell_text, shortened
from sslkit.encoding.reading import read
from sslkit.encoding.table import InputTable

N_REASONS, N_NEIGHBORS = 5, 3
LONG_ROW = 4000  # A row of more characters and features than this is asked fewer questions.
# It keeps "don't" together.
WHOLE_WORD = re.compile(rf"((?:{WORD.pattern})(?:['\u2019]\w+)*|{SYMBOL.pattern})")


@dataclass(frozen=True)
class Reason:
    """A column's `value` as text, or a `word` in it, with its effect on the prediction."""

    column: Name
    word: str | None
    value: str | None
    effect: float

    def __str__(self) -> str:
        points = 100 * self.effect
        size = f"{points:+.0f}" if abs(points) >= 1 else f"{points:+.1g}"
        return f"{self._part} ({size})"

    @property
    def _part(self) -> str:
        is_named = isinstance(self.column, str)
        column = shortened(self.column) if is_named else f"column {self.column}"
        if self.word is None:
            return f"{column} = {self.value}" if self.value else f"{column} is missing"
        return f'"{shortened(self.word)}"' + f" in {column}" * (self.column != 0)


@dataclass(frozen=True, repr=False)
class Explanation:
    """A row's answer, the reasons for it, and its nearest labeled rows. See docs/explain.md."""

    label: Any
    probability: float | None
    novelty: float
    reasons: tuple[Reason, ...]
    redundant: bool
    neighbors: tuple[int, ...]
    neighbor_labels: tuple[Any, ...]

    def __repr__(self) -> str:
        pairs = zip(self.neighbors, self.neighbor_labels, strict=True)
        near = ", ".join(f"{row} ({shortened(repr(label), 60)})" for row, label in pairs)
        chance = self.probability
        why = self._on_a_number() if chance is None else self._on_a_class(chance)
        return f"{why} Nearest labeled rows: {near or 'none is alike'}."

    def _on_a_number(self) -> str:
        parts = [f"{reason._part} ({readable(reason.effect, 3, '+')})" for reason in self.reasons]
        why = f"What each part adds: {', '.join(parts)}." if parts else "No part changes it."
        return f"About {readable(self.label, 4)}. {why}"

    def _on_a_class(self, probability: float) -> str:
        reasons = ", ".join(map(str, self.reasons))
        if not self.reasons:
            why = "Nothing in the row speaks for or against it."
        elif self.reasons[0].effect < 0:
            why = f"Nothing in the row speaks for it. Against it, in points: {reasons}."
        elif self.redundant:
            why = f"No one part is needed. The points that each adds alone: {reasons}."
        else:
            why = f"The points of probability that it owes to each part: {reasons}."
        chance = "over 99%" if probability > 0.99 else f"{probability:.0%}"
        novel = ", but the row seems to be of no labeled class" * (self.novelty >= 0.5)
        return f"{shortened(repr(self.label), 60)}, {chance} likely{novel}. {why}"


@dataclass(frozen=True)
class SplitText:
    """A cell's text as `pieces`, in which every other one is a word, and its distinct `words`."""

    position: int
    features: Indices  # Those of the text's column.
    pieces: list[str]
    words: list[str]
    codes: Indices  # (len(pieces) // 2,) Each word's place among the distinct ones.

    @classmethod
    def of(cls, position: int, features: Indices, column: Column, row: int) -> Self:
        pieces = WHOLE_WORD.split(column.texts[column.codes[row]])
        seen: dict[str, tuple[int, str]] = {}
        codes = [seen.setdefault(fold(word), (len(seen), word))[0] for word in pieces[1::2]]
        words = [word for _, word in seen.values()]
        return cls(position, features, pieces, words, np.array(codes, np.intp))

    def without(self, masks: Mask, encoder: TableEncoder) -> Patch:
        """Return the features of the text without the words of each of `masks` (m, n_words)."""
        pieces = np.tile(np.array(self.pieces, object), (len(masks), 1))
        pieces[:, 1::2][masks[:, self.codes]] = ""
        texts = list(map("".join, pieces.tolist()))
        return self.features, encoder._encode_texts(self.position, texts)


def explanations(
    fitted: FittedModel, evidence: Evidence, X: Any, claim_of: Callable[[Floats], Claim]
) -> list[Explanation]:
    """Explain each row of the user's X. `claim_of` says what to explain in a row's outputs."""
    encoder, labeled = fitted.encoder, evidence.labeled
    table = encoder._aligned(read(loaded(X)))
    X, texts = encoder._transform(table), encoder._text_features
    if (reference := evidence.reference) is None:
        assert labeled.index, "a fit without labels keeps a reference"
        reference = attribution.reference_rows(labeled.index, X.shape[1])
    features = attribution.features_in_use(X, reference)
    for run in texts.values():
        features = features[(features < run[0]) | (features > run[-1])]
    positions = np.array([feature.position for feature in encoder._described(features)], np.intp)
    typical = TypicalValues.of(reference, features, positions)

    outputs, novelty = fitted.model(X, encoder._empty_rows(table))
    explained = []
    for row, near in enumerate(labeled.nearest(X, evidence.queries, N_NEIGHBORS)):
        claim = claim_of(outputs[row])
        words = [SplitText.of(at, run, table.column(at), row) for at, run in texts.items()]
        reasons, redundant = _reasons(fitted, claim, table, row, X[row : row + 1], typical, words)
        explained.append(
            Explanation(
                label=claim.label,
                probability=claim.probability,
                novelty=float(novelty[row]),
                reasons=reasons,
                redundant=redundant,
                neighbors=tuple(labeled.rows[near].tolist()),
                neighbor_labels=tuple(fitted.model.as_labels(labeled.labels[near])),
            )
        )
    return explained


def _reasons(
    fitted: FittedModel,
    claim: Claim,
    table: InputTable,
    row: int,
    x: Matrix,
    typical: TypicalValues,
    texts: list[SplitText],
) -> tuple[tuple[Reason, ...], bool]:
    """Find the reasons for a claim about a row with the features x (1, d), and if redundant."""
    typical = typical.unlike(x)
    parts: list[tuple[int, str | None]] = [(at, None) for at in np.unique(typical.groups).tolist()]
    ends = np.cumsum([len(parts), *(len(text.words) for text in texts)])
    parts += [(text.position, word) for text in texts for word in text.words]

    def ask(masks: Mask) -> Floats:
        of_columns, *of_words = np.hsplit(masks, ends[:-1])
        pairs = zip(texts, of_words, strict=True)
        patches = [text.without(words, fitted.encoder) for text, words in pairs if words.any()]
        # A changed copy may look novel, which says nothing of why the row has its class.
        outputs = typical.mean_outputs(fitted.model.if_known, x, of_columns, patches)
        return outputs @ claim.against

    size = len(typical.features) + sum(len(piece) for text in texts for piece in text.pieces)
    batch = attribution.SMALL_BATCH if size > LONG_ROW else attribution.BATCH
    strongest, reasons = attribution.attribute(ask, len(parts), N_REASONS, batch), []
    for part, effect in zip(strongest.parts, strongest.effects.tolist(), strict=True):
        position, word = parts[part]
        value = None if word else cell_text(table, row, position)
        reasons.append(Reason(fitted.encoder._name(position), word, value, claim.unit * effect))
    return tuple(reasons), strongest.redundant
