"""JSON messages to transactions. Each message is checked by itself, so a bad one costs only itself."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tidemine.common.arrays import Array, Ints
from tidemine.common.slices import Slices
from tidemine.errors import Rejection
from tidemine.events.bounds import past_limits, strip_registry_header
from tidemine.events.columns import to_columns
from tidemine.events.mapping import STANDARD, EventMapping
from tidemine.events.packed import PackedEvent, packer
from tidemine.events.schema import Shape
from tidemine.events.selecting import SKIP, select
from tidemine.events.timestamps import parse_timestamps
from tidemine.model.transactions import ADD, VOID, Transactions

REASONS = ("not_json", "schema", "limit")
_FAILURES = (ValueError, msgspec.DecodeError)
_MARK_IT = "; if a mapped field may be missing, list it in the mapping's optional"


class Decoded(NamedTuple):
    """What became of some messages."""

    messages: list[Any]
    """The good ones. A whole event is a `PackedEvent`, and any other has its shape's type."""
    times: list[float]
    """Their timestamps in Unix seconds, or NaN."""
    places: Ints
    """Their positions among all."""
    rejections: list[Rejection]
    actions: Array | None = None
    """None if all are `ADD`. A void has only `id`, `timestamp`, `key` and `line_id`."""


def decode_events(
    messages: Sequence[bytes | None], mapping: EventMapping | None = None
) -> tuple[Transactions, list[Rejection]]:
    """The good messages, with each one's index in `places`, and a rejection for each bad one."""
    mapping = mapping or STANDARD
    events, times, places, rejections, actions = decode_messages(messages, [Shape(mapping)])
    return to_columns(events, times, mapping, places, actions), rejections


def decode_messages(
    messages: Sequence[bytes | None], shapes: Sequence[Shape], actions: Array | None = None
) -> Decoded:
    """Each message takes the first shape that it fits. `actions` stand in for the mapping's conditions."""
    mapping, bodies = shapes[0].mapping, Slices.without_nulls(messages)
    rejections = past_limits(bodies)
    for position in rejections:
        bodies.stops[position] = bodies.starts[position]
    if actions is None and (mapping.where or mapping.void_when):
        actions = select(bodies, mapping)
    if actions is None:
        good, places = _decode_each(bodies, np.arange(len(bodies)), shapes, rejections)
    else:
        good, places = _decode_by_action(bodies, actions, shapes, rejections)
    times, errors = parse_timestamps([message.timestamp for message in good], mapping.zone)
    if errors:
        rejections |= {
            int(places[i]): Rejection(int(places[i]), "schema", text) for i, text in errors.items()
        }
        kept = np.delete(np.arange(len(good)), list(errors))
        good, times, places = [good[i] for i in kept], [times[i] for i in kept], places[kept]
    own = None if actions is None or (actions[places] == ADD).all() else actions[places]
    return Decoded(good, times, places, sorted(rejections.values()), own)


def _decode_by_action(
    bodies: Slices, actions: Array, shapes: Sequence[Shape], rejections: dict[int, Rejection]
) -> tuple[list[Any], Ints]:
    places = np.flatnonzero((actions != SKIP) & (actions != VOID))
    good, places = _decode_each(bodies[places], places, shapes, rejections)
    if len(at := np.flatnonzero(actions == VOID)):
        voids, at = _decode_each(bodies[at], at, [Shape(shapes[0].mapping, "void")], rejections)
        good, places = good + voids, np.append(places, at)
        order = np.argsort(places)
        good, places = [good[row] for row in order.tolist()], places[order]
    return good, places


def _decode_each(
    bodies: Slices, places: Ints, shapes: Sequence[Shape], rejections: dict[int, Rejection]
) -> tuple[list[Any], Ints]:
    """The messages that decode, and their places. The others are added to `rejections`."""
    good: list[Any] = []
    failed: list[int] = []
    decode, pack, rest = _decoder(shapes[0]), _packer(shapes[0]), iter(bodies)
    while True:
        try:
            # After a failure, this goes on from the next message.
            good.extend(map(pack, map(decode, rest)) if pack else map(decode, rest))
            return good, np.delete(places, failed) if failed else places
        except _FAILURES:
            row = len(good) + len(failed)
        body, errors = strip_registry_header(bodies[row]), []
        for shape in shapes:
            if not isinstance(outcome := _attempt(body, shape), Exception):
                good.append(own_pack(outcome) if (own_pack := _packer(shape)) else outcome)
                break
            errors.append(outcome)
        else:
            failed.append(row)
            place = int(places[row])
            rejections.setdefault(place, Rejection(place, *_diagnose(body, shapes[0], errors[0])))


@cache
def _decoder(shape: Shape) -> Callable[[bytes], Any]:
    # Not strict, since producers that keep money exact write it as text: "3.39".
    return msgspec.json.Decoder(shape.message, strict=False).decode


def _packer(shape: Shape) -> Callable[[Any], PackedEvent] | None:
    """Events with readings in their lines are left as they are, to be gathered."""
    return packer(shape) if shape.form == "event" and not shape.further else None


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
    kind = "it is a void, which must name its transaction: " if shape.form == "void" else ""
    return "schema", kind + reworded(error) + (_MARK_IT if is_only_missing else "")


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
