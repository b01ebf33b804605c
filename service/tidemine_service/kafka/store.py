"""One shard's hold on Kafka: its transactional producer, and its partition of a state topic."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import closing
from itertools import chain

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaTimeoutError

from tidemine_service.checkpoint.output import GLOBAL, Output
from tidemine_service.checkpoint.records import Chunker
from tidemine_service.config import Config
from tidemine_service.kafka.connection import BrokerError, open_consumer, open_producer
from tidemine_service.kafka.internals import discard_producer, init_transactions, send_packed
from tidemine_service.kafka.offsets import state_partition
from tidemine_service.kafka.packing import BATCH_BYTES, Outgoing, now_ms, pack, partition_of

TRANSACTION_SECONDS = 60
_STALLED_SECONDS = 30


def shard_name(shard: int) -> str:
    return "global" if shard == GLOBAL else str(shard)


def open_transactional(config: Config, name: str) -> KafkaProducer:
    return open_producer(
        config.kafka,
        transactional_id=f"{config.name}.{name}",
        transaction_timeout_ms=TRANSACTION_SECONDS * 1000,
        max_block_ms=_STALLED_SECONDS * 1000,
        # A transaction that follows another at once is told to retry, and an answer waits that long.
        retry_backoff_ms=5,
    )


def fence(producer: KafkaProducer, config: Config, seconds: float) -> None:
    """Shut out the last producer with this one's id, and abort what it left open."""
    if not init_transactions(producer, seconds):
        raise BrokerError(
            f"Kafka at {config.kafka.bootstrap_servers} has had no transaction coordinator for "
            f"{seconds:g} s. See that transaction.state.log.replication.factor and "
            "transaction.state.log.min.isr are at most the number of brokers that run"
        )


def commit_lots(
    producer: KafkaProducer, lots: Mapping[TopicPartition, Iterable[Outgoing]], most_bytes: int = BATCH_BYTES
) -> None:
    """One transaction, with these messages for each partition."""
    producer.begin_transaction()
    batches = [
        send_packed(producer, to, packed) for to, lot in lots.items() for packed in pack(lot, most_bytes)
    ]
    for batch in batches:
        batch.get(TRANSACTION_SECONDS)
    producer.commit_transaction()


def read_state(
    config: Config,
    partition: TopicPartition,
    cancel: threading.Event,
    *,
    is_fenced: bool = True,
    last: int | None = None,
) -> dict[bytes, bytes]:
    """The latest committed value of each key. Unless its writer `is_fenced`, as of the start of this call.

    `last` reads only so many offsets before the end.
    """
    records: dict[bytes, bytes] = {}
    options = {"fetch_max_wait_ms": 10, "max_partition_fetch_bytes": 8 << 20, "max_poll_records": 100_000}
    with closing(open_consumer(config.kafka, **options)) as consumer:
        consumer.assign([partition])
        # This end stands before any open transaction. Those that fencing aborts may still be open.
        stable = math.inf if is_fenced else consumer.end_offsets([partition])[partition]
        if last is not None:
            first, end = (
                look([partition])[partition] for look in (consumer.beginning_offsets, consumer.end_offsets)
            )
            consumer.seek(partition, max(first, end - last))
        position, moved_at = None, time.monotonic()
        # The position says when to stop, not the last record: the log ends in a transaction's marker.
        while (
            position is None or (end := consumer.highwater(partition)) is None or position < min(end, stable)
        ):
            if cancel.is_set():
                raise CancelledError
            for record in consumer.poll(timeout_ms=20).get(partition, ()):
                if record.offset >= stable:
                    break
                if record.value is None:
                    records.pop(record.key, None)
                else:
                    records[record.key or b""] = record.value
            if position != (position := consumer.position(partition, timeout_ms=0)):
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > _STALLED_SECONDS:
                raise KafkaTimeoutError(f"reading {partition.topic} has stalled at offset {position}")
    return records


class Store:
    """Reads a shard's state once, and then commits its transactions."""

    def __init__(self, config: Config, shard: int) -> None:
        self._config, self._partition = config, state_partition(config, shard)
        self._chunker = Chunker({}, config.kafka.max_message_bytes)
        self._producer = open_transactional(config, f"shard.{shard_name(shard)}")

    def take_over(self, cancel: threading.Event) -> dict[bytes, bytes]:
        """Fence the last owner. Then read the state, which now holds still."""
        fence(self._producer, self._config, 2 * self._config.kafka.timeout_seconds)
        records = read_state(self._config, self._partition, cancel)
        self._chunker = Chunker(records, self._config.kafka.max_message_bytes)
        return records

    def commit(self, output: Output) -> int:
        """Publish the messages and store the documents in one transaction. Returns the bytes stored."""
        return self.commit_records(self._chunker.records(output.edits()), output)

    def commit_records(self, records: Iterable[tuple[bytes, bytes | None]], output: Output) -> int:
        now, lots = now_ms(), defaultdict[TopicPartition, list[Outgoing]](list)
        counts = {
            topic: len(self._producer.partitions_for(topic)) for topic in {to for to, _ in output.messages}
        }
        counts[self._config.progress_topic] = 1  # Its only message here is the plan, for its first partition.
        for topic, (key, value, headers) in output.messages:
            partition = partition_of(key, counts[topic]) if counts[topic] > 1 else 0
            lots[TopicPartition(topic, partition)].append((key, value, now, headers))
        sizes: list[int] = []

        def stored() -> Iterator[Outgoing]:
            """Each is sent as it is made, so that a large checkpoint is never in memory all at once."""
            for key, value in records:
                sizes.append(len(value or b""))
                yield key, value, now, ()

        every = {**lots, self._partition: chain(lots.get(self._partition, ()), stored())}
        commit_lots(self._producer, every, self._config.kafka.max_message_bytes)
        return sum(sizes)

    def close(self) -> None:
        """At once. A transaction that is left open is aborted by the next owner."""
        discard_producer(self._producer)
