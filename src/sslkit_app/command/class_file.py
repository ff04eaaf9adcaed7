"""The file that --classes names: a list, an outline, a table or JSON, with the classes' groups."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, Self

from sslkit_app.command.spellings import MAX_CLASSES, key_of
from sslkit_app.files.formats import read_whole
from sslkit_app.files.header import Request
from sslkit_app.files.source import Source
from sslkit_app.files.table import folded, listed, tidied

MOST_BYTES = 1 << 22
# The titles of a table's columns, and the keys of a record. The earlier one is the likelier.
NAME = "subclass", "subcategory", "class", "label", "tag", "intent", "name", "category"
DESCRIPTION = "description", "definition", "meaning"
GROUP = "group", "parent", "category", "class"
ROLES = {*NAME, *DESCRIPTION, *GROUP, "id"}
LINE = re.compile(
    r"""(?P<indent>\s*) (?: (?P<heading>\#+)\s+ | (?P<bullet>[-*+•–]|\d+[.)])\s+ )?
        (?P<name>.*?) (?: (?: :(?!\S) | \t | \s[-–—=]\s ) (?P<description>.*) )?""",
    re.VERBOSE,
)
DECORATION = " \t,;\"'`*“”[]"


class NamedClass(NamedTuple):
    name: str
    description: str = ""
    groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class ClassList:
    """The classes with their `descriptions`, and the classes in each of the `groups`."""

    descriptions: dict[str, str] = field(default_factory=dict)
    groups: dict[str, frozenset[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, name: str, encoding: str) -> Self:
        with Source.open(name, encoding) as source:
            if len(source.start(MOST_BYTES + 1)) > MOST_BYTES:
                raise ValueError(f"{name} has over 4 MB, which is too much for a list of classes.")
            entries = [entry for entry in _entries_in(source.as_unicode()) if entry.name]
        spellings: dict[str, str] = {}
        titles: dict[str, str] = {}
        descriptions: dict[str, str] = {}
        groups: dict[str, frozenset[str]] = {}
        for typed, description, parents in entries:
            usual = spellings.setdefault(key_of(typed), tidied(typed))
            descriptions[usual] = descriptions.get(usual) or tidied(description)
            for parent in filter(None, map(tidied, parents)):
                group = titles.setdefault(key_of(parent), parent)
                groups[group] = groups.get(group, frozenset()) | {usual}
        for typed, description in list(descriptions.items()):  # billing: refund, invoice
            members = {spellings.get(key_of(part), typed) for part in description.split(",")}
            if len(members) > 1 and typed not in members:
                groups[typed] = frozenset(members)
                del descriptions[typed]
        if not 2 <= len(descriptions) <= MAX_CLASSES:
            raise ValueError(
                f"It takes from 2 to {MAX_CLASSES:,} classes, and {name} names "
                f"{len(descriptions):,}: {listed(descriptions, 5)}. Write one on each line."
            )
        groups = {group: names for group, names in groups.items() if _role(group) not in NAME}
        return cls(descriptions, groups)


def _entries_in(source: Source) -> Iterator[NamedClass]:
    if source.format in ("workbook", "parquet") or source.suffix in (".jsonl", ".ndjson"):
        table = read_whole(source, Request([]))
        columns = [table.cells(place).by_row() for place in range(len(table.names))]
        return _of_table([table.names, *map(list, zip(*columns, strict=True))])
    lines = [line.rstrip() for line in source.lines() if line.strip() and line[:3] != "```"] or [""]
    if source.format == "json":
        try:
            return _of_json(json.loads("\n".join(lines)))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{source.name} is not valid JSON: {error}.") from None
    delimiter = max("\t;,|", key=lambda mark: sum(mark in line for line in lines))
    heads = ([title.strip(DECORATION) for title in line.split(delimiter)] for line in lines[:10])
    if not any(
        _is_header(row) and sum(_role(title) in ROLES for title in row) > 1 for row in heads
    ):
        if ": " in lines[0].partition(delimiter)[0]:
            return _of_outline(lines)
        if len(lines) == 1:
            return _of_outline([name.strip() for name in lines[0].split(delimiter)])
        if source.suffix not in (".csv", ".tsv"):
            return _of_outline(lines)
    try:
        text = io.StringIO("\n".join(lines))
        rows = list(csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise ValueError(f"{source.name} is not valid CSV: {error}.") from None
    return _of_table(rows)


def _of_table(rows: list[list[str]]) -> Iterator[NamedClass]:
    """Read the columns by their titles. With no header, they are the names and the descriptions."""
    rows = [row for row in rows if any(map(str.strip, row)) and not row[0].startswith("sep=")]
    widths = [sum(map(bool, row)) for row in rows[:10]]  # A header is wider than a title above it.
    tops = (at for at, width in enumerate(widths) if width > max(widths[:at], default=0))
    start = next((at for at in tops if _is_header(rows[at])), None)
    if start is None:
        first = min((row.index(next(filter(str.strip, row))) for row in rows), default=0)
        for name, *rest in (row[first:] for row in rows):
            yield NamedClass(name.strip(), ", ".join(filter(None, rest)))
        return
    records = [dict(zip(rows[start], row, strict=False)) for row in rows[start + 1 :]]
    entries = [_of_record(record) for record in records if list(record.values()) != rows[start]]
    groups = [key_of(entry.groups[-1]) for entry in entries if entry.groups]
    is_merged = len(set(groups)) == len(groups)  # A group's name stands only in its first row.
    above: tuple[str, ...] = ()
    for entry in entries:
        above = entry.groups or (above if is_merged else ())
        yield NamedClass(entry.name, entry.description, above)


def _of_record(record: dict[str, Any], parents: tuple[str, ...] = ()) -> NamedClass:
    cells = {_role(title): str(cell or "").strip() for title, cell in record.items()}
    name, description, group = (
        next((cells.pop(role) for role in roles if role in cells), "")
        for roles in (NAME, DESCRIPTION, GROUP)
    )
    return NamedClass(name, description, (*parents, group) if group else parents)


def _of_json(value: Any, parents: tuple[str, ...] = ()) -> Iterator[NamedClass]:
    if isinstance(value, list):
        for item in value:
            is_record = isinstance(item, dict) and _is_header(list(item))
            yield from [_of_record(item, parents)] if is_record else _of_json(item, parents)
    elif isinstance(value, dict):
        for name, inner in value.items():
            if isinstance(inner, dict) and set(map(_role, inner)) & set(DESCRIPTION):
                yield _of_record(inner | {NAME[0]: name}, parents)
            elif inner and isinstance(inner, list | dict):
                yield from _of_json(inner, (*parents, name))
            else:
                yield NamedClass(name, inner if isinstance(inner, str) else "", parents)
    elif value is not None:
        yield NamedClass(str(value), "", parents)


def _outline_items(lines: list[str]) -> list[tuple[int, str, str]]:
    """Return the depth, name and description of each class or group. A heading's depth is < 0."""
    items: list[tuple[int, str, str]] = []
    parsed = list(filter(None, map(LINE.fullmatch, [*lines, ""])))
    for line, below in pairwise(parsed):
        indent = len(line["indent"].expandtabs()) // 2 * 2  # A single space is a slip.
        depth = len(line["heading"]) - 100 if line["heading"] else indent + bool(line["bullet"])
        name, description = line["name"].strip(DECORATION), (line["description"] or "").strip()
        is_sentence = len(name.split()) > 2 and not (line["bullet"] or description)
        is_alone = below["indent"] != line["indent"]
        if items and is_sentence and is_alone and depth > items[-1][0] >= 0 and not items[-1][2]:
            items[-1] = *items[-1][:2], name
        elif items and description and _role(name) in DESCRIPTION:  # It is a record in YAML.
            items[-1] = *items[-1][:2], description
        elif description and _role(name) == "name":
            items.append((depth, description.strip(DECORATION), ""))
        elif name.strip("-=_") and (items or description or _role(name) not in NAME):
            items.append((depth, name, description))
    return items


def _of_outline(lines: list[str]) -> Iterator[NamedClass]:
    """Read a class from each line. One that has others indented below it is their group."""
    items = _outline_items(lines)
    above: list[tuple[int, str]] = []
    for (depth, name, description), below in zip(items, [*items[1:], None], strict=False):
        above = [parent for parent in above if parent[0] < depth]
        parents = tuple(group for _, group in above)
        if depth < 0 or (below and below[0] > depth):
            above.append((depth, name))
        elif description.startswith("["):
            for member in description.split(","):
                yield NamedClass(member.strip(DECORATION), "", (*parents, name))
        else:
            yield NamedClass(name, description.strip(DECORATION), parents)


def _is_header(row: list[str]) -> bool:
    return any(_role(title) in NAME for title in row)


def _role(title: str) -> str:
    """Return "class" for "Classes" and for "class_name", and so on."""
    word = re.sub(r"(?<=.)names?$", "", re.sub(r"[\W_]", "", folded(title)))
    return re.sub(r"(?<=ss)es$|(?<!s)s$", "", re.sub("ies$", "y", word))
