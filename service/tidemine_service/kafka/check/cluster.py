"""What `tidemine check` finds on the cluster. Whatever would stop or stall the service is raised."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from kafka import KafkaAdminClient

from tidemine.errors import SettingError
from tidemine_service.config import Config
from tidemine_service.kafka.check.findings import Finding
from tidemine_service.kafka.check.sampling import sample_findings
from tidemine_service.kafka.connection import explained, open_admin
from tidemine_service.kafka.group import Group
from tidemine_service.kafka.internals import discard_producer
from tidemine_service.kafka.layout import Layout, find_layout, layout_topics
from tidemine_service.kafka.preflight import check_cluster
from tidemine_service.kafka.rehearsal import Rehearsal, rehearse
from tidemine_service.kafka.store import fence, open_transactional
from tidemine_service.kafka.topics import Topic, create_topics, find_topics, service_topics


def findings(config: Config, sample_size: int) -> Iterator[Finding]:
    kafka = config.kafka
    with closing(open_admin(kafka)) as admin, explained(kafka):
        user = f" as {kafka.sasl_username}" if kafka.sasl_username else ""
        yield Finding("broker", f"{kafka.bootstrap_servers} answers over {kafka.security_protocol}{user}")
        partitions = find_topics(admin, kafka, service_topics(config, {}))
        layout = find_layout(admin, config, partitions, trial=True)
        partitions |= find_topics(admin, kafka, layout_topics(config, layout))
        yield from _topics(admin, config, layout, partitions)
        _try_transactions(config)
        yield Finding("coordinators", "the cluster hosts consumer groups and transactions")
        # Miners that are no longer configured may have left their state there.
        partitions |= find_topics(admin, kafka, [Topic(config.key_state_topic, ours=False)])
        rehearsal = rehearse(config, layout, partitions)
        yield from _state(config, rehearsal)
        if sample_size:  # A service that has state will read on from near the end.
            yield from sample_findings(config, layout, partitions, sample_size, newest=bool(rehearsal.stored))
        Group(admin, config).check_shareable()


def _topics(
    admin: KafkaAdminClient, config: Config, layout: Layout, partitions: Mapping[str, int]
) -> Iterator[Finding]:
    topics = service_topics(config, partitions) + layout_topics(config, layout)
    create_topics(
        admin, config.kafka, [topic for topic in topics if topic.name not in partitions], trial=True
    )
    for topic in topics:
        count = partitions.get(topic.name, topic.partitions)
        state = "has" if topic.name in partitions else "will be created, with"
        yield Finding("topic", f"{topic.name} {state} {count} partition{'s' * (count != 1)}")
    check_cluster(admin, config, layout, topics)
    if layout_topics(config, layout):
        yield Finding(
            "rekeying", f"the miners read {' and '.join(config.inputs)} through {config.rekeyed_topic}"
        )


def _try_transactions(config: Config) -> None:
    """Under an id of its own, since a shard's would fence a running instance."""
    producer = open_transactional(config, "check")
    try:
        fence(producer, config, config.kafka.timeout_seconds)
    finally:
        discard_producer(producer)


def _state(config: Config, rehearsal: Rehearsal) -> Iterator[Finding]:
    for miner, kept in rehearsal.kept.items():
        if miner in rehearsal.stored:
            yield Finding("state", f"{miner} goes on with {kept:,} transactions")
    for loss in rehearsal.losses(config):
        yield Finding("state", loss, is_warning=True)
    if rehearsal.nbytes > config.limits.window_megabytes * 1e6:
        raise SettingError(
            f"the stored windows take {rehearsal.nbytes / 1e6:.3g} MB, more than limits.window_megabytes "
            f"({config.limits.window_megabytes:g}), so the service would read nothing. Raise the limit"
        )
