"""Finding the service's topics, making the missing ones, and refusing the unfit."""

from collections.abc import Sequence
from typing import NamedTuple

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from tidemine.errors import SettingError
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.connection import BrokerError, explained

_KAFKA_DEFAULT_BYTES = 1_048_588


class Topic(NamedTuple):
    name: str
    partitions: int = 1
    """Used only if the topic has to be created."""
    compacted: bool = False
    ours: bool = True
    """Whether the service publishes to it, so that its settings matter. False for the input and requests."""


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
    missing = {
        topic.name: {"num_partitions": topic.partitions, "configs": _settings(config, topic)}
        for topic in topics
        if topic.name not in partitions
    }
    if not missing:
        return partitions
    with explained(config):
        for made in admin.create_topics(missing, raise_errors=False)["topics"]:
            error = errors.for_code(made["error_code"])
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise error(f"cannot create topic {made['name']}: {made.get('error_message')}")
        admin.wait_for_topics(list(missing), timeout_ms=30_000)
    return find_topics(admin, config, topics)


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
