"""Reads the input and the requests for the pipeline's shards, from where their state says."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from kafka import TopicPartition
from kafka.errors import LogTruncationError, OffsetOutOfRangeError

from tidemine_service.kafka.connection import open_consumer
from tidemine_service.kafka.layout import Layout
from tidemine_service.kafka.offsets import Offsets, truncated
from tidemine_service.kafka.unpacking import unpack
from tidemine_service.pipeline.pipeline import Pipeline
from tidemine_service.telemetry.logs import log

_LEAST_FETCH, _MOST_FETCH = 32 << 10, 2 << 20
_WORK_SECONDS = 0.025


class Reader:
    """The one consumer of the poll loop. It is in no group: positions come from the stored state."""

    def __init__(self, pipeline: Pipeline, offsets: Offsets, layout: Layout, request_partitions: int) -> None:
        self._pipeline, self._offsets, self._config = pipeline, offsets, pipeline.context.config
        self._layout = layout
        self.holds_events = self.holds_requests = False
        """Leaves them in their topics for now."""
        self._requests = [TopicPartition(self._config.requests_topic, p) for p in range(request_partitions)]
        self._positions: dict[TopicPartition, int] = {}
        self._paused: set[TopicPartition] = set()
        self._work: tuple[float, bool] | None = None
        """When the last poll's records were handed over, and whether more wait."""
        self._consumer = open_consumer(
            self._config.kafka,
            whole_batches=[self._layout.topic],
            auto_offset_reset="none",
            fetch_max_wait_ms=100,
            fetch_max_bytes=4 * _LEAST_FETCH,
            max_partition_fetch_bytes=_MOST_FETCH,
            # A poll takes all of a fetch. Otherwise the next fetch names only the idle partitions, and waits.
            max_poll_records=10**6,
        )

    def reposition(self) -> None:
        """Follow a change of the pipeline's shards."""
        pipeline, layout = self._pipeline, self._layout
        pipeline.forget_unconsumed()
        for partition, start in pipeline.starts().items():
            if start < layout.base(partition):  # A miner that was away when rekeying began.
                pipeline.expire(partition, layout.base(partition))
        self._positions = {
            TopicPartition(layout.topic, p): start - layout.base(p) for p, start in pipeline.starts().items()
        }
        if pipeline.shards:
            self._positions |= {place: pipeline.request_start(place.partition) for place in self._requests}
        self._consumer.assign(list(self._positions))
        for place, position in self._positions.items():
            self._consumer.seek(place, position)
        self._consumer.resume(*self._positions)
        self._paused = set()

    def poll(self, seconds: float, before_events: Callable[[], None]) -> None:
        """`before_events` is called when some have arrived, before the pipeline gets them."""
        self._pause_unwanted()
        self._pace()
        try:
            with self._pipeline.context.monitor.polling():
                polled = self._consumer.poll(timeout_ms=seconds * 1000)
        except OffsetOutOfRangeError:
            return self._find_places()
        except LogTruncationError as error:
            log.error("topic_truncated", error=str(error))
            return self._find_places()
        if polled:
            self._consumer.prefetch()
        if any(place.topic == self._layout.topic for place in polled):
            before_events()
        started = time.monotonic()
        has_backlog = [self._hand_over(place, polled.get(place, ())) for place in self._positions]
        self._work = (started, any(has_backlog)) if polled else None
        return None

    def _hand_over(self, place: TopicPartition, polled: Sequence[Any]) -> bool:
        """Returns whether the partition has more. Transaction markers move its position without a record."""
        before, end = self._positions[place], self._consumer.highwater(place) or 0
        position = self._consumer.position(place, timeout_ms=0) if polled or before < end else before
        if position is None:
            position = polled[-1].offset + 1 if polled else before
        if position > before:
            self._positions[place] = position
            if place.topic == self._layout.topic:
                records, base = unpack(polled).since(before), self._layout.base(place.partition)
                records = replace(records, offsets=records.offsets + base) if base else records
                self._pipeline.consume(place.partition, records, position + base, position < end)
            else:
                self._pipeline.read_requests(place.partition, polled, position)
        return bool(polled) and position < end

    def _pace(self) -> None:
        """Fetch what can be worked through in a moment, whatever the compression and the number of miners."""
        if self._work is None:
            return
        (started, has_backlog), self._work = self._work, None
        if (seconds := time.monotonic() - started) > _WORK_SECONDS or has_backlog:
            size = self._consumer.fetch_bytes * min(max(_WORK_SECONDS / max(seconds, 1e-3), 0.25), 1.1)
            self._consumer.fetch_bytes = int(min(max(size, _LEAST_FETCH), _MOST_FETCH))

    def _pause_unwanted(self) -> None:
        partitions = () if self.holds_events else self._pipeline.wanted()
        wanted = {TopicPartition(self._layout.topic, partition) for partition in partitions}
        if not (self.holds_requests or any(shard.sink.is_behind for shard in self._pipeline.shards.values())):
            wanted.update(self._requests)
        paused = self._positions.keys() - wanted
        self._consumer.pause(*paused - self._paused)
        self._consumer.resume(*self._paused - paused)
        self._paused = paused

    def _find_places(self) -> None:
        """Some position is not in its topic: the messages have expired, or the topic has lost its end."""
        for (topic, partition), position in self._positions.items():
            earliest = self._offsets.beginnings(topic, [partition])[partition]
            end = self._offsets.ends(topic, [partition])[partition]
            if topic != self._layout.topic and not earliest <= position <= end:
                log.debug("requests_skipped", partition=partition, position=position, earliest=earliest)
                self._pipeline.move_requests(partition, earliest, end)
            elif position < earliest:
                self._pipeline.expire(partition, earliest + self._layout.base(partition))
            elif position > end:
                raise truncated(topic, partition, end, position)
        self.reposition()

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=0)
