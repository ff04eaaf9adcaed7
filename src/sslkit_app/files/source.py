"""An input file's unpacked bytes, and which format they are in."""

import codecs
import io
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import IO, Self

from xopen import xopen

from sslkit_app.files.compression import ZIP_START, naming_damage, only_member, suffixes_of, view_of
from sslkit_app.files.image_folder import images_in, write_listing
from sslkit_app.files.limits import MOST_LINE, check_expansion
from sslkit_app.files.parquet_parts import join_parts
from sslkit_app.files.types import Progress

HEAD_LINES, HEAD_CHARACTERS, CHUNK = 1000, 1 << 20, 1 << 20
PARQUET, OLD_WORKBOOK = b"PAR1", b"\xd0\xcf\x11\xe0"
TEXT_FORMATS = dict.fromkeys([".csv", ".tsv", ".tab"], "csv") | dict.fromkeys(
    [".jsonl", ".ndjson", ".json"], "json"
)
DAMAGED = "The compressed file or workbook {} is cut short, damaged or locked"
JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
# This finds the first line that is not blank, a comment or a label alone.
FIRST_ROW = re.compile(r"^(?![ \t]*(?:[-+\d.]+[ \t]*)?(?:#.*)?\r?$).*", re.MULTILINE)
SPARSE_ROW = re.compile(r"\s*(?:[-+.,\deE]+\s+)?(?:qid|cost|-?\d+):|\S+(?:\s+\d+:\S+){2}")


