"""The cells of a file, which are text, as typed columns for TableEncoder."""

from sslkit.tables.model import FileModel

__all__ = ["FileModel"]
