"""Reads every partition of every input, and gives out their messages in order of time."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np
from kafka import TopicPartition
from kafka.errors import LogTruncationError, OffsetOutOfRangeError

from tidemine.common.arrays import Array, Floats
from tidemine_service.config import Config
from tidemine_service.ingest.decoding import Decoder, received_times
from tidemine_service.ingest.records import Records
from tidemine_service.ingest.registry import RegistryAwayError
from tidemine_service.ingest.registry.outage import Outage
from tidemine_service.ingest.routing import Routes, routes
from tidemine_service.kafka.connection import open_consumer
from tidemine_service.kafka.offsets import Offsets
from tidemine_service.kafka.rekeying.merging import merge, ranks, wants_more
from tidemine_service.kafka.unpacking import unpack

_LOOK_SECONDS = 0.5
_POLL_MS = 20

Relocate = Callable[[TopicPartition, int | None, int, int], int]
"""Where to go on, given a position (None at first) that is not between a partition's beginning and end."""


@dataclass
class _Partition:
    position: int
    """The next offset to fetch."""
    end: int = 0
    """Before any open transaction, which must not hold up the other partitions."""
    paused_until: float = -np.inf
    """When to ask the Schema Registry again."""
    records: Records = field(default_factory=lambda: Records.of([]))
    keys: list[str | None] = field(default_factory=list)
    times: Floats = field(default_factory=lambda: np.empty(0))
    ranks: Array = field(default_factory=lambda: np.empty(0, complex))


class Sources:
    def __init__(
        self,
        config: Config,
        positions: dict[TopicPartition, int],
        needs_keys: bool,
        relocate: Relocate,
        outage: Outage,
    ) -> None:
        self._config, self._stored, self._relocate = config, positions, relocate
        spans = [miner.settings.batch_seconds for miner in config.miners.values()]
        spans.append(config.gather.seconds if config.gather and config.gather.by == "time" else None)
        self._batch_seconds = min(filter(None, spans), default=None)
        self._decoder = Decoder(config) if needs_keys or self._batch_seconds else None
        self._partitions: dict[TopicPartition, _Partition] = {}
        self._looked_at, self._outage = -np.inf, outage
        with ExitStack() as clients:
            self._offsets = clients.enter_context(closing(Offsets(config, isolation="read_committed")))
            self._consumer = open_consumer(
                config.kafka,
                whole_batches=config.inputs,
                auto_offset_reset="none",
                fetch_max_wait_ms=100,
                fetch_max_bytes=1 << 20,
                max_partition_fetch_bytes=256 << 10,
                max_poll_records=10**6,
            )
            clients.callback(self._consumer.close, autocommit=False, timeout_ms=0)
            self.close = clients.pop_all().close

    @property
    def positions(self) -> dict[TopicPartition, int]:
        """The first offsets that have not been given out."""
        return {
            place: int(own.records.offsets[0]) if own.records else own.position
            for place, own in self._partitions.items()
        }

    def read(self) -> tuple[list[tuple[TopicPartition, Routes]], list[int]]:
        """The next messages of each partition, and their order when those are laid end to end."""
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._look()
        self._poll()
        backlogs = [place for place, own in self._partitions.items() if own.position < own.end]
        counts, order = merge({place: own.ranks for place, own in self._partitions.items()}, backlogs)
        return list(self._take(counts)), order.tolist()

    def _look(self, is_lost: bool = False) -> None:
        """Find the ends, any partitions that are new, and the positions that are no longer there."""
        for topic in self._config.inputs:
            numbers = range(self._offsets.partition_count(topic))
            ends = self._offsets.ends(topic, numbers)
            places = [TopicPartition(topic, number) for number in numbers]
            if is_lost or not all(place in self._partitions for place in places):
                beginnings = self._offsets.beginnings(topic, numbers)
                for place in places:
                    self._locate(place, beginnings[place.partition], ends[place.partition])
                self._consumer.assign(list(self._partitions))
                for place, own in self._partitions.items():
                    self._consumer.seek(place, own.position)
            for place in places:
                self._partitions[place].end = ends[place.partition]
        self._looked_at = time.monotonic()

    def _locate(self, place: TopicPartition, beginning: int, end: int) -> None:
        known = self._partitions.get(place)
        position = self._stored.get(place) if known is None else known.position
        if position is None or not beginning <= position <= end:
            position = self._relocate(place, position, beginning, end)
        self._partitions.setdefault(place, _Partition(position)).position = position

    def _poll(self) -> None:
        consumer = self._consumer
        full = [
            place
            for place, own in self._partitions.items()
            if not wants_more(len(own.records)) or time.monotonic() < own.paused_until
        ]
        consumer.pause(*full)
        consumer.resume(*self._partitions.keys() - full)
        try:
            polled = consumer.poll(timeout_ms=_POLL_MS)
        except (OffsetOutOfRangeError, LogTruncationError):
            return self._look(is_lost=True)
        for place, own in self._partitions.items():
            position = consumer.position(place, timeout_ms=0) or own.position
            if place in polled:
                try:
                    self._add(own, unpack(polled[place]).since(own.position))
                except RegistryAwayError as error:
                    self._read_again(place, own, error)
                    continue
                self._outage.end()
                position = max(position, polled[place][-1].offset + 1)
            own.position = position
        return None

    def _read_again(self, place: TopicPartition, own: _Partition, error: RegistryAwayError) -> None:
        self._consumer.seek(place, own.position)
        own.paused_until = time.monotonic() + _LOOK_SECONDS
        self._outage.note(error)

    def _add(self, own: _Partition, records: Records) -> None:
        if self._decoder is None:
            new = Routes(records, [None] * len(records), received_times(records))
        else:
            new = routes(self._decoder, records)
        own.records, own.keys = own.records + new.records, own.keys + new.keys
        own.times = np.append(own.times, new.times)
        own.ranks = ranks(own.times, own.records.timestamps, self._batch_seconds)

    def _take(self, counts: dict[TopicPartition, int]) -> Iterator[tuple[TopicPartition, Routes]]:
        for place, count in counts.items():
            if count:
                own, total = self._partitions[place], len(self._partitions[place].records)
                yield place, Routes(own.records.between(0, count), own.keys[:count], own.times[:count])
                # Afresh when it is empty, so that the bytes behind old headers are let go.
                own.records = own.records.between(count, total) if count < total else Records.of([])
                own.keys, own.times, own.ranks = own.keys[count:], own.times[count:], own.ranks[count:]
