"""A pickle holds the same names and fields as a model file, and refers to one function of ours."""

import copyreg
from typing import Any

from sslcore._base.status import Status
from sslkit.persistence.layouts import FORMAT, LAYOUT_NAMED, LAYOUT_OF


def register() -> None:
    """For these very classes. A user's subclass is pickled as any other object."""
    for kind in (*LAYOUT_OF, Status):
        copyreg.pickle(kind, _reduced)


def restore(version: int, name: str, state: dict[str, Any]) -> Any:
    """Every pickle calls this as `sslkit.persistence.restore`, so that name is for good."""
    if version > FORMAT:
        raise ValueError(
            f"The pickle is in sslkit's format {version}, and this version reads up to {FORMAT}. "
            "Upgrade sslkit."
        )
    return Status[state["name"]] if name == "Status" else LAYOUT_NAMED[name].build(state)


restore.__module__ = "sslkit.persistence"


def _reduced(value: Any) -> tuple[Any, tuple[Any, ...]]:
    if isinstance(value, Status):
        return restore, (FORMAT, "Status", {"name": value.name})
    layout = LAYOUT_OF[type(value)]
    return restore, (FORMAT, layout.name, layout.state_of(value))
