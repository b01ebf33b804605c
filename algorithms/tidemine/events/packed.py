"""A checked event in a few objects, however many lines it has.

An object for each line costs more to make, read and free than decoding does. So lines are packed as soon
as they are checked, while they are still in the processor's cache.
"""

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec

from tidemine.events.mapping import LINE_FIELDS, EventMapping
from tidemine.events.schema import Shape

line_fields = attrgetter(*LINE_FIELDS)
# The hook copies a subclass of str, such as NumPy's, to a plain one. The encoder takes no other.
pack_lines = msgspec.msgpack.Encoder(enc_hook=str.__str__).encode


class PackedEvent(msgspec.Struct, gc=False):
    """An event's own fields, and its `length` lines as MessagePack."""

    id: str | int | None
    timestamp: str | float | None
    key: str | int | None
    length: int
    lines: bytes


def without_lines(void: Any) -> PackedEvent:
    return PackedEvent(void.id, void.timestamp, void.key, 0, pack_lines(()))


@cache
def written_fields(mapping: EventMapping) -> tuple[str | None, ...]:
    """The name under which a packed line has each standard field."""
    paths = mapping.paths_of(LINE_FIELDS)
    return tuple(paths[name][0] if name in paths else None for name in LINE_FIELDS)


@cache
def packer(shape: Shape) -> Callable[[Any], PackedEvent]:
    """A function that packs the decoded events of this shape."""
    paths = shape.mapping.paths_of(LINE_FIELDS).values()
    is_flat = not shape.further and all(len(own) == 1 and "." not in own[0] for own in paths)

    def pack(event: Any) -> PackedEvent:
        lines = event.items
        if not is_flat:
            lines = [line if isinstance(line, str | int) else line_fields(line) for line in lines]
        return PackedEvent(event.id, event.timestamp, event.key, len(lines), pack_lines(lines))

    return pack
