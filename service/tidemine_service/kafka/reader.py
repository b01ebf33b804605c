"""Reads the input and the requests for the pipeline's shards, from where their state says."""

from kafka import TopicPartition
from kafka.errors import LogTruncationError, OffsetOutOfRangeError

from tidemine_service.kafka.connection import open_consumer
from tidemine_service.kafka.offsets import Offsets
from tidemine_service.logs import log
from tidemine_service.pipeline.pipeline import Pipeline
from tidemine_service.state.records import StateError

_FETCH_BYTES = 768 * 1024


class Reader:
    def __init__(self, pipeline: Pipeline, offsets: Offsets, request_partitions: int) -> None:
        self._pipeline, self._offsets, self._config = pipeline, offsets, pipeline.context.config
        self._requests = [TopicPartition(self._config.requests_topic, p) for p in range(request_partitions)]
        self._positions: dict[TopicPartition, int] = {}
        self._paused: set[TopicPartition] = set()
        self._consumer = open_consumer(
            self._config.kafka,
            auto_offset_reset="none",
            fetch_max_wait_ms=100,
            fetch_max_bytes=_FETCH_BYTES,
            max_partition_fetch_bytes=_FETCH_BYTES,
            # A poll takes all of a fetch. Otherwise the next fetch names only the idle partitions, and waits.
            max_poll_records=10**6,
        )

    def reposition(self) -> None:
        """Follow a change of the pipeline's shards."""
        pipeline = self._pipeline
        self._positions = {
            TopicPartition(self._config.input, p): start for p, start in pipeline.starts().items()
        }
        if pipeline.shards:
            self._positions |= {place: pipeline.request_start(place.partition) for place in self._requests}
        self._consumer.assign(list(self._positions))
        for place, position in self._positions.items():
            self._consumer.seek(place, position)
        self._consumer.resume(*self._positions)
        self._paused = set()

    def poll(self, seconds: float) -> None:
        self._pause_unwanted()
        try:
            with self._pipeline.context.monitor.polling():
                polled = self._consumer.poll(timeout_ms=seconds * 1000)
        except (OffsetOutOfRangeError, LogTruncationError):
            return self._find_places()
        for place, before in self._positions.items():
            records, end = polled.get(place, ()), self._consumer.highwater(place)
            if not records and (end is None or before >= end):
                continue
            position = self._consumer.position(place, timeout_ms=0)
            if position is not None and position > before:
                self._positions[place] = position
                is_input = place.topic == self._config.input
                take = self._pipeline.consume if is_input else self._pipeline.read_requests
                take(place.partition, records, position)
        return None

    def _pause_unwanted(self) -> None:
        wanted = {TopicPartition(self._config.input, partition) for partition in self._pipeline.wanted()}
        if not any(shard.sink.is_behind for shard in self._pipeline.shards.values()):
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
            if topic != self._config.input and not earliest <= position <= end:
                log.debug("requests_skipped", partition=partition, position=position, earliest=earliest)
                self._pipeline.move_requests(partition, earliest, end)
            elif position < earliest:
                self._pipeline.expire(partition, earliest)
            elif position > end:
                raise StateError(
                    f"partition {partition} of {topic} ends at offset {end}, but was read up to {position}, "
                    "so it has been truncated or made anew. Run `tidemine reset` for each miner"
                )
        self.reposition()

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=0)
