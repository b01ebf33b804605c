"""Says whether a request's `reply_to` can take its answer. One that cannot would stall every commit."""

from contextlib import closing

from kafka import KafkaAdminClient
from kafka.errors import InvalidTopicError

from tidemine.errors import SettingError
from tidemine_service.clock import Clock
from tidemine_service.config import Config
from tidemine_service.kafka.connection import BrokerError, explained, is_denial, open_admin
from tidemine_service.kafka.topics import Topic, describe_topics, ensure_topics

MOST_REPLY_TOPICS = 100
_KEPT_SECONDS = 5
_MOST_KEPT = 1000


class ReplyTopics:
    def __init__(self, config: Config, clock: Clock) -> None:
        self._config, self._clock = config, clock
        self._verdicts: dict[str, tuple[float, str | None]] = {}

    def problem(self, topic: str) -> str | None:
        """None if answers can go there. A missing topic is created."""
        now = self._clock.monotonic()
        if topic not in self._verdicts or now - self._verdicts[topic][0] > _KEPT_SECONDS:
            if len(self._verdicts) >= _MOST_KEPT:
                self._verdicts.clear()
            problem = self._judge(topic)
            self._verdicts[topic] = self._clock.monotonic(), problem
        return self._verdicts[topic][1]

    def _judge(self, topic: str) -> str | None:
        try:
            with closing(open_admin(self._config.kafka)) as admin, explained(self._config.kafka):
                return self._prepare(admin, Topic(topic))
        except SettingError as error:
            return str(error)
        except BrokerError as error:
            # While the cluster is away, the answer's commit waits for it like any other.
            is_final = is_denial(error) or isinstance(error.__cause__, InvalidTopicError)
            return str(error) if is_final else None

    def _prepare(self, admin: KafkaAdminClient, topic: Topic) -> str | None:
        config = self._config
        if topic.name not in describe_topics(admin, [topic]):
            made = {name for name in admin.list_topics() if name.startswith(f"{config.name}.")}
            if len(made - {*config.own_topics, *config.inputs}) >= MOST_REPLY_TOPICS:
                return f"topic {topic.name} does not exist, and {MOST_REPLY_TOPICS} topics for answers do"
        ensure_topics(admin, config.kafka, [topic])
        rights = describe_topics(admin, [topic]).get(topic.name, {}).get("authorized_operations")
        return (
            f"the service has no right to write to topic {topic.name}"
            if rights and "WRITE" not in rights
            else None
        )
