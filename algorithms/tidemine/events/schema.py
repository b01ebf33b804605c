"""The one definition of an event's fields and their limits, and the types that a mapping's events decode to.

msgspec decodes JSON straight into those types, and checks it on the way.
"""

from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from tidemine.events.mapping import LINE_FIELDS, STANDARD, EventMapping
from tidemine.events.structs import Member, struct_of
from tidemine.limits import MAX_LINES, MAX_NUMBER, MAX_TEXT

_Whole = Annotated[int, Meta(ge=-(2**63) + 1, le=2**63 - 1)]
_Text = Annotated[str, Meta(max_length=MAX_TEXT)]
_Number = Annotated[float, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]
_Item = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)] | _Whole
_Probability = Annotated[float, Meta(ge=0, le=1)]
_AnyItem = Annotated[str, Meta(min_length=1)] | int


class _Field(NamedTuple):
    kind: Any
    unlimited: Any
    """The same kind without its limits. What fits this but not `kind` is past a limit."""
    text: str = ""


_LINE_FIELDS = {
    "item": _Field(_Item, _AnyItem, 'The item. The number 7 means "7".'),
    "quantity": _Field(_Number, Decimal, "How many units, 1 unless stated. A return is negative."),
    "price": _Field(_Number, Decimal, "The value of one unit."),
    "amount": _Field(_Number, Decimal, "The line's total. It takes the place of quantity times price."),
    "probability": _Field(_Probability, _Probability, "That the item is there, 1 unless stated."),
    "cost": _Field(_Number, Decimal, "What one unit costs the seller, for profit."),
}
_EVENT_FIELDS = {
    "id": _Field(
        _Text | _Whole,
        str | int,
        "Tells a duplicate, a revision or a void of an earlier event with this key.",
    ),
    "timestamp": _Field(
        _Text | float, str | float, "ISO 8601, or a Unix time in seconds, milliseconds or microseconds."
    ),
    "key": _Field(_Text | _Whole, str | int, "The store or sensor."),
}
_LINE_ID = {"line_id": _EVENT_FIELDS["id"]}
_READING = _Field(_Number | bool | _Text, Any)
_FURTHER = {"error": _Field(_Number, Decimal)}


class Shape(NamedTuple):
    """One form of message, under a mapping."""

    mapping: EventMapping = STANDARD
    form: Literal["event", "line", "readings", "void"] = "event"
    """Beside its id and time it holds lines, a single line, only further fields, or nothing."""
    further: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The names and paths of a sensor's readings, or their `error`. An event has them in its lines."""
    has_limits: bool = True

    @property
    def message(self) -> Any:
        """The type to decode to. Each field is an attribute under its standard name, however deep it lies."""
        return _message_type(self)


@cache
def _message_type(shape: Shape) -> Any:
    if shape.form == "event":
        return struct_of("Event", _members(_EVENT_FIELDS | {"items": _items(shape)}, shape))
    if shape.form == "void":
        members = _members(_EVENT_FIELDS | _LINE_ID, shape)
        required = {"id": True, "key": members["key"].required}
        return struct_of("Void", {n: m._replace(required=required.get(n, False)) for n, m in members.items()})
    line = _LINE_FIELDS if shape.form == "line" else {}
    return struct_of("Message", _members(_EVENT_FIELDS | line | _LINE_ID, shape) | _further(shape))


def _further(shape: Shape) -> dict[str, Member]:
    return {
        name: Member(
            paths, _FURTHER.get(name, _READING)[0 if shape.has_limits else 1], shape.form == "readings"
        )
        for name, paths in shape.further
    }


def _items(shape: Shape) -> _Field:
    line = struct_of("Line", _members(_LINE_FIELDS, shape) | _further(shape))
    may_be_bare = not any(map(shape.mapping.requires, LINE_FIELDS[1:]))
    limited, unlimited = (line | _Item, line | _AnyItem) if may_be_bare else (line, line)
    return _Field(
        Annotated[list[limited], Meta(max_length=MAX_LINES)],  # type: ignore[valid-type]
        list[unlimited],  # type: ignore[valid-type]
        "The lines. A bare item is a line with nothing else stated.",
    )


def _members(fields: dict[str, _Field], shape: Shape) -> dict[str, Member]:
    mapping, members = shape.mapping, {}
    paths = mapping.paths_of(tuple(fields))
    for name, field in fields.items():
        if name == "item" and len(paths[name]) > 1:
            field = _EVENT_FIELDS["id"]  # An empty item gives way to the next path.
        kind = field.kind if shape.has_limits else field.unlimited
        members[name] = Member(paths.get(name, ()), kind, mapping.requires(name), field.text)
    return members


def check_items(items: list[Any]) -> None:
    """Raises `msgspec.ValidationError` unless each is fit to be an item."""
    msgspec.convert(items, list[_Item])


def event_schema(mapping: EventMapping | None = None) -> dict[str, Any]:
    """The JSON Schema of an event."""
    return msgspec.json.schema(Shape(mapping or STANDARD).message)
