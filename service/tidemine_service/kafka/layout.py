"""Decides which topic the miners read: the input itself, or a rekeyed copy of all the inputs.

Rekeying costs a second write of every event, so it starts only when it is needed, and then never ends.
A service that has state goes over to it in place: each partition of the copy continues the offsets at
which its miners left the input.
"""

import math
import threading
from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from tidemine.errors import SettingError
from tidemine_service.checkpoint.documents import SHARD, ShardState
from tidemine_service.checkpoint.errors import StateError
from tidemine_service.checkpoint.output import GLOBAL
from tidemine_service.checkpoint.records import assemble, name_of
from tidemine_service.config import Config
from tidemine_service.kafka.connection import open_admin, open_producer
from tidemine_service.kafka.internals import discard_producer
from tidemine_service.kafka.offsets import Offsets, state_partition
from tidemine_service.kafka.progress import Plan, progress_topic
from tidemine_service.kafka.store import read_state
from tidemine_service.kafka.topics import Topic, describe_topics, ensure_topics

_INHERITED = ("retention.ms", "message.timestamp.before.max.ms", "message.timestamp.after.max.ms")


class LayoutChangedError(Exception):
    """The miners must read another topic, which takes a new session."""


class Layout(NamedTuple):
    """The topic that the miners read, and how its offsets map to their stored positions."""

    topic: str
    """What the miners read."""
    partitions: int
    input: str
    """What their stored state calls it."""
    bases: tuple[int, ...] = ()
    """If it is the rekeyed topic, the miners' position at offset 0 of each partition."""
    must_switch: bool = False
    """Rekeying is needed, and starts as soon as all the miners have stored one position."""

    @property
    def is_rekeyed(self) -> bool:
        return bool(self.bases)

    def base(self, partition: int) -> int:
        return self.bases[partition] if self.bases else 0

    def positions(self, offsets: Mapping[int, int]) -> dict[int, int]:
        """The miners' positions at these offsets of the topic."""
        return {partition: offset + self.base(partition) for partition, offset in offsets.items()}

    def for_pipeline(self, config: Config) -> Config:
        return config.model_copy(update={"input": self.input, "rekey": self.is_rekeyed})


def needs_rekeying(config: Config, partitions: int) -> bool:
    """`partitions` counts those of the first input."""
    if config.rekey is not None:
        return config.rekey
    return len(config.inputs) > 1 or (partitions > 1 and config.keys_cross_partitions)


def stored_plan(admin: KafkaAdminClient, config: Config) -> Plan | None:
    return Plan.load(config) if describe_topics(admin, [progress_topic(config)]) else None


def check_current(config: Config, layout: Layout) -> None:
    """For after a shard is taken over: its last owner may have gone over to rekeying."""
    if not layout.is_rekeyed:
        with closing(open_admin(config.kafka)) as admin:
            if stored_plan(admin, config):
                raise LayoutChangedError


def layout_topics(config: Config, layout: Layout) -> list[Topic]:
    """Those that it needs beside every service's."""
    is_needed = layout.is_rekeyed or layout.must_switch
    return [rekeyed_topic(config, layout.partitions), progress_topic(config)] if is_needed else []


def find_layout(
    admin: KafkaAdminClient, config: Config, counts: Mapping[str, int], *, trial: bool = False
) -> Layout:
    """`counts` has the partitions of the topics that exist. Unless it is a `trial`, all is made ready."""
    inputs = [counts.get(topic, config.input_partitions) for topic in config.inputs]
    direct, is_needed = Layout(config.input, inputs[0], config.input), needs_rekeying(config, inputs[0])
    if plan := stored_plan(admin, config):
        return _rekeyed(admin, config, plan)
    if not is_needed:
        return direct
    read = _partitions_read(config, counts)
    if plan := stored_plan(admin, config):  # Another instance has started meanwhile, and the state is its.
        return _rekeyed(admin, config, plan)
    if read > 1 and config.per_key_miners:
        if len(config.inputs) == 1 and not config.is_keyed_by_content and not config.rekey:
            return direct  # Its keys are the messages' own, which keep a transaction's lines together.
        raise SettingError(
            f"this configuration needs rekeying, but {config.name} has state from reading {read} partitions "
            "directly, which per-key miners cannot take along. Run it under a new name"
        )
    partitions = read or (max(inputs) if config.per_key_miners else 1)
    if not trial:
        topics = [rekeyed_topic(config, partitions, _inherited(admin, config)), progress_topic(config)]
        made = ensure_topics(admin, config.kafka, topics)[config.rekeyed_topic]
        if made != partitions and read:
            raise StateError(f"topic {config.rekeyed_topic} must have {read} partitions. Delete it")
        partitions = made
    if read:
        return direct._replace(partitions=read, must_switch=True)
    if not trial:
        _store(config, Plan(input=config.input, bases=[0] * partitions))
    return Layout(config.rekeyed_topic, partitions, config.input, (0,) * partitions)


def rekeyed_topic(config: Config, partitions: int, settings: Mapping[str, str] | None = None) -> Topic:
    settings = {"message.timestamp.type": "CreateTime", **(settings or {})}
    return Topic(config.rekeyed_topic, partitions, holds_state=True, settings=tuple(settings.items()))


def _rekeyed(admin: KafkaAdminClient, config: Config, plan: Plan) -> Layout:
    if config.rekey is False:
        raise SettingError(f"{config.name} has been rekeying, and cannot go back. Leave out rekey = false")
    if not describe_topics(admin, [rekeyed_topic(config, 1)]):
        raise StateError(
            f"topic {config.rekeyed_topic} has been deleted, with the events that were rekeyed into it. "
            "Put it back from a copy, or run the service under a new name"
        )
    return Layout(config.rekeyed_topic, len(plan.bases), plan.input, tuple(plan.bases))


def _partitions_read(config: Config, counts: Mapping[str, int]) -> int:
    """Of the input, by the miners that have state. 0 if there is none."""
    place = state_partition(config, GLOBAL)
    with closing(Offsets(config, counts)) as offsets:
        if not offsets.ends(place.topic, [0])[0]:
            return 0
    records = read_state(config, place, threading.Event(), is_fenced=False)
    documents = assemble({key: value for key, value in records.items() if name_of(key) == SHARD})
    read = len(ShardState.read(documents, SHARD).read_up_to) if documents else 0
    return read or counts.get(config.key_state_topic, 1)


def _inherited(admin: KafkaAdminClient, config: Config) -> dict[str, str]:
    """The copy keeps the messages' times, so it must take and keep them for as long as any input does."""
    resources = [ConfigResource("TOPIC", topic, [*_INHERITED, "cleanup.policy"]) for topic in config.inputs]
    longest: dict[str, float] = {}
    for described in admin.describe_configs(resources, config_filter="all")["topic"].values():
        values = {name: setting["value"] for name, setting in described.items()}
        if values.pop("cleanup.policy", None) == "compact":
            values["retention.ms"] = "-1"
        for name, value in values.items():
            longest[name] = max(longest.get(name, 0), math.inf if value == "-1" else int(value))
    return {name: "-1" if value == math.inf else str(value) for name, value in longest.items()}


def _store(config: Config, plan: Plan) -> None:
    producer, place = open_producer(config.kafka), Plan.place(config)
    try:
        producer.send(place.topic, plan.encode(), Plan.key(), partition=place.partition).get(60)
    finally:
        discard_producer(producer)
