"""Tables of numbers, categories, dates, texts and vectors as features: see docs/encoder.md."""

from sslkit.encoding.encoder import TableEncoder

__all__ = ["TableEncoder"]
