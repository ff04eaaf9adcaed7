"""An input file's bytes, and which format they are in."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

PARQUET = b"PAR1"
TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
OTHER_FORMATS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a workbook or a zip file. Save its sheet as CSV",
    (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed. Unpack it",
}
# This finds the first line that is not blank, a comment or a label alone.
FIRST_ROW = re.compile(rb"^(?![ \t]*(?:[-+\d.]+[ \t]*)?(?:#.*)?\r?$).*", re.MULTILINE)
SPARSE_ROW = re.compile(rb"\s*(?:[-+.,\deE]+\s+)?(?:qid|-?\d+):|\S+(?:\s+\d+:\S+){2}")


@dataclass(frozen=True)
class Source:
    """This is an input file, whose text is held as UTF-8 with no byte-order mark."""

    name: str
    data: bytes
    has_mark: bool = False

    @classmethod
    def of(cls, name: str, encoding: str, option: str = "--encoding") -> Self:
        """Read a file. `option` is the one that names its encoding."""
        data = Path(name).read_bytes()
        for starts, what in OTHER_FORMATS.items():
            if data.startswith(starts):
                raise ValueError(f"{name} is {what}.")
        if data.startswith(PARQUET) and data.endswith(PARQUET):
            return cls(name, data)
        if data.startswith(PARQUET + b"\x15"):  # A Parquet file's first page starts so.
            raise ValueError(f"{name} is a Parquet file that was cut short.")
        cure = f"Save it as UTF-8, or name its {option}, such as cp1252 or utf-16."
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise ValueError(f"{name} is not {encoding} text, from line {line}. {cure}") from None
        except LookupError:
            raise ValueError(f"{option} {encoding} is unknown. Try cp1252 or utf-16.") from None
        if "\0" in text:
            raise ValueError(f"{name} holds zero bytes, so it is not {encoding} text. {cure}")
        if not text or text.isspace():
            raise ValueError(f"{name} is empty.")
        has_mark = text.startswith("\ufeff") or codecs.lookup(encoding).name != "utf-8"
        return cls(name, text.removeprefix("\ufeff").encode(), has_mark)

    @property
    def is_parquet(self) -> bool:
        return self.data.startswith(PARQUET) and self.data.endswith(PARQUET)

    @property
    def is_named_table(self) -> bool:
        return self.is_parquet or self.name.lower().endswith(TABLE_SUFFIXES)

    @property
    def is_sparse_text(self) -> bool:
        first = None if self.is_named_table else FIRST_ROW.search(self.data)
        return bool(first and SPARSE_ROW.match(first[0]))
