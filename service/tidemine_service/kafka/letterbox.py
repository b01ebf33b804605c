"""Reads the dead letters, and sends them to the input again, each exactly once."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing
from typing import Any

from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError

from tidemine_service.config import Config
from tidemine_service.kafka.connection import open_admin, open_consumer
from tidemine_service.kafka.internals import discard_producer
from tidemine_service.kafka.packing import Outgoing, now_ms
from tidemine_service.kafka.progress import Replayed, progress_topic
from tidemine_service.kafka.store import commit_lots, fence, open_transactional
from tidemine_service.kafka.topics import Topic, describe_topics, ensure_topics, input_topics
from tidemine_service.messages import Message
from tidemine_service.messages.headers import REPLAY, Replay
from tidemine_service.messages.letters import Letter, read_letter

_EVERY_REASON = ""
_STALLED_SECONDS = 30


class Letterbox:
    """The letters that had been committed when it was made."""

    def __init__(self, config: Config, reasons: Collection[str] = ()) -> None:
        """With `reasons`, only the letters that have one of them."""
        self._config, self._reasons = config, reasons
        topics = [Topic(config.dead_letters_topic), progress_topic(config), *input_topics(config)]
        with closing(open_admin(config.kafka)) as admin:
            self._found = describe_topics(admin, topics)
        letters = self._found.get(config.dead_letters_topic, {})
        self._topic_id = str(letters.get("topic_id"))
        places = [TopicPartition(topics[0].name, p) for p in range(len(letters.get("partitions", ())))]
        with closing(open_consumer(config.kafka)) as consumer:
            self._ends: dict[TopicPartition, int] = consumer.end_offsets(places)

    def can_replay(self, letter: Letter) -> bool:
        """Not one that was cut, nor a request or a row of the catalogue."""
        return not letter.is_cut and letter.origin.topic in self._found.keys() & self._config.inputs

    def letters(self) -> Iterator[tuple[Letter, bool]]:
        """Each, with whether it has been replayed."""
        replayed = self._replayed(is_fenced=False)
        for place, _, letters in self._read():
            for offset, letter in letters:
                yield letter, offset < _position(replayed, letter.reason, place) and self.can_replay(letter)

    def replay(self) -> int:
        """Returns how many were sent. If it is interrupted, running it again finishes it."""
        config, sent = self._config, 0
        with closing(open_admin(config.kafka)) as admin:
            ensure_topics(admin, config.kafka, [progress_topic(config)])
        producer = open_transactional(config, "replay")
        try:
            fence(producer, config, config.kafka.timeout_seconds)
            replayed = self._replayed(is_fenced=True)
            for place, position, letters in self._read():
                lots = defaultdict[TopicPartition, list[Outgoing]](list)
                for offset, letter in letters:
                    if offset >= _position(replayed, letter.reason, place) and self.can_replay(letter):
                        lots[self._target(letter)].append(self._replay_of(letter))
                if count := sum(map(len, lots.values())):
                    for reason in self._reasons or [_EVERY_REASON]:
                        own = replayed.positions.setdefault(reason, {})
                        own[place.partition] = max(position, own.get(place.partition, 0))
                    lots[Replayed.place(config)].append((Replayed.key(), replayed.encode(), now_ms(), ()))
                    commit_lots(producer, lots)
                    sent += count
        finally:
            discard_producer(producer)
        return sent

    def _target(self, letter: Letter) -> TopicPartition:
        """A transaction that was gathered after rekeying names a partition that the input need not have."""
        topic, partition, _ = letter.origin
        return TopicPartition(topic, partition % len(self._found[topic]["partitions"]))

    def _replay_of(self, letter: Letter) -> Outgoing:
        key, value, headers = letter.original
        replay = Replay(self._config.name, letter.miners, letter.sent_at, letter.rejected_at)
        return key, value, now_ms(), [*headers, (REPLAY, replay.encode())]

    def _replayed(self, *, is_fenced: bool) -> Replayed:
        exists = is_fenced or self._config.progress_topic in self._found
        stored = Replayed.load(self._config, is_fenced=is_fenced) if exists else None
        return (
            stored
            if stored and stored.topic_id == self._topic_id
            else Replayed(topic_id=self._topic_id, positions={})
        )

    def _read(self) -> Iterator[tuple[TopicPartition, int, list[tuple[int, Letter]]]]:
        """Letters with their offsets, a lot at a time, and the position after each lot."""
        options = {"fetch_max_wait_ms": 10, "max_poll_records": 10_000}
        with closing(open_consumer(self._config.kafka, **options)) as consumer:
            for place, end in self._ends.items():
                consumer.assign([place])
                position, moved_at = -1, time.monotonic()
                while position < end:
                    letters = [
                        (record.offset, letter)
                        for record in consumer.poll(timeout_ms=50).get(place, ())
                        if record.offset < end and (letter := self._chosen(record))
                    ]
                    if position != (position := consumer.position(place, timeout_ms=_STALLED_SECONDS * 1000)):
                        moved_at = time.monotonic()
                    if position is None or time.monotonic() - moved_at > _STALLED_SECONDS:
                        raise KafkaTimeoutError(f"reading {place.topic} has stalled")
                    yield place, min(position, end), letters

    def _chosen(self, record: Any) -> Letter | None:
        headers = [(name, value or b"") for name, value in record.headers]
        letter = read_letter(Message(record.key, record.value, headers), record.timestamp)
        return letter if letter and letter.reason in (self._reasons or [letter.reason]) else None


def _position(replayed: Replayed, reason: str, place: TopicPartition) -> int:
    return max(replayed.positions.get(name, {}).get(place.partition, 0) for name in (reason, _EVERY_REASON))
