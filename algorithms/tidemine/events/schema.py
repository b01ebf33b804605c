"""The one definition of an event's fields and their limits, and the types that a mapping's events decode to.

msgspec decodes JSON straight into those types, and checks it on the way.
"""

from decimal import Decimal
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from tidemine.events.mapping import STANDARD, EventMapping, check_paths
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
}
_EVENT_FIELDS = {
    "id": _Field(
        _Text | _Whole, str | int, "An event that repeats a key, an id and its content is a duplicate."
    ),
    "timestamp": _Field(_Text | float, str | float, "ISO 8601 (UTC if it has no zone), or Unix seconds."),
    "key": _Field(_Text | _Whole, str | int, "The store or sensor."),
}
LINE_FIELDS = tuple(_LINE_FIELDS)


class Shape(NamedTuple):
    """One form of message, under a mapping."""

    mapping: EventMapping = STANDARD
    is_line: bool = False
    """Whether the message is a single line beside its id and time, and not a whole event."""
    numbers: tuple[tuple[str, str], ...] = ()
    """The names and paths of further optional numbers in a single line, such as a sensor's reading."""
    has_limits: bool = True

    @property
    def message(self) -> Any:
        """The type to decode to. Each field is an attribute under its standard name, however deep it lies."""
        return _message_type(self)

    @property
    def line(self) -> Any:
        """The type of a whole event's lines."""
        return _line_type(self)


@cache
def _line_type(shape: Shape) -> Any:
    return _struct("Line", _tree(_LINE_FIELDS, shape), shape)


@cache
def _message_type(shape: Shape) -> Any:
    if shape.is_line:
        numbers = {name: _Field(_Number, Decimal) for name, _ in shape.numbers}
        fields = _EVENT_FIELDS | _LINE_FIELDS | {"line_id": _EVENT_FIELDS["id"]} | numbers
        return _struct("Message", _tree(fields, shape), shape)
    line = shape.line
    may_be_bare = not any(map(shape.mapping.requires, LINE_FIELDS[1:]))
    limited, unlimited = (line | _Item, line | _AnyItem) if may_be_bare else (line, line)
    items = _Field(
        Annotated[list[limited], Meta(max_length=MAX_LINES)],  # type: ignore[valid-type]
        list[unlimited],  # type: ignore[valid-type]
        "The lines. A bare item is a line with nothing else stated.",
    )
    return _struct("Event", _tree(_EVENT_FIELDS | {"items": items}, shape), shape)


def _tree(fields: dict[str, _Field], shape: Shape) -> dict[str, Any]:
    """The producer's nested objects, with (name, field) at the leaves."""
    known = shape.mapping.paths | dict(shape.numbers)
    paths = {name: known[name] for name in fields if name in known}
    check_paths(paths)
    tree: dict[str, Any] = {}
    for name, path in paths.items():
        *parents, last = path.split(".")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[last] = (name, fields[name])
    return tree


def _struct(title: str, tree: dict[str, Any], shape: Shape) -> Any:
    members: list[Any] = []
    nested: dict[str, str] = {}
    for position, (written, branch) in enumerate(tree.items()):
        if isinstance(branch, dict):
            attribute = f"part{position}"
            kind = _struct(f"{title}_{position}", branch, shape)
            nested |= {name: f"{attribute}.{name}" for name in _leaves(branch)}
            default = msgspec.NODEFAULT if any(map(shape.mapping.requires, _leaves(branch))) else kind()
        else:
            attribute, field = branch
            required = shape.mapping.requires(attribute)
            kind = field.kind if shape.has_limits else field.unlimited
            kind = Annotated[kind if required else kind | None, Meta(description=field.text)]
            default = msgspec.NODEFAULT if required else None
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


def check_items(items: list[Any]) -> None:
    """Raises `msgspec.ValidationError` unless each is fit to be an item."""
    msgspec.convert(items, list[_Item])


def event_schema(mapping: EventMapping | None = None) -> dict[str, Any]:
    """The JSON Schema of an event."""
    return msgspec.json.schema(Shape(mapping or STANDARD).message)
