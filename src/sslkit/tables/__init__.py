"""Tables of numbers, categories and free text, as rows for an estimator."""

from sslkit.tables.columns import Categories, Numbers, Text
from sslkit.tables.model import FileModel

__all__ = ["Categories", "FileModel", "Numbers", "Text"]
