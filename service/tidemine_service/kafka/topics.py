"""Finding the service's topics, making the missing ones, and refusing the unfit."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from tidemine.errors import SettingError
from tidemine_service.config import Config
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.connection import BrokerError, explained, open_admin
from tidemine_service.telemetry.logs import log

_KAFKA_DEFAULT_BYTES = 1_048_588
_USUAL_REPLICAS = 3
_SETTING_REFUSED = (errors.PolicyViolationError, errors.InvalidConfigurationError)


class Topic(NamedTuple):
    """A topic that the service needs, and what it needs of it."""

    name: str
    partitions: int = 1
    """Used only if the topic has to be created."""
    compacted: bool = False
    ours: bool = True
    """Whether the service publishes to it, so that its settings matter. False for the input."""
    holds_state: bool = False
    """Whether stored state depends on what it holds, so that an empty one cannot take its place."""
    settings: tuple[tuple[str, str], ...] = ()
    """Others that it is created with."""


def input_topics(config: Config) -> list[Topic]:
    return [Topic(name, config.input_partitions, ours=False, holds_state=True) for name in config.inputs]


def service_topics(config: Config, counts: Mapping[str, int]) -> list[Topic]:
    """The topics of every service, given the partition counts of the inputs that exist."""
    # Windows by key are stored in the partition that they come from.
    input_partitions = max(counts.get(name, config.input_partitions) for name in config.inputs)
    by_key = [Topic(config.key_state_topic, input_partitions, compacted=True, holds_state=True)]
    catalogue = [Topic(name, compacted=True, ours=False) for name in filter(None, [config.catalogue_topic])]
    return [
        *input_topics(config),
        *catalogue,
        Topic(config.requests_topic),
        *(Topic(config.patterns_topic(miner)) for miner in config.miners),
        Topic(config.latest_topic, compacted=True),
        Topic(config.dead_letters_topic),
        Topic(config.state_topic, compacted=True, holds_state=True),
        *(by_key if config.per_key_miners else []),
    ]


def ensure_service_topics(admin: KafkaAdminClient, config: Config) -> dict[str, int]:
    inputs = ensure_topics(admin, config.kafka, input_topics(config))
    return ensure_topics(admin, config.kafka, service_topics(config, inputs))


def partition_count(config: Config, topic: str) -> int:
    """For a client, which may come before the service. It needs no right to create topics that exist."""
    with open_admin(config.kafka) as admin:
        found = find_topics(admin, config.kafka, [Topic(topic, ours=False)])
        return (found or ensure_service_topics(admin, config))[topic]


def describe_topics(admin: KafkaAdminClient, topics: Iterable[Topic]) -> dict[str, dict[str, Any]]:
    """Kafka's metadata for those that exist, by name."""
    described = {}
    for found in admin.describe_topics([topic.name for topic in topics]):
        error = errors.for_code(found["error_code"])
        if error is errors.NoError:
            described[found["name"]] = found
        elif error is not errors.UnknownTopicOrPartitionError:
            raise error(f"topic {found['name']}")
    return described


def find_topics(admin: KafkaAdminClient, config: KafkaConfig, topics: Sequence[Topic]) -> dict[str, int]:
    """The partition counts of those topics that exist. Refuses one that would lose or reject messages."""
    with explained(config):
        described = describe_topics(admin, topics)
        _check_settings(admin, config, [topic for topic in topics if topic.ours and topic.name in described])
    return {name: len(found["partitions"]) for name, found in described.items()}


def ensure_topics(admin: KafkaAdminClient, config: KafkaConfig, topics: Sequence[Topic]) -> dict[str, int]:
    """Every topic's partition count, after making the missing ones."""
    partitions = find_topics(admin, config, topics)
    if missing := [topic for topic in topics if topic.name not in partitions]:
        partitions |= create_topics(admin, config, missing)
    if taken := [topic for topic in topics if topic.name not in partitions]:  # Another was quicker.
        partitions |= find_topics(admin, config, taken)
    if unseen := [topic.name for topic in topics if topic.name not in partitions]:
        raise BrokerError(f"topic {unseen[0]} is being created or deleted")
    return partitions


