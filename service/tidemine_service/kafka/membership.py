"""Membership of the consumer group, which says what this instance should own.

The group only deals the shards out. Safety comes from each shard's transactional id, so an instance
can go on working through a rebalance, and keeps the windows of the shards that stay with it.
"""

import threading
from collections.abc import Iterable, Mapping

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from kafka.errors import InconsistentGroupProtocolError, InvalidSessionTimeoutError, KafkaError

from tidemine_service.checkpoint.output import GLOBAL
from tidemine_service.config import Config
from tidemine_service.kafka.connection import is_denial, open_consumer
from tidemine_service.kafka.group import client_id, protocol_name, unshared
from tidemine_service.kafka.layout import Layout
from tidemine_service.kafka.offsets import HAS_STATE, marked_partition
from tidemine_service.telemetry.logs import log

HEARTBEAT_SECONDS = 0.3
RETRY_SECONDS = 4 * HEARTBEAT_SECONDS
"""An instance that was fenced hears within this time whether the work is still its own."""
_REJOIN_MS = 30_000


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Polls the group on a thread of its own, so that a busy pipeline never misses a rebalance."""

    def __init__(self, config: Config, layout: Layout) -> None:
        self._config, self._layout = config, layout
        self.leases: Mapping[int, object] = {}
        """The shards to own. One that was away and has come back has a new lease, and must be restored."""
        self.is_settled = False
        self.failure: Exception | None = None
        self._offsets: dict[TopicPartition, OffsetAndMetadata] = {}
        self._stop = threading.Event()
        assignor = StickyPartitionAssignor()
        assignor.name = protocol_name(config)
        self._consumer = open_consumer(
            config.kafka,
            client_id=client_id(config),
            group_id=config.name,
            partition_assignment_strategy=[assignor],
            session_timeout_ms=int(config.session_seconds * 1000),
            heartbeat_interval_ms=int(HEARTBEAT_SECONDS * 1000),
            max_poll_interval_ms=max(_REJOIN_MS, int(config.session_seconds * 1000)),
        )
        dealt_out = config.key_state_topic if config.per_key_miners else config.state_topic
        self._consumer.subscribe([dealt_out], listener=self)
        try:
            # This loads the topic's metadata. A leader without it deals out nothing, and all must restore.
            self._consumer.end_offsets([TopicPartition(dealt_out, 0)], _REJOIN_MS // 10)
        except KafkaError:
            self._consumer.close(autocommit=False, timeout_ms=0)
            raise
        self._thread = threading.Thread(target=self._run, name="membership", daemon=True)
        self._thread.start()

    # kafka-python calls these three on its own thread.

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.is_settled = False

    def on_partitions_lost(self, lost: Iterable[TopicPartition]) -> None:
        self.is_settled, self.leases = False, {}

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        partitions = {place.partition for place in assigned}
        shards = partitions & set(range(self._layout.partitions if self._config.per_key_miners else 0))
        shards = shards | {GLOBAL} if 0 in partitions else shards
        self.leases = {shard: self.leases.get(shard) or object() for shard in shards}
        self.is_settled = True

    def note_stored(self, shard: int, positions: Mapping[tuple[str, int], int]) -> None:
        """Have the group show positions that a transaction has stored."""
        for place, position in positions.items():
            mark = HAS_STATE if place == marked_partition(self._config, shard, self._layout.topic) else ""
            self._offsets[TopicPartition(*place)] = OffsetAndMetadata(position, mark, -1)

    def _run(self) -> None:
        try:
            while not self._stop.is_set():
                self._poll()
                self._commit_offsets()
            self._commit_offsets()
        except Exception as error:
            self.failure = error
        finally:
            self._consumer.close(autocommit=False, timeout_ms=2000)

    def _poll(self) -> None:
        try:
            self._consumer.poll(timeout_ms=100 if self.is_settled else 1000)
        except InconsistentGroupProtocolError:
            raise unshared(self._config) from None
        except KafkaError as error:
            if is_denial(error) or isinstance(error, InvalidSessionTimeoutError):
                raise
            log.debug("group_unavailable", error=str(error))
            self._stop.wait(HEARTBEAT_SECONDS)

    def _commit_offsets(self) -> None:
        if self._offsets and self.is_settled:
            offsets = {place: self._offsets.pop(place) for place in list(self._offsets)}
            try:
                self._consumer.commit(offsets, timeout_ms=2000)
            except KafkaError as error:
                log.debug("offsets_not_shown", error=str(error))
                for place, offset in offsets.items():
                    self._offsets.setdefault(place, offset)

    def close(self) -> None:
        """Leave the group, so that another instance takes over at once."""
        self._stop.set()
        self._thread.join(3)
