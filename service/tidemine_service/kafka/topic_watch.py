"""Notices what is done to the topics of a running service, which its clients see only as time-outs."""

import threading
from contextlib import closing

from kafka import KafkaAdminClient

from tidemine.errors import SettingError
from tidemine_service.checkpoint.errors import StateError
from tidemine_service.config import Config
from tidemine_service.kafka.background import in_background
from tidemine_service.kafka.connection import BrokerError, explained, open_admin
from tidemine_service.kafka.topics import Topic, describe_topics, ensure_topics
from tidemine_service.telemetry.logs import log

_USUAL_SECONDS = 30
_SOONEST_SECONDS = 1


class TopicWatch:
    """Looks on a thread of its own: now and then, and soon after it is told of trouble."""

    def __init__(self, admin: KafkaAdminClient, config: Config, topics: list[Topic]) -> None:
        self._config, self._topics = config, topics
        self._ids = self._topic_ids(admin)
        self._gone: list[Topic] = []
        self._suspected, self._stop = threading.Event(), threading.Event()
        self._outcome = in_background("topic-watch", self._run)

    def suspect(self) -> None:
        self._suspected.set()

    def raise_if_unfit(self) -> None:
        if self._outcome.done():
            self._outcome.result()

    def _run(self) -> None:
        while True:
            self._suspected.wait(0 if self._gone else _USUAL_SECONDS)
            if self._stop.wait(_SOONEST_SECONDS):
                return
            self._suspected.clear()
            try:
                with closing(open_admin(self._config.kafka)) as admin, explained(self._config.kafka):
                    self._look(admin)
            except BrokerError as error:  # The poll loop tells of a cluster that is away.
                log.debug("topics_not_seen", error=str(error))

    def _topic_ids(self, admin: KafkaAdminClient) -> dict[str, object]:
        """A topic that is made anew has another id, from Kafka 2.8 on."""
        return {name: found.get("topic_id") for name, found in describe_topics(admin, self._topics).items()}

    def _look(self, admin: KafkaAdminClient) -> None:
        ids = self._topic_ids(admin)
        self._ids = ids | self._ids
        gone = [t for t in self._topics if t.name not in ids or ids[t.name] != self._ids[t.name]]
        # One broker's view can lag behind, so a topic must be gone twice in a row.
        if gone and gone != self._gone:
            self._gone = gone
            return
        if len(gone) == len(self._topics):
            raise StateError(
                f"Kafka at {self._config.kafka.bootstrap_servers} has come back without any of the service's "
                f"topics, {self._config.state_topic} among them, so the stored windows are lost. See that it "
                "is the right cluster, with its data. A restart on this one begins with empty windows"
            )
        for topic in gone:
            if topic.holds_state or not topic.ours:
                raise self._deleted(topic)
        ensure_topics(admin, self._config.kafka, self._topics)
        for topic in gone:
            log.warning("topic_recreated", topic=topic.name)
            del self._ids[topic.name]
        self._gone = []

    def _deleted(self, topic: Topic) -> Exception:
        if not topic.holds_state:
            return SettingError(f"topic {topic.name} was deleted while the service ran. Fill it again")
        if topic.ours:
            return StateError(
                f"topic {topic.name} was deleted while the service ran, and the stored windows with it. "
                "Put the topic back from a copy, or discard the state with `tidemine reset`"
            )
        return SettingError(
            f"topic {topic.name} was deleted while the service ran, so the stored offsets no longer mean "
            "anything. Run `tidemine reset --from earliest` for each miner"
        )

    def close(self) -> None:
        self._stop.set()
        self._suspected.set()
