"""Which spellings are one label, and which stand for no label."""

import re
import warnings
from collections.abc import Iterable, Mapping
from decimal import Decimal

from sslkit.encoding import ERROR_CELL
from sslkit_app.files.table import Cells, folded, listed
from sslkit_app.files.types import Mask

MAX_CLASSES = 1000
NUMBER = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]*)?(?:e[-+]?[0-9]{1,2})?")
# These nearly always mark an unlabeled row, but NA may be North America.
MARKS = {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", ".", "unlabeled", "unlabelled"}
NON_ANSWER = re.compile(
    r"""\W*(?: \? | skip(?:ped)? | idk | dunno | no[ _-]idea
        | (?:i[ _]am[ _]|i['’]?m[ _])? (?:un|not[ _-])sure
        | (?:i[ _])? (?:do|can?) [ _]?n[o'’]?t[ _-] (?:know|tell|say|decide)
    )\W*""",
    re.VERBOSE,
)
DENIAL = re.compile(r"not[ _-](.+)")
EITHER = re.compile(r",? n?or |, ")


def value_key_of(text: str) -> str:
    """Return a key that is the same for Spam and spam, and for all spellings of one number."""
    key = folded(text)
    if not NUMBER.fullmatch(key) or re.match("0[0-9]", key):
        return key
    return f"{Decimal(key.replace(',', '.')).normalize() + 0:f}"


def key_of(label: str) -> str:
    """Return the same for a label, in which 1, +1 and 1.0 are one, but 1.1 and 1.10 are two."""
    key = value_key_of(label)
    if "." in key and NUMBER.fullmatch(key) and "e" not in (typed := folded(label)):
        return typed.replace(",", ".").lstrip("+")
    return "" if ERROR_CELL.fullmatch(label) and key not in MARKS else key


def non_answers_in(labels: Iterable[str], marker: str | None) -> set[str]:
    """Return the keys such as "skip" and "not billing". An empty marker says that there is none."""
    if marker == "":
        return set()
    keys = set(map(key_of, labels)) - {"", key_of(marker or "")}
    classes = {key for key in keys - MARKS if not NON_ANSWER.fullmatch(key)}
    return keys - MARKS - {key for key in classes if not _only_rules_out(key, classes)}


def set_named(key: str, members: Mapping[str, frozenset[str]]) -> frozenset[str] | None:
    """Return the classes that "a or b" or "not a" leaves open, or None for any other key.

    `members` has the classes under the key of each class and of each group.
    """
    denial = DENIAL.fullmatch(key)
    wording = denial[1] if denial else key.removeprefix("either ")
    parts = [wording] if wording in members or "or " not in wording else EITHER.split(wording)
    if not (members.keys() >= set(parts) and (denial or parts[1:])):
        return None
    named = frozenset[str]().union(*(members[part] for part in parts))
    return (frozenset[str]().union(*members.values()) - named or None) if denial else named


def warn_of_non_answers(cells: Cells, has_one: Mask, words: Iterable[str]) -> None:
    """Say which `words` were taken as no label. `has_one` (n_values,) marks the cells with one."""
    if n_rows := cells.counts[has_one].sum():
        warnings.warn(
            f"{cells.place_of(has_one)}. Answers that say {listed(sorted(words))} are taken as no "
            f"label: {n_rows:,}. If they are labels, pass --unlabeled=''."
        )


def _only_rules_out(key: str, classes: set[str]) -> bool:
    """Return whether a label denies one class, and leaves open which other is meant.

    So "not spam" is a class beside "spam" alone, as is "not urgent" beside "very urgent" too.
    """
    denial = DENIAL.fullmatch(key)
    return bool(denial and denial[1] in classes and any(denial[1] not in name for name in classes))