@dataclass(frozen=True)
class Source:
    """A file of `size` bytes, whose unpacked content is in the file `stream`.

    `suffix` is that of the content's name. `option` is the one that names the `encoding`.
    """

    name: str
    stream: IO[bytes]
    size: int
    suffix: str
    encoding: str
    option: str = "--encoding"
    progress: Progress | None = None
    lists_images: bool = False

    @classmethod
    @contextmanager
    def open(cls, name: str, encoding: str) -> Iterator[Self]:
        """Open a file. A pipe, a folder or a compressed file is copied to a temporary one."""
        with ExitStack() as files:
            stream: IO[bytes]
            if images := images_in(name) if os.path.isdir(name) else []:
                write_listing(images, stream := files.enter_context(TemporaryFile()))
            elif os.path.isdir(name):
                join_parts(name, stream := files.enter_context(TemporaryFile()))
            elif not (stream := files.enter_context(open(name, "rb"))).seekable():
                shutil.copyfileobj(stream, stream := files.enter_context(TemporaryFile()))
            size = stream.seek(0, os.SEEK_END)
            content, suffix = _unpacker(stream, name, size)
            if content is not None:
                files.enter_context(content)
                stream = files.enter_context(TemporaryFile())
                while chunk := _next_chunk(content, name):
                    check_expansion(name, size, stream.tell() + stream.write(chunk))
            stream.flush()
            yield cls(name, stream, size, suffix, encoding, lists_images=bool(images))

    @cached_property
    def format(self) -> str:
        """One of "parquet", "workbook", "json", "sparse" and "csv"."""
        start = self.start(8)
        if start.startswith(PARQUET):
            with self.view() as view:
                view.seek(-len(PARQUET), os.SEEK_END)
                if view.read() == PARQUET:
                    return "parquet"
            if start[4:5] == b"\x15":  # A Parquet file's first page starts so.
                raise ValueError(f"{self.name} is a Parquet file that was cut short.")
        if start.startswith(ZIP_START):
            return "workbook"
        if start.startswith(OLD_WORKBOOK):
            raise ValueError(f"{self.name} is an old or a locked workbook. Save it as .xlsx.")
        if self.suffix in TEXT_FORMATS:
            return TEXT_FORMATS[self.suffix]
        if JSON_START.match(text := "".join(self.head)):
            return "json"
        first = FIRST_ROW.search(text)
        return "sparse" if first and SPARSE_ROW.match(first[0]) else "csv"

    @cached_property
    def head(self) -> list[str]:
        """The first lines of a text file."""
        lines = next_lines(self.lines(), HEAD_LINES, HEAD_CHARACTERS)
        if len(lines) < HEAD_LINES and not "".join(lines).strip():
            raise ValueError(f"{self.name} is empty.")
        return lines

    @property
    def has_mark(self) -> bool:
        """Whether a spreadsheet may need a byte-order mark to read this text as UTF-8."""
        return self.start(3) == codecs.BOM_UTF8 or codecs.lookup(self.encoding).name != "utf-8"

    def as_unicode(self) -> Self:
        """Return a small file with the Unicode encoding that it is in, if it is in one."""
        data = self.start(-1)
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return replace(self, encoding="utf-16")
        is_utf8 = b"\0" not in data and data.decode(errors="ignore").encode() == data
        return replace(self, encoding="utf-8") if is_utf8 else self

    def view(self) -> IO[bytes]:
        """Return the content from its start. This ends any earlier view, and may be closed."""
        return view_of(self.stream)

    @contextmanager
    def keeping_place(self) -> Iterator[None]:
        """Let the current view go on after the views that the block takes."""
        place = os.lseek(self.stream.fileno(), 0, os.SEEK_CUR)
        yield
        os.lseek(self.stream.fileno(), place, os.SEEK_SET)

    def start(self, n_bytes: int) -> bytes:
        with self.view() as view:
            return view.read(n_bytes)

    def lines(self, longest: int = MOST_LINE) -> Iterator[str]:
        """Yield the text's lines with their ends, and without a byte-order mark."""
        cure = f"Save it as UTF-8, or name its {self.option}, such as cp1252 or utf-16."
        try:
            text = io.TextIOWrapper(self.view(), self.encoding, newline="")
        except LookupError:
            raise ValueError(
                f"{self.option} {self.encoding} is unknown. Try cp1252 or utf-16."
            ) from None
        read, number = partial(text.readline, longest + 1), 0
        try:
            for number, line in enumerate(chain([read().lstrip("\ufeff")], iter(read, "")), 1):
                if number == 1 and "\0" in line:
                    raise ValueError(
                        f"{self.name} holds zero bytes, so it is not {self.encoding} text. {cure}"
                    )
                if len(line) > longest:
                    raise ValueError(
                        f"Line {number} of {self.name} has over {longest:,} characters, which is "
                        "the limit."
                    )
                yield line
        except UnicodeError as error:
            number += 1 + getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
            message = f"{self.name} is not {self.encoding} text, from line {number}. {cure}"
            raise ValueError(message) from None

    def show_progress(self) -> None:
        if self.progress:
            file = self.stream.fileno()
            self.progress(os.lseek(file, 0, os.SEEK_CUR) / max(os.fstat(file).st_size, 1))


def next_lines(lines: Iterator[str], most_lines: int | None, most_characters: int) -> list[str]:
    """Take lines until there are so many, or they hold at least so many characters."""
    taken, n_characters = [], 0
    for line in islice(lines, most_lines):
        taken.append(line)
        if (n_characters := n_characters + len(line)) >= most_characters:
            break
    return taken


def _unpacker(stream: IO[bytes], name: str, size: int) -> tuple[IO[bytes] | None, str]:
    """Return the reader of a compressed file or else None, and the suffix of the content."""
    suffix, is_zip = suffixes_of(name)[0], view_of(stream).read(4) == ZIP_START
    with naming_damage(DAMAGED.format(name)):
        if not is_zip:
            content = xopen(view := view_of(stream), "rb", threads=0)
            return (None if content is view else content), suffix
        archive = zipfile.ZipFile(view_of(stream))
    check_expansion(name, size, sum(member.file_size for member in archive.infolist()))
    if "[Content_Types].xml" in archive.namelist():
        return None, suffix
    if "mimetype" in archive.namelist():
        raise ValueError(f"{name} is an OpenDocument file. Save it as .xlsx or CSV.")
    member = only_member(archive, name)
    with naming_damage(DAMAGED.format(name)):
        return archive.open(member), suffixes_of(member)[0]


def _next_chunk(content: IO[bytes], name: str) -> bytes:
    with naming_damage(DAMAGED.format(name)):
        return content.read(CHUNK)
