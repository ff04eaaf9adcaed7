"""Tables of numbers, categories and free text, as rows for an estimator."""

from sslkit.tables.columns import Categories, Numbers, Text
from sslkit.tables.model import TableModel

__all__ = ["Categories", "Numbers", "TableModel", "Text"]
