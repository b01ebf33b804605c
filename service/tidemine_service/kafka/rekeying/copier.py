"""Writes the inputs' messages to the rekeyed topic, in transactions that also hold how far it has got."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing

from kafka import TopicPartition

from tidemine.limits import MAX_EVENT_BYTES
from tidemine_service.clock import Clock
from tidemine_service.config import Config
from tidemine_service.ingest.dead_letters import DeadLetters
from tidemine_service.ingest.events import RejectedRecord
from tidemine_service.ingest.registry.outage import Outage
from tidemine_service.ingest.routing import Routes
from tidemine_service.kafka.internals import discard_producer
from tidemine_service.kafka.layout import Layout
from tidemine_service.kafka.offsets import Offsets, truncated
from tidemine_service.kafka.packing import Outgoing, now_ms, partition_of
from tidemine_service.kafka.progress import Copied
from tidemine_service.kafka.rekeying.sources import Sources
from tidemine_service.kafka.store import commit_lots, fence, open_transactional
from tidemine_service.messages import Publisher
from tidemine_service.messages.headers import ORIGIN
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.monitor import Monitor

_MOST_BYTES = MAX_EVENT_BYTES + 40_000
"""With its key and headers. The rekeyed topic takes a little more."""


class Copier:
    """Opening one fences the last. After any error it must be closed, and another opened."""

    def __init__(self, config: Config, layout: Layout, monitor: Monitor, *, is_reset: bool = False) -> None:
        """For a reset, an input that has been made anew is read from its beginning, and not refused."""
        self._config, self._layout, self._monitor, self._is_reset = config, layout, monitor, is_reset
        self._letters = DeadLetters(config, monitor, Publisher(config.name, config.kafka.max_message_bytes))
        with ExitStack() as clients:
            self._producer = open_transactional(config, "rekey")
            clients.callback(discard_producer, self._producer)
            fence(self._producer, config, 2 * config.kafka.timeout_seconds)
            self._offsets = clients.enter_context(closing(Offsets(config)))
            self.positions = self._stored_positions()
            """The first offsets of the inputs that are not in the rekeyed topic yet."""
            sources = Sources(
                config,
                self.positions,
                layout.partitions > 1,
                self._relocate,
                Outage(monitor.metrics, Clock()),
            )
            self._sources = clients.enter_context(closing(sources))
            self.close = clients.pop_all().close

    def _stored_positions(self) -> dict[TopicPartition, int]:
        layout, copied = self._layout, Copied.load(self._config)
        if copied is None:
            return {TopicPartition(layout.input, p): base for p, base in enumerate(layout.bases) if base}
        return {
            TopicPartition(topic, p): at for topic, own in copied.positions.items() for p, at in own.items()
        }

    def _relocate(self, place: TopicPartition, position: int | None, beginning: int, end: int) -> int:
        if position is None:
            return beginning
        if position < beginning:
            self._monitor.metrics.expired.inc(missed := beginning - position)
            log.error("input_expired", topic=place.topic, partition=place.partition, missed_events=missed)
            return beginning
        # A new leader's committed end can trail for a moment, so ask for the log's own.
        if position <= (end := self._offsets.ends(place.topic, [place.partition])[place.partition]):
            return position
        if self._is_reset:
            return beginning
        raise truncated(place.topic, place.partition, end, position)

    def step(self) -> bool:
        """Copy what has arrived. Returns whether the positions have moved."""
        taken, order = self._sources.read()
        if (positions := self.positions | self._sources.positions) == self.positions:
            return False
        routed = [message for place, routes in taken for message in self._routed(place, routes)]
        lots = defaultdict[TopicPartition, list[Outgoing]](list)
        for index in order:
            target, message = routed[index]
            lots[target].append(message)
        copied = defaultdict[str, dict[int, int]](dict)
        for (topic, partition), position in positions.items():
            copied[topic][partition] = position
        lots[Copied.place(self._config)].append(
            (Copied.key(), Copied(positions=copied).encode(), now_ms(), ())
        )
        commit_lots(self._producer, lots)
        self.positions = positions
        return True

    def _routed(self, place: TopicPartition, routes: Routes) -> Iterator[tuple[TopicPartition, Outgoing]]:
        records, layout = routes.records, self._layout
        every = [TopicPartition(layout.topic, partition) for partition in range(layout.partitions)]
        targets = {
            key: every[partition_of(None if key is None else key.encode(), len(every))]
            for key in set(routes.keys)
        }
        lists = records.headers.lists(len(records)) if records.headers else None
        origin = f"{place.topic}/{place.partition}@%d".encode()
        times, offsets = records.timestamps.astype(int).tolist(), records.offsets.tolist()
        for index, (key, value) in enumerate(zip(records.keys, records.values, strict=True)):
            headers, size = [(ORIGIN, origin % offsets[index])], len(key or b"") + len(value or b"")
            if lists and lists[index]:
                headers = lists[index] + headers
                size += sum(len(name) + len(text) + 10 for name, text in headers)
            if size <= _MOST_BYTES:
                yield targets[routes.keys[index]], (key, value, times[index], headers)
                continue
            why = f"the message has {size:,} bytes; the limit is {MAX_EVENT_BYTES:,}"
            topic, letter = self._letters.letter(RejectedRecord(records[index], "limit", why), *place)
            yield TopicPartition(topic, 0), (letter.key, letter.value, now_ms(), letter.headers)