def create_topics(
    admin: KafkaAdminClient, config: KafkaConfig, topics: Sequence[Topic], *, trial: bool = False
) -> dict[str, int]:
    """Create topics, or in a `trial` only ask whether the cluster would. Returns those made, with counts."""
    if not topics:
        return {}
    with explained(config):
        replicas = config.replication_factor or _usual_replicas(admin, topics[0])
        outcomes = _create(
            admin, {t: _settings(config, t) | _tuning(t, replicas) for t in topics}, replicas, trial
        )
        # Managed services keep some settings to themselves.
        if plain := [topic for topic, outcome in outcomes.items() if isinstance(outcome, _SETTING_REFUSED)]:
            log.info(
                "topic_tuning_refused", topics=[topic.name for topic in plain], error=str(outcomes[plain[0]])
            )
            outcomes |= _create(admin, {topic: _settings(config, topic) for topic in plain}, replicas, trial)
        for outcome in outcomes.values():
            if isinstance(outcome, (*_SETTING_REFUSED, errors.InvalidReplicationFactorError)):
                raise SettingError(f"Kafka {outcome.args[0]}")
            if outcome is not None and not isinstance(outcome, errors.TopicAlreadyExistsError):
                raise outcome
        if not trial:
            admin.wait_for_topics([topic.name for topic in topics], timeout_ms=30_000)
    return {topic.name: topic.partitions for topic, outcome in outcomes.items() if outcome is None}


def _create(
    admin: KafkaAdminClient, settings: dict[Topic, dict[str, str]], replicas: int, trial: bool
) -> dict[Topic, Exception | None]:
    wanted = {
        topic.name: {"num_partitions": topic.partitions, "replication_factor": replicas, "configs": configs}
        for topic, configs in settings.items()
    }
    answers = admin.create_topics(wanted, validate_only=trial, raise_errors=False)["topics"]
    failures = {
        made["name"]: errors.for_code(code)(
            f"cannot create topic {made['name']}: {made.get('error_message')}"
        )
        for made in answers
        if (code := made["error_code"])
    }
    return {topic: failures.get(topic.name) for topic in settings}


def _usual_replicas(admin: KafkaAdminClient, topic: Topic) -> int:
    """The cluster's default, or three if that is more: Kafka's own default keeps a single copy."""
    asked = {topic.name: {"num_partitions": 1}}
    (trial,) = admin.create_topics(asked, validate_only=True, raise_errors=False)["topics"]
    return max(trial.get("replication_factor") or 1, min(_brokers(admin), _USUAL_REPLICAS))


def _brokers(admin: KafkaAdminClient) -> int:
    return sum(not broker.get("is_fenced") for broker in admin.describe_cluster()["brokers"])


def _settings(config: KafkaConfig, topic: Topic) -> dict[str, str]:
    """What a topic must have."""
    if not topic.ours:
        return {"cleanup.policy": "compact"} if topic.compacted else {}
    return {
        "cleanup.policy": "compact" if topic.compacted else "delete",
        "max.message.bytes": str(max(config.max_batch_bytes, _KAFKA_DEFAULT_BYTES)),
        **dict(topic.settings),
    }


def _tuning(topic: Topic, replicas: int) -> dict[str, str]:
    """What it is better off with."""
    tuning = {"min.insync.replicas": "2"} if replicas >= _USUAL_REPLICAS else {}
    if topic.compacted and not topic.ours:  # A replay needs the catalogue's earlier prices.
        return tuning | {"min.compaction.lag.ms": str(30 * 86_400_000)}
    # Only closed segments are compacted, and a restore reads all that has not been.
    return tuning | ({"segment.bytes": str(64 << 20), "segment.ms": "3600000"} if topic.compacted else {})


def check_replicas(admin: KafkaAdminClient, config: KafkaConfig, described: dict[str, Any]) -> None:
    """Refuse a state topic that would go with one broker's disk, unless the configuration accepts that."""
    replicas = min(len(partition["replica_nodes"]) for partition in described["partitions"])
    if replicas == 1 and config.replication_factor != 1 and (brokers := _brokers(admin)) > 1:
        raise SettingError(
            f"topic {described['name']} has one replica, on a cluster of {brokers} brokers, so the windows "
            "would be lost with one broker. Add replicas with kafka-reassign-partitions.sh, or accept the "
            "risk with kafka.replication_factor = 1"
        )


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
                f"topic {topic.name} has cleanup.policy={policy}, so Kafka would in time delete what is kept "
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
