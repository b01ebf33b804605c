"""Opens, extends and closes groups, and keeps the journal and the count of memory in step."""

from collections.abc import Sequence
from math import inf
from typing import Any

import msgspec

from tidemine.limits import MAX_LINES
from tidemine_service.ingest.events import RejectedError
from tidemine_service.ingest.gathering.completed import Completed
from tidemine_service.ingest.gathering.groups import (
    BAND_BYTES,
    LINE_BYTES,
    LINE_ID_BYTES,
    Group,
    Key,
    Label,
    Line,
)
from tidemine_service.ingest.gathering.journal import Journal


class Part(msgspec.Struct, gc=False):
    """One message's part of a transaction. Times are Unix seconds."""

    message: Any
    key: Key
    message_key: bytes | None
    received: float
    """Its Kafka time."""
    arrival: float
    """The same, but never past the wall clock."""
    moment: float
    """The time that it states, or else its Kafka time."""
    action: int
    bands: dict[str, float] | None = None
    """For a reading, its items with their probabilities."""


class Assembly:
    """A gatherer's state. `ById` and `ByTime` decide which group a message joins, and this does it."""

    def __init__(self, stored: Sequence[bytes]) -> None:
        self.journal = Journal()
        self.clock, self.groups = self.journal.replay(stored)
        self.completed = Completed()
        groups = (*self.groups.open.values(), *self.groups.kept.values())
        self._serial = max((group.serial for group in groups), default=0)

    def open(self, part: Part, label: Label, time: float | None, due: float) -> Group:
        self._serial += 1
        group = Group(self._serial, part.key, label, part.message_key, time, part.received, part.moment, due)
        self.groups.add(group)
        return group

    def reopen(self, closed: Group, due: float) -> Group:
        """A group of its own, since the closed one may still stand in a heap of deadlines."""
        self._forget(closed)
        self._serial += 1
        group = msgspec.structs.replace(closed, serial=self._serial, due=due, is_open=True)
        self.groups.add(group)
        return group

    def remove(self, group: Group, line_id: str, due: float) -> None:
        index = group.line_ids.pop(line_id)
        del group.lines[index]
        group.line_ids = {name: at - (at > index) for name, at in group.line_ids.items()}
        group.nbytes -= LINE_BYTES + LINE_ID_BYTES
        self.groups.nbytes -= LINE_BYTES + LINE_ID_BYTES
        group.due = max(group.due, due)
        self.journal.rewritten(group)
        self.journal.changed[group.serial] = group

    def discard(self, group: Group) -> None:
        if group.is_open:
            self.groups.close(group)
            self.journal.ended(group)
        else:
            self._forget(group)

    def extend(self, group: Group, part: Part, line: Line | None, line_id: str | None, due: float) -> None:
        """Add a line or a reading. A line with the id of an earlier one takes its place."""
        added = 0
        if line is None:
            assert part.bands is not None
            new = len(part.bands.keys() - group.bands.keys())
            if len(group.lines) + len(group.bands) + new > MAX_LINES:
                raise _full()
            added = BAND_BYTES * new
            for item, chance in part.bands.items():
                group.bands[item] = max(chance, group.bands.get(item, 0.0))
        elif line_id not in group.line_ids:
            if len(group.lines) + len(group.bands) >= MAX_LINES:
                raise _full()
            added = LINE_BYTES + (len(line.item) if type(line.item) is str else 0)
            if line_id is not None:
                group.line_ids[line_id] = len(group.lines)
                added += LINE_ID_BYTES + len(line_id)
            group.lines.append(line)
        elif group.lines[group.line_ids[line_id]] == line:
            self.completed.duplicate_lines += 1
        else:
            group.lines[group.line_ids[line_id]] = line
            self.journal.rewritten(group)
        group.nbytes += added
        self.groups.nbytes += added
        if part.moment > group.latest:
            group.latest = part.moment
        if due > group.due:
            group.due = due
        self.journal.changed[group.serial] = group

    def close(self, group: Group) -> None:
        self.groups.close(group)
        if group.lines or group.bands or group.was_given:
            self.completed.add_group(group)
            group.was_given = True
        if isinstance(group.label, str) and (group.line_ids or not (group.lines or group.bands)):
            if (earlier := self.groups.kept.get((group.key, group.label))) is not None:
                self._forget(earlier)
            self.groups.keep(group)
            self.journal.kept(group)
        else:
            self.journal.ended(group)

    def close_due(self) -> None:
        groups, clock = self.groups, self.clock
        while (group := groups.deadlines.first(clock.agreed)) is not None:
            self.close(group)
        leaders = groups.deadlines_by_key.get(clock.leader)
        while leaders is not None and (group := leaders.first(clock.lead)) is not None:
            self.close(group)

    def shrink_to(self, most_bytes: float) -> int:
        """Forget closed groups, then close open ones early. Returns how many were closed."""
        groups, closed = self.groups, 0
        while groups.nbytes > most_bytes:
            if groups.kept:
                self._forget(next(iter(groups.kept.values())))
            elif (group := groups.deadlines.first(inf)) is not None:
                closed += 1
                self.close(group)
            else:
                break
        return closed

    def _forget(self, group: Group) -> None:
        self.groups.forget(group)
        self.journal.ended(group)


def _full() -> RejectedError:
    """Only the message that would take its transaction past the limit is rejected, not the whole."""
    return RejectedError("limit", f"the message's transaction is full, with {MAX_LINES:,} lines")
