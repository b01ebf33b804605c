"""The one definition of an event: its fields, their limits, and the names that producers give them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from tidemine.common.instants import unix_seconds
from tidemine.errors import SettingError
from tidemine.limits import EARLIEST_TIME, LATEST_TIME, MAX_LINES, MAX_NUMBER, MAX_TEXT

_Whole = Annotated[int, Meta(ge=-(2**63) + 1, le=2**63 - 1)]
_Text = Annotated[str, Meta(max_length=MAX_TEXT)]
_Number = Annotated[float, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]
_Item = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)] | _Whole


class _Field(NamedTuple):
    kind: Any
    text: str
    required: bool = False


_LINE_FIELDS = {
    "item": _Field(_Item, 'The item. The number 7 means "7".', required=True),
    "quantity": _Field(_Number, "How many units, 1 unless stated. A return is negative."),
    "price": _Field(_Number, "The value of one unit."),
    "amount": _Field(_Number, "The line's total. It takes the place of quantity times price."),
    "probability": _Field(Annotated[float, Meta(ge=0, le=1)], "That the item is there, 1 unless stated."),
}
_EVENT_FIELDS = {
    "id": _Field(_Text | _Whole, "An event that repeats a key, an id and its content is a duplicate."),
    "timestamp": _Field(_Text | float, "ISO 8601 (UTC if it has no zone), or Unix seconds."),
    "key": _Field(_Text | _Whole, "The store or sensor."),
}


@dataclass(frozen=True)
class EventMapping:
    """Where a producer keeps each field. A dot steps into an object, as in `order.lines`.

    The paths from `item` to `probability` start at a line, the others at the event.
    """

    items: str = "items"
    item: str = "item"
    quantity: str = "quantity"
    price: str = "price"
    amount: str = "amount"
    probability: str = "probability"
    id: str = "id"
    timestamp: str = "timestamp"
    key: str | None = None
    """None where the key travels beside the event, as a Kafka message's does."""

    def __post_init__(self) -> None:
        shape_of(self)


class Shape(NamedTuple):
    """The types that a mapping's events decode to, and how to get each field from them."""

    event: Any
    line: Any
    get: dict[str, Callable[[Any], Any]]


@cache
def shape_of(mapping: EventMapping) -> Shape:
    paths = _paths(mapping)
    line = _struct("Line", _tree(_LINE_FIELDS, paths))
    lines = Annotated[list[line | _Item], Meta(max_length=MAX_LINES)]  # type: ignore[valid-type]
    items = _Field(lines, "The lines. A bare item is a line with nothing else stated.", required=True)
    event = _struct("Event", _tree(_EVENT_FIELDS | {"items": items}, paths))
    return Shape(event, line, {name: attrgetter(name) for name in paths})


def check_items(items: list[Any]) -> None:
    """Raises `msgspec.ValidationError` unless each is fit to be an item."""
    msgspec.convert(items, list[_Item])


def message_shape(mapping: EventMapping, **numbers: str) -> Shape:
    """A message that is one line beside its id and time, with further optional numbers at the given paths."""
    fields = _EVENT_FIELDS | _LINE_FIELDS | {name: _Field(_Number, name) for name in numbers}
    message = _struct("Message", _tree(fields, _paths(mapping) | numbers))
    return Shape(message, message, {name: attrgetter(name) for name in fields if hasattr(message, name)})


def _paths(mapping: EventMapping) -> dict[str, str]:
    return {name: path for name, path in asdict(mapping).items() if path is not None}


def _tree(fields: dict[str, _Field], paths: dict[str, str]) -> dict[str, Any]:
    """The producer's nested objects, with (name, field) at the leaves."""
    tree: dict[str, Any] = {}
    for name in filter(paths.__contains__, fields):
        *parents, last = steps = paths[name].split(".")
        if not all(step and step.isprintable() and not {'"', "\\"} & set(step) for step in steps):
            raise SettingError(f"{name} cannot be mapped to {paths[name]!r}: write a path like order.lines")
        branch: Any = tree
        for parent in parents:
            branch = branch.setdefault(parent, {}) if isinstance(branch, dict) else branch
        if not isinstance(branch, dict) or last in branch:
            raise SettingError(
                f"{name} is mapped to {paths[name]!r}, which another field uses: map that one elsewhere"
            )
        branch[last] = (name, fields[name])
    return tree


def _struct(title: str, tree: dict[str, Any]) -> Any:
    """The type of one object. Each field is an attribute under its standard name, however deep it lies."""
    members: list[Any] = []
    nested: dict[str, str] = {}
    for position, (written, branch) in enumerate(tree.items()):
        if isinstance(branch, dict):
            attribute = f"part{position}"
            kind = _struct(f"{title}_{position}", branch)
            nested |= {name: f"{attribute}.{name}" for name in _leaves(branch)}
            required = any(member.required for member in msgspec.structs.fields(kind))
            default = msgspec.NODEFAULT if required else kind()
        else:
            attribute, field = branch
            kind = Annotated[
                field.kind if field.required else field.kind | None, Meta(description=field.text)
            ]
            default = msgspec.NODEFAULT if field.required else None
        members.append((attribute, kind, msgspec.field(default=default, name=written)))
    # Events hold no cycles, so the collector need not follow them.
    struct = msgspec.defstruct(title, members, kw_only=True, frozen=True, gc=False)
    for name, path in nested.items():
        setattr(struct, name, property(attrgetter(path)))
    return struct


def _leaves(tree: dict[str, Any]) -> list[str]:
    return [
        name
        for branch in tree.values()
        for name in (_leaves(branch) if isinstance(branch, dict) else branch[:1])
    ]


def event_schema(mapping: EventMapping | None = None) -> dict[str, Any]:
    """The JSON Schema of an event."""
    return msgspec.json.schema(shape_of(mapping or EventMapping()).event)


def parse_timestamp(timestamp: str | float) -> float:
    """Unix seconds. Raises ValueError, with a message for the producer, for what is no time."""
    if isinstance(timestamp, str):
        try:
            seconds = unix_seconds(datetime.fromisoformat(timestamp))
        except ValueError:
            if not timestamp.replace(".", "", 1).isdecimal():
                raise ValueError(f"timestamp {timestamp!r} is neither ISO 8601 nor Unix seconds") from None
            seconds = float(timestamp)
    else:
        seconds = timestamp
    if not EARLIEST_TIME <= seconds < LATEST_TIME:
        raise ValueError(
            f"timestamp {timestamp!r} is outside the years 1900 to 2999 (a number counts seconds, not ms)"
        )
    return seconds


WITH_KEYS = EventMapping(key="key")
"""Events in files and in the library, which have no message to carry the key."""
