"""Looks up where partitions begin and end, and how far the service's group has read."""

from collections.abc import Callable, Container, Iterable
from typing import Any

from kafka import TopicPartition
from kafka.errors import LeaderNotAvailableError, UnknownTopicOrPartitionError

from tidemine_service.checkpoint.errors import StateError
from tidemine_service.checkpoint.output import GLOBAL
from tidemine_service.config import Config
from tidemine_service.kafka.connection import open_consumer

HAS_STATE = "tidemine: has state"
"""Marks one of the group's offsets for each shard that has been stored, so that a lost state topic shows."""
_TIMEOUT_MS = 4000


def state_partition(config: Config, shard: int) -> TopicPartition:
    if shard == GLOBAL:
        return TopicPartition(config.state_topic, 0)
    return TopicPartition(config.key_state_topic, shard)


def marked_partition(config: Config, shard: int, events_topic: str) -> TopicPartition:
    """Not the state topic itself, since Kafka forgets the offsets of a topic that is deleted."""
    return (
        TopicPartition(config.requests_topic, 0) if shard == GLOBAL else TopicPartition(events_topic, shard)
    )


def truncated(topic: str, partition: int, end: int, position: int) -> StateError:
    return StateError(
        f"partition {partition} of {topic} ends at offset {end}, but was read up to {position}, "
        "so it has been truncated or made anew. Run `tidemine reset` for each miner"
    )


class Offsets:
    """It has a connection of its own, because Kafka answers nothing else on one that waits for a fetch."""

    def __init__(
        self, config: Config, existing: Container[str] | None = None, isolation: str = "read_uncommitted"
    ) -> None:
        """A topic that is not among those `existing` counts as empty, as it will be once it is created."""
        self._config, self._existing = config, existing
        self._followed: set[str] = set()
        self._consumer = open_consumer(
            config.kafka, group_id=config.name, isolation_level=isolation, metadata_max_age_ms=2000
        )

    def beginnings(self, topic: str, partitions: Iterable[int]) -> dict[int, int]:
        return self._look_up(self._consumer.beginning_offsets, topic, partitions)

    def ends(self, topic: str, partitions: Iterable[int]) -> dict[int, int]:
        """By default past any open transaction, since committed events can wait behind one."""
        return self._look_up(self._consumer.end_offsets, topic, partitions)

    def input_ends(self) -> dict[TopicPartition, int]:
        return {
            TopicPartition(topic, partition): end
            for topic in self._config.inputs
            for partition, end in self.ends(topic, range(self.partition_count(topic))).items()
        }

    def at_time(self, topic: str, partitions: Iterable[int], seconds: float) -> dict[int, int]:
        """The first message of that time or later, or the end."""
        ends = self.ends(topic, partitions)
        times = {TopicPartition(topic, partition): max(0, int(seconds * 1000)) for partition in ends}
        found = self._consumer.offsets_for_times(times, _TIMEOUT_MS)
        return ends | {place.partition: first.offset for place, first in found.items() if first}

    def committed(self, topic: str, partitions: Iterable[int]) -> dict[int, int]:
        found = self.all_committed(TopicPartition(topic, partition) for partition in partitions)
        return {place.partition: offset for place, offset in found.items()}

    def all_committed(self, places: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        found = {place: self._consumer.committed(place, timeout_ms=_TIMEOUT_MS) for place in places}
        return {place: offset for place, offset in found.items() if offset is not None}

    def had_state(self, shard: int, events_topic: str) -> bool:
        """Whether the shard has ever been stored, as far as can be told without its records."""
        marked = marked_partition(self._config, shard, events_topic)
        committed = self._consumer.committed(marked, metadata=True, timeout_ms=_TIMEOUT_MS)
        topic, partition = state_partition(self._config, shard)
        was_cut = self.beginnings(topic, [partition])[partition] > 0
        return was_cut or (committed is not None and committed.metadata == HAS_STATE)

    def partition_count(self, topic: str) -> int:
        """As of the last two seconds."""
        if topic not in self._followed:
            self.ends(topic, [0])  # The client keeps the metadata of a topic fresh once it is looked up.
            self._followed.add(topic)
        if not (count := len(self._consumer.partitions_for_topic(topic))):
            raise UnknownTopicOrPartitionError(f"topic {topic}")
        return count

    def _look_up(self, lookup: Callable[..., Any], topic: str, partitions: Iterable[int]) -> dict[int, int]:
        if self._existing is not None and topic not in self._existing:
            return dict.fromkeys(partitions, 0)
        try:
            found = lookup([TopicPartition(topic, partition) for partition in partitions], _TIMEOUT_MS)
        except KeyError as error:  # How kafka-python reports that some of the partitions have no leader.
            raise LeaderNotAvailableError(f"topic {topic}") from error
        return {place.partition: offset for place, offset in found.items()}

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=0)
