"""JSON messages to transactions. Each message is checked by itself, so a bad one costs only itself."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tidemine.common.arrays import Ints
from tidemine.errors import Refusal
from tidemine.events.bounds import past_limits, strip_registry_header
from tidemine.events.columns import to_columns
from tidemine.events.mapping import STANDARD, EventMapping
from tidemine.events.schema import Shape
from tidemine.events.timestamps import parse_timestamps
from tidemine.model.transactions import Transactions

REASONS = ("not_json", "schema", "limit")
_FAILURES = (ValueError, msgspec.DecodeError)
_MARK_IT = "; if a mapped field may be missing, list it in the mapping's optional"


class Decoded(NamedTuple):
    messages: list[Any]
    """The good ones, as the shape's type."""
    times: list[float]
    """Their timestamps in Unix seconds, or NaN."""
    places: Ints
    """Their positions among all."""
    refusals: list[Refusal]


def decode_events(
    messages: Sequence[bytes | None], mapping: EventMapping | None = None
) -> tuple[Transactions, list[Refusal]]:
    """The good messages, with each one's index in `places`, and a refusal for each of the others."""
    mapping = mapping or STANDARD
    events, times, places, refusals = decode_messages(messages, Shape(mapping))
    return to_columns(events, times, mapping, places), refusals


def decode_messages(messages: Sequence[bytes | None], shape: Shape, other: Shape | None = None) -> Decoded:
    """A message that does not fit `shape` may have the `other`."""
    bodies = [message or b"" for message in messages]
    refusals = past_limits(bodies)
    for position in refusals:
        bodies[position] = b""
    good = _decode_each(bodies, shape, other, refusals)
    places = np.delete(np.arange(len(bodies)), list(refusals)) if refusals else np.arange(len(bodies))
    times, errors = parse_timestamps([message.timestamp for message in good])
    if errors:
        refusals |= {int(places[i]): Refusal(int(places[i]), "schema", text) for i, text in errors.items()}
        kept = np.delete(np.arange(len(good)), list(errors))
        good, times, places = [good[i] for i in kept], [times[i] for i in kept], places[kept]
    return Decoded(good, times, places, sorted(refusals.values()))


def _decode_each(
    bodies: list[bytes], shape: Shape, other: Shape | None, refusals: dict[int, Refusal]
) -> list[Any]:
    """The messages that decode. The others are added to `refusals`."""
    good: list[Any] = []
    decode, rest, failed = _decoder(shape), iter(bodies), 0
    while True:
        try:
            good.extend(map(decode, rest))  # After a failure, this goes on from the next message.
            return good
        except _FAILURES:
            position = len(good) + failed
        body = strip_registry_header(bodies[position])
        message = _attempt(body, shape)
        if (
            isinstance(message, Exception)
            and other
            and not isinstance(second := _attempt(body, other), Exception)
        ):
            message = second
        if isinstance(message, Exception):
            refusals.setdefault(position, Refusal(position, *_diagnose(body, shape, message)))
            failed += 1
        else:
            good.append(message)


@cache
def _decoder(shape: Shape) -> Callable[[bytes], Any]:
    # Not strict, since producers that keep money exact write it as text: "3.39".
    return msgspec.json.Decoder(shape.message, strict=False).decode


def _attempt(body: bytes, shape: Shape) -> Any:
    """The message, or the error."""
    try:
        return _decoder(shape)(body)
    except _FAILURES as error:
        return error


def _diagnose(body: bytes, shape: Shape, error: Exception) -> tuple[str, str]:
    """The reason and the message for a failure. The reason is found by decoding with fewer checks."""
    if isinstance(error, UnicodeError):
        return "not_json", "the event is not UTF-8 text"
    if not isinstance(error, msgspec.ValidationError):
        return "not_json", f"the event is not JSON: {str(error).removeprefix('JSON is malformed: ').lower()}"
    if not isinstance(_attempt(body, shape._replace(has_limits=False)), Exception):
        return "limit", reworded(error)
    is_only_missing = not isinstance(_attempt(body, _lenient(shape)), Exception)
    return "schema", reworded(error) + (_MARK_IT if is_only_missing else "")


@cache
def _lenient(shape: Shape) -> Shape:
    return shape._replace(mapping=shape.mapping.lenient())


def reworded(error: Exception) -> str:
    """An error's text, in the style of our own messages."""
    text = str(error)
    if isinstance(error, msgspec.ValidationError):
        text = text.replace("`", "").replace(" - at $.", " at ").replace(" | ", " or ")
        return text[0].lower() + text[1:]
    return text
