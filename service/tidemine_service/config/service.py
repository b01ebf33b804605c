"""The whole configuration, and the names of the topics that follow from it."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ModelWrapValidatorHandler, PrivateAttr, model_validator

from tidemine.common.threads import thread_count
from tidemine.constraints.constraint import column_of
from tidemine.errors import SettingError
from tidemine.settings import Settings
from tidemine_service.config.events import EventsConfig
from tidemine_service.config.gather import GatherConfig
from tidemine_service.config.http import HttpConfig
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.config.miner import MinerConfig, Number, Table, Whole
from tidemine_service.config.registry import RegistryConfig

LONGEST_TOPIC = 249
_TOPIC = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]*")
_TOPIC_RULE = "may hold only letters, digits, '.', '_' and '-'"


def _topic_part(name: str) -> str:
    if not _TOPIC.fullmatch(name):
        raise ValueError(f"goes into a topic's name, so it {_TOPIC_RULE}")
    return name


Name = Annotated[str, AfterValidator(_topic_part)]


class LimitsConfig(Table):
    window_megabytes: Number = Field(
        2048, gt=0, description="Stop consuming while all of an instance's windows hold more than this."
    )
    requests_per_second: Whole = Field(1000, ge=1, description="Refuse requests sent faster than this.")
    waiting_requests: Whole = Field(1000, ge=1, description="Refuse requests while this many are unanswered.")
    decoding_processes: Whole | None = Field(
        None, ge=0, le=64, description="Further processes for a backlog; by default the spare cores, up to 2."
    )

    @property
    def most_decoding_processes(self) -> int:
        return min(thread_count(None) - 1, 2) if self.decoding_processes is None else self.decoding_processes


class Config(Table):
    name: Name = Field("tidemine", description="The consumer group, and the prefix of the service's topics.")
    input: Name = Field("transactions", description="The topic of events, or a list of them.")
    input_partitions: Whole = Field(1, ge=1, le=10_000, description="Used only if `input` has to be created.")
    rekey: bool | None = Field(
        None, description="Whether to read the input through a rekeyed copy; by default where that is needed."
    )
    catalogue_topic: Name | None = Field(
        None, description="A compacted topic: the key is an item, and the value its row of the catalogue."
    )
    checkpoint_seconds: Number = Field(
        1, ge=0.01, le=3600, description="How often to store what is new, and publish dead letters."
    )
    session_seconds: Number = Field(
        10, ge=1, le=300, description="How long an instance may be silent before another takes over."
    )
    search_threads: Whole | None = Field(
        None, ge=1, le=1024, description="Threads for each search; by default the cores, within a CPU quota."
    )
    dask_scheduler: str | None = Field(None, description="Run searches on the Dask cluster at this address.")
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="What to log.")
    kafka: KafkaConfig = KafkaConfig.model_validate({})
    http: HttpConfig = HttpConfig.model_validate({})
    limits: LimitsConfig = LimitsConfig.model_validate({})
    events: EventsConfig = Field(default_factory=EventsConfig)
    schema_registry: RegistryConfig | None = None
    gather: GatherConfig | None = None
    miners: dict[Name, MinerConfig] = Field(default_factory=dict)

    _more_inputs: tuple[str, ...] = PrivateAttr(())

    @model_validator(mode="wrap")
    @classmethod
    def _split_inputs(cls, stated: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """`input` stays the first topic, which is the one that `send` writes to."""
        topics = stated.get("input") if isinstance(stated, dict) else None
        if isinstance(topics, str):
            topics = [topic.strip() for topic in topics.split(",")]  # As an environment variable lists them.
        if not isinstance(topics, list):
            return validate(stated)._checked()
        if not topics or not all(isinstance(topic, str) and _TOPIC.fullmatch(topic) for topic in topics):
            raise ValueError(f"input must name one topic or several, and a name {_TOPIC_RULE}")
        config = validate(stated | {"input": topics[0]})
        config._more_inputs = tuple(topics[1:])
        return config._checked()

    def _checked(self) -> Self:
        if not self.miners:
            raise ValueError(
                'there is no miner: add a table such as [miners.baskets], with algorithm = "shau"'
            )
        own, read = self.own_topics, [*self.inputs, *filter(None, [self.catalogue_topic])]
        if taken := [topic for topic in read if topic in own]:
            raise ValueError(f"input cannot be {taken[0]}, which is one of the service's own topics")
        if self.rekey is False and self._more_inputs:
            raise ValueError("several input topics need rekeying: leave out rekey = false")
        if len(set(read)) < len(read):
            raise ValueError("a topic is named twice, in input or catalogue_topic")
        if len(longest := max(*own, *read, key=len)) > LONGEST_TOPIC:
            raise ValueError(f"the topic {longest} is longer than Kafka's {LONGEST_TOPIC} characters")
        return self

    @model_validator(mode="after")
    def _check_gathering(self) -> Self:
        if self.gather is None:
            if self.events.line_id:
                raise ValueError('events.line_id is for single lines: add [gather], with by = "id"')
            return self
        if self.events.envelope and self.gather.by != "id":
            raise ValueError('rows from Debezium are gathered by = "id", so that each can change later')
        for shape in self.gather.shapes(self.events):
            _ = shape.message  # Refuses two fields with one name.
        for miner in self.miners.values() if self.gather.bands else ():
            miner.keep_apart(self.gather.sensor_of_band)
        return self

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        """Rows from a topic can bring any column later."""
        for name, miner in self.miners.items() if self.catalogue_topic is None else ():
            for setting in ("level", "across"):
                if (column := getattr(miner, setting)) is not None:
                    try:
                        column_of(miner.settings.catalogue, setting, column)
                    except SettingError as error:
                        raise ValueError(f"miner {name}: {error}") from None
        return self

    @property
    def inputs(self) -> list[str]:
        return [self.input, *self._more_inputs]

    @property
    def is_keyed_by_content(self) -> bool:
        """Whether an event's key is something other than its message's, which chose its partition."""
        return bool(self.events.key or self.events.key_header)

    @property
    def keys_cross_partitions(self) -> bool:
        """Whether messages that belong together may be in different partitions."""
        if self.gather is None:
            return self.is_keyed_by_content and bool(self.per_key_miners)
        return self.is_keyed_by_content or self.gather.by == "id"

    @property
    def own_topics(self) -> list[str]:
        """Those that the service writes, or may with other settings."""
        own = [self.requests_topic, self.dead_letters_topic, self.state_topic, self.key_state_topic]
        return [
            *own,
            self.latest_topic,
            self.rekeyed_topic,
            self.progress_topic,
            *map(self.patterns_topic, self.miners),
        ]

    @property
    def requests_topic(self) -> str:
        return f"{self.name}.requests"

    @property
    def dead_letters_topic(self) -> str:
        return f"{self.name}.dead-letters"

    @property
    def latest_topic(self) -> str:
        return f"{self.name}.latest"

    @property
    def state_topic(self) -> str:
        return f"{self.name}.state"

    @property
    def key_state_topic(self) -> str:
        return f"{self.name}.state-by-key"

    @property
    def rekeyed_topic(self) -> str:
        return f"{self.name}.rekeyed"

    @property
    def progress_topic(self) -> str:
        return f"{self.name}.progress"

    def patterns_topic(self, miner: str) -> str:
        return f"{self.name}.patterns.{miner}"

    @property
    def miner_settings(self) -> dict[str, Settings]:
        return {name: miner.settings for name, miner in self.miners.items()}

    @property
    def per_key_miners(self) -> list[str]:
        return [name for name, miner in self.miners.items() if miner.settings.per_key]

    @property
    def global_miners(self) -> list[str]:
        return [name for name, miner in self.miners.items() if not miner.settings.per_key]
