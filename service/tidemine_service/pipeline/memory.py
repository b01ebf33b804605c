"""The whole pipeline with lists in place of topics, for the demo and for tests."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from tidemine_service.checkpoint.output import GLOBAL, Output
from tidemine_service.checkpoint.records import Chunker, assemble
from tidemine_service.clock import Clock
from tidemine_service.config import Config
from tidemine_service.ingest.records import Record, Records
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.pipeline import Pipeline
from tidemine_service.pipeline.shard import Shard, Starts
from tidemine_service.telemetry.monitor import Monitor

Stores = dict[int, dict[bytes, bytes]]
"""Each shard's state, as a compacted topic would hold it."""


class Published(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]


class MemorySink:
    """Commits at once, to a dict and a list."""

    is_behind = False

    def __init__(self, store: dict[bytes, bytes], published: list[Published], message_bytes: int) -> None:
        self._store, self._published, self._chunker = store, published, Chunker(store, message_bytes)

    def commit(self, output: Output) -> None:
        self._published += [Published(topic, *message) for topic, message in output.messages]
        for key, value in self._chunker.records(output.edits()):
            if value is None:
                del self._store[key]
            else:
                self._store[key] = value


class MemoryService:
    """Give it the `stores` of an earlier one to go on from there."""

    def __init__(
        self, config: Config, monitor: Monitor, stores: Stores | None = None, clock: Clock | None = None
    ) -> None:
        partitions = range(config.input_partitions)
        self.stores = {} if stores is None else stores
        self.pipeline = Pipeline(Context(config, monitor, len(partitions), clock))
        self._clock = self.pipeline.context.clock
        self._published: list[Published] = []
        for number in [GLOBAL, *(partitions if config.per_key_miners else ())]:
            store = self.stores.setdefault(number, {})
            sink = MemorySink(store, self._published, config.kafka.max_message_bytes)
            starts = Starts(dict.fromkeys(partitions if number == GLOBAL else [number], 0), {})
            self.pipeline.add(Shard(number, self.pipeline.context, assemble(store), starts, sink))
        self.ends = self.pipeline.starts()
        self._unread: dict[int, list[Record]] = {partition: [] for partition in partitions}

    def send(
        self, value: bytes, key: bytes | None = None, partition: int = 0, sent_at: float | None = None
    ) -> None:
        sent_at = self._clock.wall() if sent_at is None else sent_at
        self._unread[partition].append(Record(key, value, sent_at * 1000, self.ends[partition]))
        self.ends[partition] += 1

    def request(self, value: bytes) -> None:
        offset = max(shard.requests.positions.get(0, 0) for shard in self.pipeline.shards.values())
        self.pipeline.read_requests(0, [Record(None, value, self._clock.wall() * 1000, offset)], offset + 1)

    def step(self, most: int | None = None, partitions: Sequence[int] | None = None) -> None:
        """One turn of the pipeline, reading at most so many records of these partitions, or all."""
        for partition in self.pipeline.wanted() & set(self._unread if partitions is None else partitions):
            if records := self._unread[partition][:most]:
                del self._unread[partition][:most]
                self.pipeline.consume(partition, Records.of(records), records[-1].offset + 1)
        self.pipeline.see_ends(dict(self.ends), self._clock.monotonic())
        self.pipeline.step()

    def settle(self) -> None:
        """Step until all that was sent has been read, and all that is due has been published."""
        while True:
            self.step()
            has_requests = any(shard.requests.waiting for shard in self.pipeline.shards.values())
            has_input = any(self._unread.values()) and not self.pipeline.is_full
            if self.pipeline.flush() and not (has_requests or has_input or self.pipeline.is_searching):
                return
            time.sleep(0.002)

    def take(self) -> list[Published]:
        """What has been published since the last call."""
        taken, self._published[:] = list(self._published), []
        return taken

    def close(self) -> None:
        self.pipeline.close()
