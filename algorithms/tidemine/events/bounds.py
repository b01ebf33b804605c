"""Finds the messages that are too large or too deep, before any decoder sees them."""

import numpy as np

from tidemine.common.arrays import offsets_of
from tidemine.errors import Rejection
from tidemine.limits import MAX_DEPTH, MAX_EVENT_BYTES

_TOO_DEEP = f"the event is nested more than {MAX_DEPTH} deep"


def strip_registry_header(message: bytes) -> bytes:
    """Schema Registry puts a zero byte and a four-byte schema id before the JSON."""
    return message[5:] if message[:1] == b"\0" else message


def past_limits(bodies: list[bytes]) -> dict[int, Rejection]:
    """The messages that are too large or too deep. Only one with many brackets can be deep."""
    sizes = np.fromiter(map(len, bodies), np.int64, len(bodies))
    opening = np.flatnonzero(np.frombuffer(b"".join(bodies), np.uint8) | 0x20 == ord("{"))
    brackets = np.diff(np.searchsorted(opening, offsets_of(sizes)))
    rejections = {}
    for position in np.flatnonzero((sizes > MAX_EVENT_BYTES) | (brackets > MAX_DEPTH)).tolist():
        if sizes[position] > MAX_EVENT_BYTES:
            message = f"the event has {sizes[position]:,} bytes; the limit is {MAX_EVENT_BYTES:,}"
            rejections[position] = Rejection(position, "limit", message)
        elif _depth(strip_registry_header(bodies[position])) > MAX_DEPTH:
            rejections[position] = Rejection(position, "limit", _TOO_DEEP)
    return rejections


def _depth(body: bytes) -> int:
    text = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    folded = text | 0x20  # Makes [ and ] into { and }.
    marks = folded[(folded == ord("{")) | (folded == ord("}")) | (text == ord('"'))]
    steps = (marks == ord("{")).astype(np.int32) - (marks == ord("}"))
    steps[np.logical_xor.accumulate(steps == 0)] = 0  # Brackets between quotes are text.
    return int(np.cumsum(steps).max(initial=0))
