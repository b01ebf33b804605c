"""JSON messages to transactions. Each message is checked by itself, so a bad one costs only itself."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec
import numpy as np

from tidemine.common.arrays import offsets_of
from tidemine.errors import Refusal
from tidemine.events.columns import time_of, times_of, to_columns
from tidemine.events.schema import EventMapping, shape_of
from tidemine.limits import MAX_DEPTH, MAX_EVENT_BYTES
from tidemine.transactions import Transactions

REASONS = ("not_json", "schema", "limit")
_STANDARD = EventMapping()
_PAST_A_LIMIT = re.compile(r"length <=|out of range|[<>]= -?\d{4}|e\+\d")
_TOO_DEEP = f"the event is nested more than {MAX_DEPTH} deep"


def decode_events(
    messages: Sequence[bytes | None], mapping: EventMapping | None = None
) -> tuple[Transactions, list[Refusal]]:
    """The good messages, with each one's index in `places`, and a refusal for each of the others."""
    shape = shape_of(mapping or _STANDARD)
    decode = _decoder(shape.event)
    bodies = [message or b"" for message in messages]
    refusals = past_limits(bodies)
    for position in refusals:
        bodies[position] = b""
    try:
        events = list(map(decode, bodies))
        times = times_of(events)
    except (ValueError, msgspec.DecodeError):
        events, times = _one_by_one(bodies, decode, refusals)
    places = np.delete(np.arange(len(bodies)), list(refusals)) if refusals else np.arange(len(bodies))
    return to_columns(events, times, shape, places), sorted(refusals.values())


def _one_by_one(
    bodies: list[bytes], decode: Callable[[bytes], Any], refusals: dict[int, Refusal]
) -> tuple[list[Any], list[float]]:
    """The good events and their times. The others are added to `refusals`."""
    events, times = [], []
    for position, body in enumerate(bodies):
        try:
            event = decode(strip_registry_header(body))
            times.append(time_of(event))
            events.append(event)
        except (ValueError, msgspec.DecodeError) as error:
            refusals.setdefault(position, Refusal(position, *explain(error)))
    return events, times


def strip_registry_header(message: bytes) -> bytes:
    """Schema Registry puts a zero byte and a four-byte schema id before the JSON."""
    return message[5:] if message[:1] == b"\0" else message


def explain(error: Exception) -> tuple[str, str]:
    """The reason and the message for an event that failed to decode."""
    text = str(error).replace("`", "").replace(" - at $.", " at ").replace(" | ", " or ")
    if isinstance(error, msgspec.ValidationError):
        return "limit" if _PAST_A_LIMIT.search(text) else "schema", text[0].lower() + text[1:]
    if isinstance(error, UnicodeError):
        return "not_json", "the event is not UTF-8 text"
    if isinstance(error, msgspec.DecodeError):
        return "not_json", f"the event is not JSON: {text.removeprefix('JSON is malformed: ').lower()}"
    return "schema", text


@cache
def _decoder(event: Any) -> Callable[[bytes], Any]:
    # Not strict, since producers that keep money exact write it as text: "3.39".
    return msgspec.json.Decoder(event, strict=False).decode


def past_limits(bodies: list[bytes]) -> dict[int, Refusal]:
    """The messages that are too large or too deep. Only one with many brackets can be deep."""
    sizes = np.fromiter(map(len, bodies), np.int64, len(bodies))
    opening = np.flatnonzero(np.frombuffer(b"".join(bodies), np.uint8) | 0x20 == ord("{"))
    brackets = np.diff(np.searchsorted(opening, offsets_of(sizes)))
    refusals = {}
    for position in np.flatnonzero((sizes > MAX_EVENT_BYTES) | (brackets > MAX_DEPTH)).tolist():
        if sizes[position] > MAX_EVENT_BYTES:
            message = f"the event has {sizes[position]:,} bytes; the limit is {MAX_EVENT_BYTES:,}"
            refusals[position] = Refusal(position, "limit", message)
        elif _depth(strip_registry_header(bodies[position])) > MAX_DEPTH:
            refusals[position] = Refusal(position, "limit", _TOO_DEEP)
    return refusals


def _depth(body: bytes) -> int:
    text = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    folded = text | 0x20  # Makes [ and ] into { and }.
    marks = folded[(folded == ord("{")) | (folded == ord("}")) | (text == ord('"'))]
    steps = (marks == ord("{")).astype(np.int32) - (marks == ord("}"))
    steps[np.logical_xor.accumulate(steps == 0)] = 0  # Brackets between quotes are text.
    return int(np.cumsum(steps).max(initial=0))
