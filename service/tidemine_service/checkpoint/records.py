"""Documents as records of a compacted topic: in chunks, each with the format version and a checksum."""

import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from tidemine_service.checkpoint.errors import StateError, damaged
from tidemine_service.checkpoint.migrations import FORMAT_VERSION, migrated

_MAGIC = b"TDMN"
_HEADER = struct.Struct("<4sHII")  # magic, version, chunks in the document, checksum of the document
_ROOM_FOR_THE_KEY = 4096

Edits = dict[str, bytes | Callable[[], bytes] | None]
"""Documents to store, by name: the bytes, a function that makes them on another thread, or None to delete."""


def _checksum(name: str, document: bytes, version: int) -> int:
    """It covers the format too, since a document read as another format could pass for a good one."""
    return zlib.crc32(document, zlib.crc32(name.encode(), version - 1))


def _key(name: str, index: int) -> bytes:
    return f"{name}#{index}".encode()


class Chunker:
    """Turns documents into records. It remembers their lengths, to delete the chunks that go out of use."""

    def __init__(self, stored: Mapping[bytes, bytes], message_bytes: int) -> None:
        self._chunk_bytes = message_bytes - _ROOM_FOR_THE_KEY
        self._chunks = {name: len(chunks) for name, chunks in _grouped(stored).items()}

    def records(self, edits: Edits) -> Iterator[tuple[bytes, bytes | None]]:
        """Keys and values. A value of None is a tombstone."""
        for name, document in edits.items():
            yield from self._records(name, document() if callable(document) else document)

    def _records(self, name: str, document: bytes | None) -> Iterator[tuple[bytes, bytes | None]]:
        before, count = self._chunks.pop(name, 0), 0
        if document is not None:
            starts = range(0, len(document) or 1, self._chunk_bytes)
            count = self._chunks[name] = len(starts)
            header = _HEADER.pack(_MAGIC, FORMAT_VERSION, count, _checksum(name, document, FORMAT_VERSION))
            for index, start in enumerate(starts):
                yield _key(name, index), header + document[start : start + self._chunk_bytes]
        for index in range(count, before):
            yield _key(name, index), None


def is_ours(value: bytes) -> bool:
    return len(value) >= _HEADER.size and value.startswith(_MAGIC)


def name_of(key: bytes) -> str:
    return key.rpartition(b"#")[0].decode(errors="replace")


def _grouped(records: Mapping[bytes, bytes]) -> dict[str, dict[bytes, bytes]]:
    groups: dict[str, dict[bytes, bytes]] = defaultdict(dict)
    for key, value in records.items():
        groups[name_of(key)][key] = value
    return groups


def assemble(records: Mapping[bytes, bytes]) -> dict[str, bytes]:
    """The documents, by name, that a partition's latest records make up, in the current format."""
    for key, value in records.items():
        if not is_ours(value):
            raise damaged(f"the record {key[:200]!r} was not written by tidemine")
        if not 1 <= (version := _HEADER.unpack_from(value)[1]) <= FORMAT_VERSION:
            raise StateError(
                f"the stored state has format {version}, and this release reads up to {FORMAT_VERSION}. "
                "Run the newer release that wrote it"
            )
    return {name: _joined(name, chunks) for name, chunks in _grouped(records).items()}


def _joined(name: str, chunks: Mapping[bytes, bytes]) -> bytes:
    _, version, count, checksum = _HEADER.unpack_from(next(iter(chunks.values())))
    keys = [_key(name, index) for index in range(len(chunks))]
    if count != len(chunks) or chunks.keys() != set(keys):
        raise damaged(f"{name!r} lacks some of its chunks")
    document = b"".join(memoryview(chunks[key])[_HEADER.size :] for key in keys)
    if _checksum(name, document, version) != checksum:
        raise damaged(f"{name!r} does not match its checksum")
    return migrated(name, document, version)
