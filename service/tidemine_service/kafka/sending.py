"""Publishing messages in order, for `send`, `request` and the demo. Every send is checked."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

from kafka import KafkaProducer, TopicPartition

from tidemine_service.config import Config
from tidemine_service.kafka.connection import explained, open_producer
from tidemine_service.kafka.internals import SentBatch, discard_producer, send_packed
from tidemine_service.kafka.packing import Outgoing, now_ms, pack, partition_of
from tidemine_service.kafka.topics import partition_count

_DELIVERY_SECONDS = 60


class Sender:
    """Sends to one topic, with one lot on its way while the next is made."""

    def __init__(self, producer: KafkaProducer, topic: str, partitions: int, most_bytes: int) -> None:
        self._producer, self._most_bytes = producer, most_bytes
        self._topic = topic
        self._under_way: list[SentBatch] = []
        self.partitions = partitions
        self.delivered = 0

    def send(self, messages: Iterable[tuple[bytes | None, bytes]]) -> None:
        """Start these (key, value) pairs on their way, and wait for those of the call before."""
        now, lots = now_ms(), defaultdict[int, list[Outgoing]](list)
        for key, value in messages:
            lots[partition_of(key, self.partitions)].append((key, value, now, ()))
        started = [
            send_packed(self._producer, TopicPartition(self._topic, partition), packed)
            for partition, lot in lots.items()
            for packed in pack(lot, self._most_bytes)
        ]
        self.wait()
        self._under_way = started

    def wait(self) -> None:
        for batch in self._under_way:
            batch.get(_DELIVERY_SECONDS)
        self.delivered += sum(batch.record_count for batch in self._under_way)
        self._under_way = []


@contextlib.contextmanager
def sending(config: Config, topic: str) -> Iterator[Sender]:
    """On leaving, the broker has taken everything, or a `BrokerError` says why not."""
    partitions = partition_count(config, topic)
    producer = open_producer(config.kafka, delivery_timeout_ms=_DELIVERY_SECONDS * 1000)
    with explained(config.kafka):
        try:
            sender = Sender(producer, topic, partitions, config.kafka.max_message_bytes)
            yield sender
            sender.wait()
        finally:
            discard_producer(producer)
