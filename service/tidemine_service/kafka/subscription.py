"""Reading a miner's results, for `request` and `watch`."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from tidemine.errors import InputError, SettingError
from tidemine_service.config import Config
from tidemine_service.kafka.connection import explained, open_consumer
from tidemine_service.kafka.topics import partition_count
from tidemine_service.messages.parts import Joiner
from tidemine_service.messages.requests import no_such_miner


class Subscription:
    """Joins the parts of the results on a pattern topic."""

    def __init__(self, consumer: KafkaConsumer, report: Callable[[str], None]) -> None:
        self._report = report
        self._consumer = consumer
        self._joiner = Joiner()

    def results(self, seconds: float) -> Iterator[dict[str, Any]]:
        """The whole results, and the errors, that arrive within this time."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            for records in self._consumer.poll(timeout_ms=min(left, 1) * 1000).values():
                for record in records:
                    try:
                        if whole := self._joiner.add(record.value):
                            yield whole
                    except InputError as error:
                        self._report(f"Passed over offset {record.offset} of {record.topic}: {error}")


@contextlib.contextmanager
def subscribe(
    config: Config, miner: str, report: Callable[[str], None], *, from_start: bool = False
) -> Iterator[Subscription]:
    """Follow a pattern topic in no group. Whatever is published after this returns will be seen."""
    if miner not in config.miners:
        raise SettingError(no_such_miner(miner, config.miners))
    topic = config.patterns_topic(miner)
    partitions = partition_count(config, topic)
    with explained(config.kafka), contextlib.closing(open_consumer(config.kafka)) as consumer:
        assigned = [TopicPartition(topic, partition) for partition in range(partitions)]
        consumer.assign(assigned)
        if not from_start:
            for partition, offset in consumer.end_offsets(assigned).items():
                consumer.seek(partition, offset)
        yield Subscription(consumer, report)
