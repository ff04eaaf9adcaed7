"""Tables of numbers, categories, dates, texts and vectors as features: see docs/table.md."""

from sslkit.encoding.column import ERROR_CELL
from sslkit.encoding.encoder import TableEncoder
from sslkit.encoding.kinds.image import IMAGE_PATH, read_image
from sslkit.encoding.kinds.number import parse_numbers
from sslkit.encoding.spelling.numbers import decimal_marks

__all__ = [
    "ERROR_CELL",
    "IMAGE_PATH",
    "TableEncoder",
    "decimal_marks",
    "parse_numbers",
    "read_image",
]
