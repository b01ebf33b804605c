"""A gatherer's state as a list of records: one that holds everything, then what has changed since.

The list starts afresh when the changes outweigh its first record, so storing costs what is new.
"""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import msgspec

from tidemine.errors import InputError
from tidemine_service.ingest.gathering import format_1
from tidemine_service.ingest.gathering.arrival_clock import ArrivalClock
from tidemine_service.ingest.gathering.groups import Group, Groups, Key

_SLACK_BYTES = 4096


class _Record(msgspec.Struct):
    clock: ArrivalClock
    changed: list[tuple[int, Group]]
    """Each with how many of its lines stand as an earlier record has them. Only the others are here."""
    ended: list[int]
    """The serial numbers of groups in earlier records that are gone."""
    closed_buckets: list[tuple[Key, int]]


class Journal:
    """Notes which groups have changed, and writes the records that say so."""

    def __init__(self) -> None:
        self.changed: dict[int, Group] = {}
        self.has_changes = False
        self._records: list[bytes] = []
        self._stored_lines: dict[int, int] = {}
        self._ended: list[int] = []
        self._closed_buckets: list[tuple[Key, int]] = []
        self._room = 0
        """How many more bytes of changes the list takes."""

    @property
    def nbytes(self) -> int:
        return len(self._records[0]) * 2 + _SLACK_BYTES - self._room if self._records else 0

    def rewritten(self, group: Group) -> None:
        """Lines of the group that may be stored have changed."""
        if group.serial in self._stored_lines:
            self._stored_lines[group.serial] = 0

    def kept(self, group: Group) -> None:
        self.changed.pop(group.serial, None)  # Kept groups are stored in the order of their closing.
        self.changed[group.serial] = group

    def ended(self, group: Group) -> None:
        self.changed.pop(group.serial, None)
        if self._stored_lines.pop(group.serial, None) is not None:
            self._ended.append(group.serial)
        if isinstance(group.label, int) and len(self._closed_buckets) < self._room:
            self._closed_buckets.append((group.key, group.label))  # Past the room, all is written anyway.

    def records(self, clock: ArrivalClock, groups: Groups) -> list[bytes]:
        """The list, brought up to date. It is the same object for as long as it has only grown."""
        if not self.has_changes:
            return self._records
        changed = [self._news(group) for group in self.changed.values()]
        data = msgspec.msgpack.encode(_Record(clock, changed, self._ended, self._closed_buckets))
        self._room -= len(data)
        if self._room < 0:
            every = [(0, group) for group in (*groups.kept.values(), *groups.open.values())]
            data = msgspec.msgpack.encode(_Record(clock, every, [], list(groups.last_closed.items())))
            self._records, self._room = [], len(data) + _SLACK_BYTES
        self._records.append(data)
        self._stored_lines.update((serial, len(group.lines)) for serial, group in self.changed.items())
        self.changed, self._ended, self._closed_buckets, self.has_changes = {}, [], [], False
        return self._records

    def _news(self, group: Group) -> tuple[int, Group]:
        if not (stored := self._stored_lines.get(group.serial, 0)):
            return 0, group
        latest_ids = islice(reversed(group.line_ids.items()), len(group.lines) - stored)
        line_ids = dict(reversed(list(latest_ids)))
        return stored, msgspec.structs.replace(group, lines=group.lines[stored:], line_ids=line_ids)

    def replay(self, records: Sequence[bytes]) -> tuple[ArrivalClock, Groups]:
        """The state that the records describe. The next change replaces them all."""
        try:
            if records and format_1.holds(records[0]):
                clock, groups, closed_buckets = format_1.replay(records)
            else:
                clock, groups, closed_buckets = _replay(records)
            _check(groups)
        except (msgspec.DecodeError, ValueError, KeyError, RecursionError) as error:
            raise InputError(f"the stored half-gathered transactions are damaged: {error}") from None
        self._records = list(records)
        self._stored_lines = {group.serial: len(group.lines) for group in groups}
        return clock, Groups(groups, closed_buckets)


def _replay(records: Sequence[bytes]) -> tuple[ArrivalClock, list[Group], list[tuple[Key, int]]]:
    clock, groups, closed_buckets = ArrivalClock(), dict[int, Group](), []
    for data in records:
        record = msgspec.msgpack.decode(data, type=_Record)
        clock = record.clock
        closed_buckets += record.closed_buckets
        for serial in record.ended:
            groups.pop(serial, None)
        for stored, group in record.changed:
            earlier = groups.pop(group.serial, None)
            if stored and earlier:
                earlier.lines += group.lines
                earlier.line_ids |= group.line_ids
                group.lines, group.line_ids = earlier.lines, earlier.line_ids
            groups[group.serial] = group
    return clock, list(groups.values()), closed_buckets


def _check(groups: list[Group]) -> None:
    if len({(group.key, group.label, group.is_open) for group in groups}) < len(groups):
        raise ValueError("a transaction is there twice")
    if any(not 0 <= index < len(group.lines) for group in groups for index in group.line_ids.values()):
        raise ValueError("a line is missing")


class Change(NamedTuple):
    """What brings a stored copy of a journal up to date."""

    unchanged: int
    """How many of the stored records stand. The others go."""
    records: list[bytes]
    """Those to store after them."""


class StoredCopy:
    """What one miner has stored of a journal. Miners share a gatherer, but each commits by itself."""

    def __init__(self, records: list[bytes]) -> None:
        self._records, self.count = records, len(records)

    def catch_up(self, records: list[bytes]) -> Change:
        unchanged = self.count if records is self._records else 0
        self._records, self.count = records, len(records)
        return Change(unchanged, records[unchanged:])
