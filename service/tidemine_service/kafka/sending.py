"""Publishing messages in order, for `send`, `request` and the demo. Every send is checked."""

import contextlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from kafka import KafkaProducer
from kafka.partitioner import murmur2

from tidemine_service.config import Config
from tidemine_service.kafka.connection import explained, open_producer
from tidemine_service.kafka.internals import discard_producer
from tidemine_service.kafka.topics import partition_count

_DELIVERY_SECONDS = 60


class Sender:
    """Sends to one topic, with one lot on its way while the next is made."""

    def __init__(self, producer: KafkaProducer, topic: str, partitions: int) -> None:
        self._producer = producer
        self._topic = topic
        self._under_way: list[Any] = []
        self.partitions = partitions
        self.delivered = 0

    def send(self, messages: Iterable[tuple[bytes | None, bytes]]) -> None:
        """Start these (key, value) pairs on their way, and wait for those of the call before."""
        send, topic, partitions = self._producer.send, self._topic, self.partitions
        started = [send(topic, value, key, partition=_partition(key, partitions)) for key, value in messages]
        self.wait()
        self._under_way = started

    def wait(self) -> None:
        for future in self._under_way:
            if not future.succeeded():
                future.get(_DELIVERY_SECONDS)
            self.delivered += 1
        self._under_way = []


@lru_cache(maxsize=1 << 16)
def _partition(key: bytes | None, partitions: int) -> int:
    """Where Kafka's own clients put a key. Messages without one share a partition, to stay in order."""
    return 0 if key is None else int(murmur2(key) & 0x7FFFFFFF) % partitions


@contextlib.contextmanager
def sending(config: Config, topic: str) -> Iterator[Sender]:
    """On leaving, the broker has taken everything, or a `BrokerError` says why not."""
    partitions = partition_count(config, topic)
    producer = open_producer(config.kafka, delivery_timeout_ms=_DELIVERY_SECONDS * 1000)
    with explained(config.kafka):
        try:
            sender = Sender(producer, topic, partitions)
            yield sender
            sender.wait()
        finally:
            discard_producer(producer)
