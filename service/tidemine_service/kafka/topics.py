"""Finding the service's topics, making the missing ones, and refusing the unfit."""

from collections.abc import Sequence
from typing import NamedTuple

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from tidemine.errors import SettingError
from tidemine_service.config import Config
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.connection import BrokerError, explained, open_admin

_KAFKA_DEFAULT_BYTES = 1_048_588


class Topic(NamedTuple):
    name: str
    partitions: int = 1
    """Used only if the topic has to be created."""
    compacted: bool = False
    ours: bool = True
    """Whether the service publishes to it, so that its settings matter. False for the input."""


def service_topics(config: Config, input_partitions: int) -> list[Topic]:
    """Every topic that the service uses. Windows by key are stored in the partition that they come from."""
    by_key = (
        [Topic(config.key_state_topic, input_partitions, compacted=True)] if config.per_key_miners else []
    )
    return [
        Topic(config.input, input_partitions, ours=False),
        Topic(config.requests_topic),
        *(Topic(config.patterns_topic(miner)) for miner in config.miners),
        Topic(config.dead_letters_topic),
        Topic(config.state_topic, compacted=True),
        *by_key,
    ]


def ensure_service_topics(admin: KafkaAdminClient, config: Config) -> dict[str, int]:
    events = Topic(config.input, config.input_partitions, ours=False)
    input_partitions = ensure_topics(admin, config.kafka, [events])[config.input]
    return ensure_topics(admin, config.kafka, service_topics(config, input_partitions))


def partition_count(config: Config, topic: str) -> int:
    """For a client, which may come before the service. It needs no right to create topics that exist."""
    with open_admin(config.kafka) as admin:
        found = find_topics(admin, config.kafka, [Topic(topic, ours=False)])
        return (found or ensure_service_topics(admin, config))[topic]


def find_topics(admin: KafkaAdminClient, config: KafkaConfig, topics: Sequence[Topic]) -> dict[str, int]:
    """The partition counts of those topics that exist. Refuses one that would lose or reject messages."""
    partitions = {}
    with explained(config):
        for found in admin.describe_topics([topic.name for topic in topics]):
            error = errors.for_code(found["error_code"])
            if error is errors.NoError:
                partitions[found["name"]] = len(found["partitions"])
            elif error is not errors.UnknownTopicOrPartitionError:
                raise error(f"topic {found['name']}")
        _check_settings(admin, config, [topic for topic in topics if topic.ours and topic.name in partitions])
    return partitions


def ensure_topics(admin: KafkaAdminClient, config: KafkaConfig, topics: Sequence[Topic]) -> dict[str, int]:
    """Every topic's partition count, after making the missing ones with the cluster's replication."""
    partitions = find_topics(admin, config, topics)
    if missing := [topic for topic in topics if topic.name not in partitions]:
        create_topics(admin, config, missing)
        return find_topics(admin, config, topics)
    return partitions


def create_topics(
    admin: KafkaAdminClient, config: KafkaConfig, topics: Sequence[Topic], *, trial: bool = False
) -> None:
    """Create topics, or in a `trial` only ask whether the cluster would."""
    if not topics:
        return
    wanted = {
        topic.name: {"num_partitions": topic.partitions, "configs": _settings(config, topic)}
        for topic in topics
    }
    with explained(config):
        for made in admin.create_topics(wanted, validate_only=trial, raise_errors=False)["topics"]:
            error = errors.for_code(made["error_code"])
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise error(f"cannot create topic {made['name']}: {made.get('error_message')}")
        if not trial:
            admin.wait_for_topics(list(wanted), timeout_ms=30_000)


def _settings(config: KafkaConfig, topic: Topic) -> dict[str, str]:
    if not topic.ours:
        return {}
    return {
        "cleanup.policy": "compact" if topic.compacted else "delete",
        "max.message.bytes": str(max(config.max_batch_bytes, _KAFKA_DEFAULT_BYTES)),
        # Only closed segments are compacted, and a restore reads all that has not been.
        **({"segment.bytes": str(64 << 20), "segment.ms": "3600000"} if topic.compacted else {}),
    }


def _check_settings(admin: KafkaAdminClient, config: KafkaConfig, topics: Sequence[Topic]) -> None:
    if not topics:
        return
    wanted = ["cleanup.policy", "max.message.bytes"]
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic.name, wanted) for topic in topics]
    described = admin.describe_configs(resources, config_filter="all")["topic"]
    for topic in topics:
        if not (settings := described.get(topic.name)):
            raise BrokerError(
                f"cannot read the settings of topic {topic.name}; it needs the ACL DescribeConfigs"
            )
        policy, most_bytes = (settings[name]["value"] for name in wanted)
        if topic.compacted and policy != "compact":
            raise SettingError(
                f"topic {topic.name} has cleanup.policy={policy}, so Kafka would delete the windows stored "
                "in it. Set cleanup.policy=compact"
            )
        if not topic.compacted and "compact" in policy:
            raise SettingError(
                f"topic {topic.name} has cleanup.policy={policy}, so Kafka would reject messages that have "
                "no key and drop parts of results. Set cleanup.policy=delete"
            )
        if int(most_bytes) < config.max_batch_bytes:
            raise SettingError(
                f"topic {topic.name} has max.message.bytes={most_bytes}. Raise that to "
                f"{config.max_batch_bytes}, or lower kafka.max_message_bytes"
            )
