"""Writes record batches whole, where kafka-python's `send` does much work for each record."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from kafka.partitioner import murmur2

BATCH_BYTES = 256 << 10

Outgoing = tuple[bytes | None, bytes | None, int, Sequence[tuple[str, bytes]]]
"""A key, a value, a time in Unix milliseconds, and headers."""


class Packed(NamedTuple):
    """The records of one batch in Kafka's format 2, and what its header says of them."""

    body: bytes
    records: int
    first_time: int
    last_time: int


@lru_cache(maxsize=1 << 16)
def partition_of(key: bytes | None, partitions: int) -> int:
    """Where Kafka's own clients put a key. Messages without one share a partition, to stay in order."""
    return 0 if key is None else int(murmur2(key) & 0x7FFFFFFF) % partitions


def now_ms() -> int:
    return int(time.time() * 1000)


def pack(messages: Iterable[Outgoing], most_bytes: int = BATCH_BYTES) -> Iterator[Packed]:
    """A batch is larger than `most_bytes` only if it has a single record."""
    records: list[bytes] = []
    size = first = last = 0
    most_bytes = min(most_bytes, BATCH_BYTES)
    for key, value, stamp, headers in messages:
        rest = b"".join((_text(key), _text(value), _headers(headers) if headers else b"\0"))
        if records and size + len(rest) > most_bytes:
            yield Packed(b"".join(records), len(records), first, last)
            records, size = [], 0
        if not records:
            first = last = stamp
        elif stamp > last:
            last = stamp
        head = b"\0" + _varint(stamp - first) + _varint(len(records))
        records.append(record := b"".join((_varint(len(head) + len(rest)), head, rest)))
        size += len(record)
    if records:
        yield Packed(b"".join(records), len(records), first, last)


def _headers(headers: Sequence[tuple[str, bytes]]) -> bytes:
    packed = _varint(len(headers))
    for name, value in headers:
        packed += _text(name.encode()) + _text(value)
    return packed


def _text(text: bytes | None) -> bytes:
    return b"\1" if text is None else _varint(len(text)) + text


@lru_cache(maxsize=1 << 15)
def _varint(number: int) -> bytes:
    """Zigzag, and then seven bits to a byte."""
    bits, packed = (number << 1) ^ (number >> 63), bytearray()
    while bits > 0x7F:
        packed.append(bits & 0x7F | 0x80)
        bits >>= 7
    return bytes([*packed, bits])
