"""Gathers one partition's messages into events.

The clock follows the messages' Kafka times, and runs on only while the partition is quiet. So a backlog
gives the transactions that the live stream would have given, however it is cut into polls.
"""

import math
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tidemine.errors import Refusal
from tidemine.events import EventMapping, decode_events, encode_events, past_limits
from tidemine.limits import MAX_EVENT_BYTES, MAX_LINES
from tidemine_service.config.gather import GatherConfig
from tidemine_service.ingest.gathering.groups import Group, Key, Label
from tidemine_service.ingest.gathering.journal import Change, Journal
from tidemine_service.ingest.gathering.pieces import Piece, PieceReader, RefusedError

FUTURE_SECONDS = 3600
_ROOM_FOR_THE_REST = 100_000


class Gathered(NamedTuple):
    key: Key
    value: bytes
    """An event with the standard field names."""
    received: float


class Gatherer:
    """`keyless` allows messages without a key, which stay together only in a topic of one partition."""

    def __init__(self, config: GatherConfig, mapping: EventMapping | None = None, *, keyless: bool = True):
        self._config = config
        self._mapping = mapping or EventMapping()
        self._keyless = keyless
        self._reader = PieceReader(config, self._mapping)
        self._ready: list[Gathered] = []
        self.closed_early = 0
        """How many transactions were closed to keep within `open_megabytes`."""
        self.restore([])

    def restore(self, records: Iterable[bytes]) -> None:
        """Go on from the data of the changes taken since the last one that replaced all."""
        self._journal = Journal()
        clock, self._held = self._journal.replay(records)
        self._clock = -math.inf if clock is None else clock
        self._serial = max((group.serial for group in self._held.groups.values()), default=0)

    def take_change(self) -> Change | None:
        return self._journal.take_change(self._clock, self._held)

    @property
    def nbytes(self) -> int:
        return self._held.nbytes

    def add(
        self, messages: Sequence[tuple[Key, bytes | None, float]]
    ) -> tuple[list[Gathered], list[Refusal]]:
        """Take messages as (key, value, Kafka's time). Returns the events that they complete."""
        now = time.time()
        refusals = past_limits([value or b"" for _, value, _ in messages])
        unread = {}
        for position, (key, value, received) in enumerate(messages):
            if position in refusals:
                continue
            piece = None
            try:
                piece = self._reader.read(value or b"")
                self._place(key, piece, received, now)
            except RefusedError as error:
                refusals[position] = Refusal(position, *error.args)
                if piece is None:
                    unread[position] = len(self._ready)
        for position in self._pass_whole_events(messages, unread) if unread else ():
            del refusals[position]
        return self._take_ready(), sorted(refusals.values())

    def idle(self, seconds: float) -> list[Gathered]:
        """Let time pass while the partition has nothing to read. Returns the events that fall due."""
        if self._held.groups:
            self._move_clock(self._clock + seconds)
        return self._take_ready()

    def _take_ready(self) -> list[Gathered]:
        ready, self._ready = self._ready, []
        return ready

    def _pass_whole_events(
        self, messages: Sequence[tuple[Key, bytes | None, float]], unread: dict[int, int]
    ) -> list[int]:
        """Those of the unread messages that are transactions already go on, each in its place."""
        positions = list(unread)
        whole, _ = decode_events([messages[position][1] for position in positions], self._mapping)
        assert whole.places is not None
        passed = [positions[place] for place in whole.places.tolist()]
        placed = [((place, 1), event) for place, event in enumerate(self._ready)]
        for position, value in zip(passed, encode_events(whole), strict=True):
            key, _, received = messages[position]
            placed.append(((unread[position], 0), Gathered(key, value, received)))
        self._ready = [event for _, event in sorted(placed, key=lambda pair: pair[0])]
        return passed

    def _place(self, key: Key, piece: Piece, received: float, now: float) -> None:
        moment = received if piece.time is None else piece.time
        if key is None and not self._keyless:
            raise RefusedError(
                "no_key", "the message needs a key, or its transaction spreads over partitions"
            )
        if moment > now + FUTURE_SECONDS:
            raise RefusedError("future", "the message's time is more than an hour in the future")
        arrival = min(received, now)
        self._move_clock(arrival)
        if self._config.by == "id":
            label, due = self._by_id(key, piece.id, moment)
            stated = piece.time
        else:
            label, due = self._by_time(key, moment, arrival)
            stated = int(label) * self._config.seconds
        if (group := self._held.groups.get((key, label))) is None:
            self._serial += 1
            group = Group(self._serial, key, label, stated, received, moment, due)
            self._held.open(group)
        _check_room(group, piece)
        group.latest, group.due = max(group.latest, moment), max(group.due, due)
        self._held.extend(group, piece.line, piece.bands)
        self._journal.grew(group)
        while self.nbytes > self._config.open_megabytes * 1e6 and (first := self._held.next_due()):
            self.closed_early += 1
            self._close(first)

    def _by_id(self, key: Key, id: str | None, moment: float) -> tuple[Label, float]:
        if id is None:
            raise RefusedError("schema", f"the message needs {self._mapping.id}, to be gathered by it")
        gap = self._config.seconds
        group = self._held.groups.get((key, id))
        if group and moment - group.latest >= gap:  # A replay brings an id's next use sooner than life did.
            self._close(group)
        return id, self._clock + gap

    def _by_time(self, key: Key, moment: float, arrival: float) -> tuple[Label, float]:
        length, grace = self._config.seconds, self._config.grace_seconds
        bucket = _bucket(moment, length)
        if (key, bucket) not in self._held.groups and bucket <= self._held.last_closed.get(key, -math.inf):
            raise RefusedError("late", "the message's time bucket has closed; raise gather.grace_seconds")
        # A time ahead of the message's own arrival is a sensor's wrong clock, and closes nothing.
        unfinished = min(bucket, _bucket(min(moment, arrival) - grace, length))
        while (oldest := self._held.oldest_bucket(key)) is not None and oldest < unfinished:
            self._close(self._held.groups[key, oldest])
        delay = max(0.0, self._clock - moment)
        return bucket, (bucket + 1) * length + delay + grace

    def _move_clock(self, clock: float) -> None:
        self._clock = max(self._clock, clock)
        while (group := self._held.next_due()) and group.due <= self._clock:
            self._close(group)

    def _close(self, group: Group) -> None:
        self._held.close(group)
        self._journal.closed(group)
        self._ready.append(Gathered(group.key, group.event(), group.received))


def _bucket(moment: float, length: float) -> int:
    """Counted in whole microseconds, since 0.3 / 0.1 is below 3 in floating point."""
    return round(moment * 1e6) // round(length * 1e6)


def _check_room(group: Group, piece: Piece) -> None:
    """Refuse the message that would take its transaction past an event's limits, not the whole."""
    lines = len(group.lines) + len(group.bands) + (1 if piece.line else len(piece.bands))
    if lines > MAX_LINES or group.line_bytes > MAX_EVENT_BYTES - _ROOM_FOR_THE_REST:
        raise RefusedError("limit", f"the message's transaction is full, with {len(group.lines):,} lines")
