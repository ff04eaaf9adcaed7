"""What a fit has to say, as data."""

from dataclasses import dataclass, field
from typing import Any

from sslcore.base.schema import stored


@stored()
@dataclass(frozen=True)
class Finding:
    """A code and its values. Python, the command and the page each put it into their own words.

    Examples
    --------
    >>> "{count} labels look wrong.".format(**Finding("suspect_labels", {"count": 3}).values)
    '3 labels look wrong.'
    """

    code: str
    values: dict[str, Any] = field(default_factory=dict)


def listing(items: list[str], most: int, separator: str = ", ") -> str:
    """Join the first `most` items, and count the others."""
    more = f" and {len(items) - most:,} more" if items[most:] else ""
    return separator.join(items[:most]) + more
