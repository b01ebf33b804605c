"""Reads the catalogue topic from its start, and keeps ahead of the input."""

import time

from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError

from tidemine_service.kafka.connection import open_consumer
from tidemine_service.kafka.offsets import Offsets
from tidemine_service.kafka.unpacking import unpack
from tidemine_service.pipeline.pipeline import Pipeline

_TIMEOUT_MS = 4000
_FIRST_READ_SECONDS = 0.2


class CatalogueReader:
    """It fetches only what it knows to be there, so its look-ups never wait behind a fetch for long."""

    def __init__(self, pipeline: Pipeline, offsets: Offsets, topic: str) -> None:
        self._pipeline, self._offsets, self._topic = pipeline, offsets, topic
        self._positions: dict[TopicPartition, int] = {}
        self.is_loaded = False
        """Whether it has reached the topic's end once. Nothing may be priced before."""
        self._consumer = open_consumer(
            pipeline.context.config.kafka,
            whole_batches=[topic],
            fetch_max_wait_ms=1,
            max_poll_records=10**6,
        )

    def catch_up(self) -> None:
        """Hand over all that is committed now: after a poll, every change from before its events."""
        consumer, started = self._consumer, time.monotonic()
        count = self._offsets.partition_count(self._topic)
        places = [TopicPartition(self._topic, partition) for partition in range(count)]
        if len(places) > len(self._positions):
            self._positions = dict.fromkeys(places, 0) | self._positions
            consumer.assign(places)
        ends, moved_at = consumer.end_offsets(places, _TIMEOUT_MS), started
        while any(self._positions[place] < end for place, end in ends.items()):
            if self._read():
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > _TIMEOUT_MS / 1000:
                raise KafkaTimeoutError(f"reading {self._topic} has stalled")
            if not self.is_loaded and time.monotonic() - started > _FIRST_READ_SECONDS:
                return  # A long first read must not keep the loop from its other work.
        self.is_loaded = True

    def _read(self) -> bool:
        """Returns whether any position has moved."""
        polled, before = self._consumer.poll(timeout_ms=20), dict(self._positions)
        for place, position in before.items():
            if place in polled:
                self._pipeline.read_catalogue(place.partition, unpack(polled[place]).since(position))
            self._positions[place] = self._consumer.position(place, timeout_ms=0) or position
        return self._positions != before

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=0)
