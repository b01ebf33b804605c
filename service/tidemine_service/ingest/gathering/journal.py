"""A gatherer's state as a list of records: one that holds everything, then what has changed since.

The list starts afresh when the changes outweigh its first record, so storing costs what is new.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from tidemine.errors import InputError
from tidemine_service.ingest.gathering.groups import Group, Key, OpenGroups

_SLACK_BYTES = 4096


class Change(NamedTuple):
    replaces_all: bool
    """Whether the records before this one can go."""
    data: bytes


class _Record(msgspec.Struct, array_like=True):
    clock: float
    grown: list[Group]
    """Each with only the lines that no earlier record holds."""
    ended: list[int]
    """The serial numbers of groups in earlier records that have closed."""
    closed_buckets: list[tuple[Key, int]]


class Journal:
    def __init__(self) -> None:
        self._stored_lines: dict[int, int] = {}
        self._grown: dict[int, Group] = {}
        self._ended: list[int] = []
        self._closed_buckets: list[tuple[Key, int]] = []
        self._has_changes = False
        self._room = 0
        """How many more bytes of changes the list takes."""

    def grew(self, group: Group) -> None:
        self._grown[group.serial] = group
        self._has_changes = True

    def closed(self, group: Group) -> None:
        self._grown.pop(group.serial, None)
        if self._stored_lines.pop(group.serial, None) is not None:
            self._ended.append(group.serial)
        if isinstance(group.label, int) and len(self._closed_buckets) < self._room:
            self._closed_buckets.append((group.key, group.label))  # Past the room, all is written anyway.
        self._has_changes = True

    def take_change(self, clock: float, held: OpenGroups) -> Change | None:
        if not self._has_changes:
            return None
        grown = list(self._grown.values())
        news = [
            msgspec.structs.replace(g, lines=g.lines[self._stored_lines.get(g.serial, 0) :]) for g in grown
        ]
        data = msgspec.msgpack.encode(_Record(clock, news, self._ended, self._closed_buckets))
        self._room -= len(data)
        if replaces_all := self._room < 0:
            everything = _Record(clock, list(held.groups.values()), [], list(held.last_closed.items()))
            data = msgspec.msgpack.encode(everything)
            self._room = len(data) + _SLACK_BYTES
        self._stored_lines.update((group.serial, len(group.lines)) for group in grown)
        self._grown, self._ended, self._closed_buckets, self._has_changes = {}, [], [], False
        return Change(replaces_all, data)

    def replay(self, records: Iterable[bytes]) -> tuple[float | None, OpenGroups]:
        """The clock and the groups that the records describe. The next change replaces them all."""
        clock = None
        groups: dict[int, Group] = {}
        closed_buckets = []
        for record in map(_decoded, records):
            clock = record.clock
            closed_buckets += record.closed_buckets
            for serial in record.ended:
                groups.pop(serial, None)
            for group in record.grown:
                if earlier := groups.get(group.serial):
                    earlier.lines += group.lines
                    group.lines = earlier.lines
                groups[group.serial] = group
        self._stored_lines = {serial: len(group.lines) for serial, group in groups.items()}
        return clock, OpenGroups(groups.values(), closed_buckets)


def _decoded(data: bytes) -> _Record:
    try:
        return msgspec.msgpack.decode(data, type=_Record)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"the stored half-gathered transactions are damaged: {error}") from None
