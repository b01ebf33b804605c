"""Gathers one partition's messages into transactions.

Its clock follows the messages' Kafka times, and runs on only while the partition is quiet. So a backlog
gives the transactions that the live stream would have given, however it is cut into polls.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tidemine.errors import Rejection
from tidemine.events.packed import PackedEvent, packer
from tidemine.model.transactions import ADD, VOID
from tidemine_service.ingest.decoding import Decoder, Messages
from tidemine_service.ingest.events import Events, RejectedError, rejected_records
from tidemine_service.ingest.gathering.assembly import Assembly, Part
from tidemine_service.ingest.gathering.bands import Readings
from tidemine_service.ingest.gathering.by_id import ById
from tidemine_service.ingest.gathering.by_time import ByTime
from tidemine_service.ingest.gathering.completed import Completed
from tidemine_service.ingest.gathering.groups import Group
from tidemine_service.ingest.records import Records

FUTURE_SECONDS = 3600
_DAY_SECONDS = 86_400
_FOR_EVER_SECONDS = 1e12
_NO_KEY = "the message needs a key, or its transaction spreads over partitions"


class Gatherer:
    def __init__(self, decoder: Decoder, stored: Sequence[bytes] = (), *, keyless: bool = True) -> None:
        """`keyless` allows messages without a key, which stay together only in a topic of one partition."""
        assert decoder.gather is not None
        config, assembly = decoder.gather, Assembly(stored)
        self._decoder, self._config, self._keyless, self._assembly = decoder, config, keyless, assembly
        self._rule = (
            ById(config, decoder.mapping, assembly) if config.by == "id" else ByTime(config, assembly)
        )
        self._readings = Readings(config, decoder.mapping) if config.has_values else None
        self.closed_early = 0
        """How many transactions were closed to keep within `open_megabytes`."""

    def records(self) -> list[bytes]:
        """Its state, to be stored through a `StoredCopy`."""
        return self._assembly.journal.records(self._assembly.clock, self._assembly.groups)

    @property
    def nbytes(self) -> int:
        return self._assembly.groups.nbytes + self._assembly.journal.nbytes

    def can_stand_for(self, other: "Gatherer") -> bool:
        """Whether it holds the same open transactions, and remembers at least as many closed ones."""
        mine, theirs = self._assembly.groups, other._assembly.groups
        return (
            len(mine.open) == len(theirs.open)
            and len(mine.kept) + len(mine.last_closed) >= len(theirs.kept) + len(theirs.last_closed)
            and all(_content(theirs.open.get(name)) == _content(group) for name, group in mine.open.items())
        )

    def add(self, records: Records, messages: Messages, now: float) -> Events:
        """Take some records, as decoded. Returns the transactions that they complete."""
        assembly, rule, readings = self._assembly, self._rule, self._readings
        with_lines = self._config.shapes(self._decoder.mapping)[-1]
        may_list_readings = with_lines.message
        most_bytes = self._config.open_megabytes * 1e6
        rejections = list(messages.rejections)
        parts = _parts(records, messages, now)
        for part, place, time in zip(parts, messages.places.tolist(), messages.times, strict=True):
            try:
                if type(part.message) is may_list_readings and not (
                    readings and readings.are_listed_in(part.message)
                ):
                    part.message = packer(with_lines)(part.message)
                is_whole = type(part.message) is PackedEvent
                if is_whole or part.action == VOID:
                    if is_whole or rule.void(part, self._move_clock(part)):
                        whole = part.message, time, part.received, part.key, records, place, part.action
                        assembly.completed.add_whole(*whole)
                    continue
                if part.message_key is None and not self._keyless:
                    raise RejectedError("no_key", _NO_KEY)
                if part.moment > now + FUTURE_SECONDS:
                    raise RejectedError("future", "the message's time is more than an hour in the future")
                problem = None
                if readings is not None:
                    part.bands, problem = readings.of(part.message)
                rule.add(part, self._move_clock(part))
                if problem is not None:
                    raise problem
            except RejectedError as error:
                rejections.append(Rejection(place, *error.args))
            if assembly.groups.nbytes > most_bytes:
                self.closed_early += assembly.shrink_to(most_bytes)
        assembly.journal.has_changes |= bool(parts)
        events = self._take_completed(int(records.offsets[-1]) if len(records) else -1)
        return replace(events, unusable=rejected_records(records, sorted(rejections)))

    def add_and_close(self, records: Records, messages: Messages, now: float) -> Events:
        """As `add`, for the last records that it will get."""
        events = self.add(records, messages, now)
        rest = self.close_all(int(records.offsets[-1]))
        return events if rest is None else replace(events + rest, unusable=events.unusable)

    def close_all(self, offset: int) -> Events | None:
        """The transactions that are still open, when nothing will follow `offset`."""
        return self.idle(_FOR_EVER_SECONDS, offset)

    def idle(self, seconds: float, offset: int) -> Events | None:
        """Let time pass while there is nothing to read after `offset`. Returns what falls due."""
        if self._assembly.groups.open:
            self._assembly.clock.run_on(seconds)
            self._assembly.close_due()
        if not self._assembly.completed:
            return None
        self._assembly.journal.has_changes = True
        return self._take_completed(offset)

    def silent_keys(self, now: float) -> int:
        """The keys whose last bucket ended over `silent_seconds` ago. A day later they are taken as gone."""
        groups, latest = self._assembly.groups, now - self._config.silent_seconds
        return sum(
            latest - _DAY_SECONDS < (bucket + 1) * self._config.seconds <= latest
            for key, bucket in groups.last_closed.items()
            if key not in groups.deadlines_by_key
        )

    def _move_clock(self, part: Part) -> float:
        """Returns the arrival clock, as it stands for the part's key."""
        key_time = self._assembly.clock.hear(part.key, part.arrival, self._rule.period)
        self._assembly.close_due()
        return key_time

    def _take_completed(self, offset: int) -> Events:
        completed, self._assembly.completed = self._assembly.completed, Completed()
        return completed.events(self._decoder, offset)


def _parts(records: Records, messages: Messages, now: float) -> list[Part]:
    received = np.where(np.isnan(messages.received), now, messages.received)
    moments = np.where(np.isnan(messages.times), received, messages.times)
    message_keys = map(list(records.keys).__getitem__, messages.places.tolist())
    actions = [ADD] * len(moments) if messages.actions is None else messages.actions.tolist()
    times = received.tolist(), np.minimum(received, now).tolist(), moments.tolist()
    return list(map(Part, messages.decoded, messages.keys.tolist(), message_keys, *times, actions))


def _content(group: Group | None) -> Any:
    return group and (group.time, group.received, group.lines, group.line_ids, group.bands, group.was_given)
