"""The small topic in which rekeying and `tidemine dead-letters` keep their places."""

import threading
from typing import ClassVar, Self

from kafka import TopicPartition

from tidemine_service.checkpoint.documents import Document
from tidemine_service.checkpoint.errors import StateError
from tidemine_service.config import Config
from tidemine_service.kafka.store import read_state
from tidemine_service.kafka.topics import Topic

_RECENT_OFFSETS = 1000


def progress_topic(config: Config) -> Topic:
    return Topic(config.progress_topic, 3, compacted=True, holds_state=True)


class Progress(Document):
    """A document that is the last record of one partition of that topic."""

    partition: ClassVar[int]
    """Each has its own, so that one writer's open transaction holds up no other's reader."""

    @classmethod
    def place(cls, config: Config) -> TopicPartition:
        return TopicPartition(config.progress_topic, cls.partition)

    @classmethod
    def key(cls) -> bytes:
        return cls.__name__.lower().encode()

    @classmethod
    def load(cls, config: Config, *, is_fenced: bool = True) -> Self | None:
        """Only the last record counts, so the partition is read whole only if its end has none."""
        place, never, name = cls.place(config), threading.Event(), cls.key().decode()
        for last in (_RECENT_OFFSETS, None):
            if stored := read_state(config, place, never, is_fenced=is_fenced, last=last).get(cls.key()):
                try:
                    return cls.read({name: stored}, name)
                except StateError as error:
                    raise StateError(f"{place.topic}, partition {place.partition}: {error}") from None
        return None


class Plan(Progress):
    """Written once. From then on the miners read the rekeyed topic."""

    partition = 0
    input: str
    """What the miners' stored state calls their input."""
    bases: list[int]
    """For each partition, how far they had read that topic directly."""


class Copied(Progress):
    """How far rekeying has got."""

    partition = 1
    positions: dict[str, dict[int, int]]
    """The next offset to rekey, by input topic and partition."""


class Replayed(Progress):
    """How far the dead letters have been replayed."""

    partition = 2
    topic_id: str = ""
    """Of the dead letters' topic. One that is made anew starts again."""
    positions: dict[str, dict[int, int]]
    """The offset below which dead letters have been replayed, by reason and partition."""
