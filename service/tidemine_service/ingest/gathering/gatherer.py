"""Gathers one partition's messages into transactions.

Its clock follows the messages' Kafka times, and runs on only while the partition is quiet. So a backlog
gives the transactions that the live stream would have given, however it is cut into polls.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from operator import attrgetter
from typing import Any

import numpy as np

from tidemine.errors import Refusal
from tidemine.events.schema import LINE_FIELDS, Shape
from tidemine.limits import MAX_LINES
from tidemine_service.ingest.decoding import Decoder, Messages
from tidemine_service.ingest.events import Events, rejections
from tidemine_service.ingest.gathering.bands import RefusedError, banded
from tidemine_service.ingest.gathering.completed import Completed
from tidemine_service.ingest.gathering.groups import BAND_BYTES, LINE_BYTES, LINE_ID_BYTES, Group, Key, Line
from tidemine_service.ingest.gathering.journal import Journal
from tidemine_service.ingest.records import Records

FUTURE_SECONDS = 3600
_line_fields = attrgetter(*LINE_FIELDS)


class Gatherer:
    def __init__(self, decoder: Decoder, stored: Sequence[bytes] = (), *, keyless: bool = True) -> None:
        """`keyless` allows messages without a key, which stay together only in a topic of one partition."""
        assert decoder.gather is not None
        self._decoder, self._config, self._keyless = decoder, decoder.gather, keyless
        self._journal = Journal()
        self._clock, self._groups = self._journal.replay(stored)
        groups = (*self._groups.open.values(), *self._groups.kept.values())
        self._serial = max((group.serial for group in groups), default=0)
        self._completed = Completed()
        self._duplicates = 0
        self.closed_early = 0
        """How many transactions were closed to keep within `open_megabytes`."""

    def records(self) -> list[bytes]:
        """Its state, to be stored through a `StoredCopy`."""
        return self._journal.records(self._clock, self._groups)

    @property
    def nbytes(self) -> int:
        return self._groups.nbytes + self._journal.nbytes

    def can_stand_for(self, other: "Gatherer") -> bool:
        """Whether it holds the same open transactions, and remembers at least as many closed ones."""
        mine, theirs = self._groups, other._groups
        return (
            len(mine.open) == len(theirs.open)
            and len(mine.kept) + len(mine.last_closed) >= len(theirs.kept) + len(theirs.last_closed)
            and all(_content(theirs.open.get(name)) == _content(group) for name, group in mine.open.items())
        )

    def add(self, records: Records, messages: Messages, now: float) -> Events:
        """Take some records, as decoded. Returns the transactions that they complete."""
        config, groups, journal, clock = self._config, self._groups, self._journal, self._clock
        whole_event, by_id = Shape(self._decoder.mapping).message, config.by == "id"
        period, most_bytes = (
            config.seconds + (0 if by_id else config.grace_seconds),
            config.open_megabytes * 1e6,
        )
        received = np.where(np.isnan(messages.received), now, messages.received)
        moments = np.where(np.isnan(messages.times), received, messages.times)
        columns = messages.places, messages.keys, received, np.minimum(received, now), moments
        refusals = list(messages.refusals)
        for message, time, place, key, kafka_time, arrival, moment in zip(
            messages.decoded, messages.times, *[column.tolist() for column in columns], strict=True
        ):
            if type(message) is whole_event:
                self._completed.add_whole(message, time, kafka_time, key, records, place)
                continue
            try:
                if not self._keyless and records.keys[place] is None:
                    raise RefusedError("no_key", _NO_KEY)
                if moment > now + FUTURE_SECONDS:
                    raise RefusedError("future", "the message's time is more than an hour in the future")
                bands = banded(message, config, self._decoder.mapping) if config.bands else None
                key_time = clock.hear(key, arrival, period)
                self._close_due()
                first = records.keys[place], time, kafka_time
                if by_id:
                    self._add_by_id(message, bands, key, moment, key_time, first)
                else:
                    self._add_by_time(message, bands, key, moment, arrival, key_time, first)
            except RefusedError as error:
                refusals.append(Refusal(place, *error.args))
            if groups.nbytes > most_bytes:
                self._make_room(most_bytes)
        journal.has_changes |= bool(messages.decoded)
        duplicates, self._duplicates = self._duplicates, 0
        events = self._take_completed(int(records.offsets[-1]) if len(records) else -1)
        return replace(events, unusable=rejections(records, sorted(refusals)), duplicate_lines=duplicates)

    def idle(self, seconds: float, offset: int) -> Events | None:
        """Let time pass while there is nothing to read after `offset`. Returns what falls due."""
        if self._groups.open:
            self._clock.run_on(seconds)
            self._close_due()
        if not self._completed:
            return None
        self._journal.has_changes = True
        return self._take_completed(offset)

    def _take_completed(self, offset: int) -> Events:
        completed, self._completed = self._completed, Completed()
        return completed.events(self._decoder, offset)

    def _add_by_id(
        self, message: Any, bands: "_Bands", key: Key, moment: float, key_time: float, first: "_First"
    ) -> None:
        if message.id is None or (id := str(message.id)) == "":
            path = self._decoder.mapping.paths["id"]
            raise RefusedError("schema", f"the message needs {path}, to be gathered by it")
        gap, line_id = self._config.seconds, None if message.line_id is None else str(message.line_id)
        group = self._groups.open.get((key, id))
        if group is not None and moment - group.latest >= gap:
            self._close(group)  # A replay brings an id's next use sooner than life did.
            group = None
        if line_id is not None and self._was_gathered(message, (key, id), line_id, first[1]):
            self._duplicates += 1
            return
        if group is None:
            time = None if message.timestamp is None else first[1]
            group = self._open(key, id, first[0], time, first[2], moment, key_time + gap)
        self._extend(group, message, bands, line_id, moment, key_time + gap)

    def _was_gathered(self, message: Any, name: tuple[Key, str], line_id: str, time: float) -> bool:
        """Whether a closed transaction has this line. Receipt numbers repeat, so its time must fit too."""
        kept = self._groups.kept.get(name)
        return (
            kept is not None
            and kept.time is not None
            and kept.time - self._config.seconds < time <= kept.latest
            and line_id in kept.line_ids
            and kept.lines[kept.line_ids[line_id]] == Line(*_line_fields(message))
        )

    def _add_by_time(
        self,
        message: Any,
        bands: "_Bands",
        key: Key,
        moment: float,
        arrival: float,
        key_time: float,
        first: "_First",
    ) -> None:
        groups, length, grace = self._groups, self._config.seconds, self._config.grace_seconds
        bucket = _bucket(moment, length)
        group = groups.open.get((key, bucket))
        if group is None and bucket <= groups.last_closed.get(key, -inf):
            raise RefusedError("late", "the message's time bucket has closed; raise gather.grace_seconds")
        # A time ahead of the message's own arrival is a sensor's wrong clock, and closes nothing.
        unfinished = min(bucket, _bucket(min(moment, arrival) - grace, length))
        while (oldest := groups.oldest_bucket(key)) is not None and oldest < unfinished:
            self._close(groups.open[key, oldest])
        due = (bucket + 1) * length + max(0.0, key_time - moment) + grace
        if group is None:
            group = self._open(key, bucket, first[0], bucket * length, first[2], moment, due)
        # As for whole events, a message that repeats an id and its content is a duplicate.
        identity = message.id, message.line_id
        is_identified = bands is None and identity not in (("", None), (None, None))
        line_id = repr((identity, message.timestamp, _line_fields(message))) if is_identified else None
        self._extend(group, message, bands, line_id, moment, due)

    def _open(self, key: Key, label: int | str, *others: Any) -> Group:
        self._serial += 1
        group = Group(self._serial, key, label, *others)
        self._groups.add(group)
        return group

    def _extend(
        self, group: Group, message: Any, bands: "_Bands", line_id: str | None, moment: float, due: float
    ) -> None:
        if bands is not None:
            added = BAND_BYTES * len(bands.keys() - group.bands.keys())
            _check_room(group, added // BAND_BYTES)
            for item, chance in bands.items():
                group.bands[item] = max(chance, group.bands.get(item, 0.0))
        elif line_id in group.line_ids:
            line, index, added = Line(*_line_fields(message)), group.line_ids[line_id], 0
            if line == group.lines[index]:
                self._duplicates += 1
            else:
                group.lines[index] = line
                self._journal.rewritten(group)
        else:
            _check_room(group, 1)
            line = Line(*_line_fields(message))
            added = LINE_BYTES + (len(line.item) if type(line.item) is str else 0)
            if line_id is not None:
                group.line_ids[line_id] = len(group.lines)
                added += LINE_ID_BYTES + len(line_id)
            group.lines.append(line)
        group.nbytes += added
        self._groups.nbytes += added
        if moment > group.latest:
            group.latest = moment
        if due > group.due:
            group.due = due
        self._journal.changed[group.serial] = group

    def _close_due(self) -> None:
        groups, clock = self._groups, self._clock
        while (group := groups.deadlines.first(clock.agreed)) is not None:
            self._close(group)
        leaders = groups.deadlines_by_key.get(clock.leader)
        while leaders is not None and (group := leaders.first(clock.lead)) is not None:
            self._close(group)

    def _make_room(self, most_bytes: float) -> None:
        groups = self._groups
        while groups.nbytes > most_bytes:
            if groups.kept:
                self._forget(next(iter(groups.kept.values())))
            elif (group := groups.deadlines.first(inf)) is not None:
                self.closed_early += 1
                self._close(group)
            else:
                return

    def _close(self, group: Group) -> None:
        self._groups.close(group)
        self._completed.add_group(group)
        if group.line_ids and isinstance(group.label, str):
            if (earlier := self._groups.kept.get((group.key, group.label))) is not None:
                self._forget(earlier)
            self._groups.keep(group)
            self._journal.kept(group)
        else:
            self._journal.ended(group)

    def _forget(self, group: Group) -> None:
        self._groups.forget(group)
        self._journal.ended(group)


_NO_KEY = "the message needs a key, or its transaction spreads over partitions"
_Bands = dict[str, float] | None
_First = tuple[bytes | None, float, float]
"""What a transaction takes from its first message: the Kafka key, the stated time and the Kafka time."""


def _content(group: Group | None) -> Any:
    return group and (group.time, group.received, group.lines, group.line_ids, group.bands)


def _bucket(moment: float, length: float) -> int:
    """Counted in whole microseconds, since 0.3 / 0.1 is below 3 in floating point."""
    return round(moment * 1e6) // round(length * 1e6)


def _check_room(group: Group, more: int) -> None:
    """Refuse the message that would take its transaction past an event's limit, not the whole."""
    if len(group.lines) + len(group.bands) + more > MAX_LINES:
        raise RefusedError("limit", f"the message's transaction is full, with {MAX_LINES:,} lines")
