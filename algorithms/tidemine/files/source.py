"""A file's bytes, unzipped and as UTF-8."""

import codecs
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path

from tidemine.errors import InputError, option
from tidemine.files.sizes import gunzip

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEAD_BYTES = 1 << 16
HEAD_LINES = 50


@dataclass(frozen=True)
class Source:
    """A file in memory, with the name that messages give it."""

    name: str
    data: bytes

    @property
    def is_parquet(self) -> bool:
        return self.data.startswith(_PARQUET) and self.data.endswith(_PARQUET)

    @property
    def is_workbook(self) -> bool:
        return self.data.startswith(_WORKBOOKS)

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @property
    def is_named_table(self) -> bool:
        return self.suffix in (".csv", ".tsv", ".tab", ".psv")

    def head(self, start: int = 0) -> list[str]:
        """The first lines from `start`, enough to tell the file's form by."""
        lines = islice(_lines_from(self.data, start), HEAD_LINES)
        return [line.rstrip(b"\r\n").decode(errors="replace") for line in lines]

    def error(self, line: int | None, message: str) -> InputError:
        return InputError((f"{self.name}: " if line is None else f"{self.name}, line {line}: ") + message)

    def line_at(self, position: int) -> int:
        return self.data.count(b"\n", 0, position) + 1


def _lines_from(data: bytes, start: int) -> Iterator[bytes]:
    stream = io.BytesIO(data)
    stream.seek(start)
    return stream


def load(path: str | PathLike[str], encoding: str | None) -> Source:
    name = str(path)
    with reading(name, OSError, EOFError, zlib.error):
        data = Path(path).expanduser().read_bytes()
        source = Source(name, gunzip(name, data) if data.startswith(b"\x1f\x8b") else data)
    if source.is_parquet or source.is_workbook:
        return source
    if encoding is not None or not source.data.isascii():
        source = Source(name, _recoded(source, encoding or "utf-8"))
    if source.data.count(b"\0", 0, 16) > 2:
        raise source.error(
            None, "this is not UTF-8 text: name its encoding, as in " + option("encoding", "utf-16-le")
        )
    if b"\r" in source.data[:_HEAD_BYTES] and b"\n" not in source.data[:_HEAD_BYTES]:
        return Source(name, source.data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    return source


def _recoded(source: Source, encoding: str) -> bytes:
    with suppress(UnicodeError):
        if encoding == "utf-8":
            return _checked_utf8(source.data)
    try:
        return source.data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise source.error(
            source.line_at(getattr(error, "start", 0)),
            f"this is not {encoding} text: save it as UTF-8, or name its encoding, "
            + "as in "
            + option("encoding", "cp1252")
            + " (Windows) or "
            + option("encoding", "utf-16"),
        ) from None


def _checked_utf8(data: bytes) -> bytes:
    """Decoding a chunk at a time is much quicker than decoding the whole, and takes no memory."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    for start in range(0, len(data), _HEAD_BYTES):
        decoder.decode(data[start : start + _HEAD_BYTES])
    decoder.decode(b"", final=True)
    return data.removeprefix(codecs.BOM_UTF8)


@contextmanager
def reading(name: str, *faults: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaints about a file into an error that names the file."""
    try:
        yield
    except InputError:
        raise
    except faults as error:
        raise InputError(f"{name}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
