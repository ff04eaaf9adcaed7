"""From a stored record of any format to an object of this version's.

Files and pickles are both read from the inside out, so a record's fields are already objects of
this version when its turn comes. A migration only rearranges them, and runs no compiled code: a
file's shapes and indices are checked afterwards, on the whole model.
"""

from collections.abc import Callable
from typing import Any

from sslcore.storage.schema import require
from sslkit.persistence import format1
from sslkit.persistence.layouts import FORMAT, LAYOUT_NAMED

State = dict[str, Any]
# Each takes a record of its format to one of the next. A record that has no counterpart there gets
# the name None, and stays a dict of its fields for the record that holds it.
MIGRATIONS: dict[int, Callable[[str, State], tuple[str | None, State]]] = {1: format1.upgrade}


def migrated(version: int, name: str, state: State) -> tuple[str | None, State]:
    """The name and fields that a record of this version has in the current format."""
    for old in range(version, FORMAT):
        new_name, state = MIGRATIONS[old](name, state)
        if new_name is None:
            return None, state
        name = new_name
    return name, state


def build(version: int, name: str, state: State) -> Any:
    """The object that a record of this version stands for."""
    new_name, state = migrated(version, name, state)
    if new_name is None:
        return state
    require(new_name in LAYOUT_NAMED, f"this version has no {name!r}")
    return LAYOUT_NAMED[new_name].build(state)
