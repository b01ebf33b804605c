"""Finds the messages that are too large or too deep, before any decoder sees them."""

import numpy as np

from tidemine.common.arrays import Bytes, Ints
from tidemine.common.compiled import brief_kernel, step
from tidemine.common.slices import Slices
from tidemine.errors import Rejection
from tidemine.limits import MAX_DEPTH, MAX_EVENT_BYTES

_TOO_DEEP = f"the event is nested more than {MAX_DEPTH} deep"
_REGISTRY_HEADER_BYTES = 5
_OPENING, _CLOSING, _QUOTE, _BACKSLASH = b'{}"\\'
_FOLD = 0x20
"""This bit makes [ and ] into { and }."""


def strip_registry_header(message: bytes) -> bytes:
    """Schema Registry puts a zero byte and a four-byte schema id before the JSON."""
    return message[_REGISTRY_HEADER_BYTES:] if message[:1] == b"\0" else message


def past_limits(bodies: Slices) -> dict[int, Rejection]:
    """The messages that are too large or too deep."""
    sizes = bodies.stops - bodies.starts
    depths = _depth_bounds(np.frombuffer(bodies.data, np.uint8), bodies.starts, sizes)
    rejections = {}
    for position in np.flatnonzero((sizes > MAX_EVENT_BYTES) | (depths > MAX_DEPTH)).tolist():
        too_large = f"the event has {sizes[position]:,} bytes; the limit is {MAX_EVENT_BYTES:,}"
        message = too_large if sizes[position] > MAX_EVENT_BYTES else _TOO_DEEP
        rejections[position] = Rejection(position, "limit", message)
    return rejections


@brief_kernel
def _depth_bounds(text: Bytes, starts: Ints, sizes: Ints) -> Ints:
    """For each message, its depth if it has enough brackets to pass the limit, and else their number."""
    depths = np.zeros(len(sizes), np.int64)
    for message, size in enumerate(sizes):
        body, brackets = text[starts[message] : starts[message] + size], np.int32(0)
        for position in range(size):
            brackets = np.int32(brackets + np.int32(np.uint8(body[position] | _FOLD) == _OPENING))
        depths[message] = _depth(body) if brackets > MAX_DEPTH else brackets
    return depths


@step
def _depth(body: Bytes) -> int:
    depth = deepest = 0
    position, is_text = 0 if body[0] else _REGISTRY_HEADER_BYTES, False
    while position < len(body):
        byte = body[position]
        is_text ^= byte == _QUOTE
        if not is_text:
            depth += int(byte | _FOLD == _OPENING) - int(byte | _FOLD == _CLOSING)
            deepest = max(deepest, depth)
        position += 2 if is_text and byte == _BACKSLASH else 1
    return deepest
