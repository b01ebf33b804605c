"""What must hold of the cluster before the service starts. `run` and `check` both ask here."""

import time
from collections.abc import Sequence

from kafka import KafkaAdminClient, errors

from tidemine.errors import SettingError
from tidemine_service.checkpoint.meaning import changed_meaning
from tidemine_service.config import Config
from tidemine_service.kafka.connection import BrokerError
from tidemine_service.kafka.internals import try_joining
from tidemine_service.kafka.layout import Layout
from tidemine_service.kafka.topics import Topic, check_replicas, describe_topics

_RETRY_SECONDS = 0.2


def check_cluster(admin: KafkaAdminClient, config: Config, layout: Layout, topics: Sequence[Topic]) -> None:
    described = describe_topics(admin, topics)
    for topic in topics:
        if found := described.get(topic.name):
            _check_rights(topic, found.get("authorized_operations"), config)
            if topic.ours and topic.holds_state:
                check_replicas(admin, config.kafka, found)
    counts = {topic.name: topic.partitions for topic in topics}
    counts |= {name: len(found["partitions"]) for name, found in described.items()}
    check_partitions(config, counts.get(config.key_state_topic, 0), layout.partitions)
    _check_group(admin, config)


def _check_rights(topic: Topic, granted: list[str] | None, config: Config) -> None:
    is_read = topic.holds_state or not topic.ours or topic.name == config.requests_topic
    needed = ["READ"] * is_read + ["WRITE"] * topic.ours
    # Every broker that tells of rights grants Describe on a topic that it describes.
    if granted and (lacking := [right for right in needed if right not in granted]):
        raise errors.TopicAuthorizationFailedError(f"no right to {lacking[0].lower()} topic {topic.name}")


def check_partitions(config: Config, before: int, now: int) -> None:
    if config.per_key_miners and now > before:
        raise changed_meaning(" ".join(config.per_key_miners), "partitions", before, now)


def _check_group(admin: KafkaAdminClient, config: Config) -> None:
    """A cluster makes its topic of offsets when it is first asked, which takes a moment."""
    deadline = time.monotonic() + config.kafka.timeout_seconds
    while True:
        try:
            return try_joining(admin, config.name, int(config.session_seconds * 1000))
        except errors.InvalidSessionTimeoutError:
            raise SettingError(
                f"Kafka does not allow session_seconds = {config.session_seconds:g}. Keep it between the "
                "brokers' group.min.session.timeout.ms and group.max.session.timeout.ms"
            ) from None
        except errors.RetriableError as error:
            if time.monotonic() > deadline:
                raise BrokerError(
                    f"Kafka at {config.kafka.bootstrap_servers} has no coordinator for consumer groups "
                    f"({error}). See that offsets.topic.replication.factor is at most its number of brokers"
                ) from error
            time.sleep(_RETRY_SECONDS)
