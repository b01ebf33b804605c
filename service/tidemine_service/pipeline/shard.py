"""A shard: what one instance owns, restores and commits as a whole.

The global shard has the miners with one window, which read every partition. Each input partition has a
shard of its own for the per-key miners.
"""

import threading
import time
from collections.abc import Mapping
from typing import NamedTuple

from tidemine_service.ingest.poll import Poll
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.desk import Desk
from tidemine_service.pipeline.ports import GLOBAL, Output, Sink
from tidemine_service.pipeline.shard_miner import ShardMiner
from tidemine_service.state.documents import (
    REQUESTS,
    SHARD,
    FeedState,
    Manifest,
    RequestsState,
    ShardState,
    changed_meaning,
    check_meaning,
    manifest_name,
    meaning_of,
)

_MOST_LETTERS = 10_000


class Starts(NamedTuple):
    """Offsets in each of the shard's input partitions, for miners that have none stored."""

    earliest: Mapping[int, int]
    reached: Mapping[int, int]
    """How far the service's consumer group has read."""


class Shard:
    def __init__(
        self, number: int, context: Context, documents: Mapping[str, bytes], starts: Starts, sink: Sink
    ) -> None:
        """Restores the shard, on any thread. Raises `StateError` for state that cannot be used."""
        config = context.config
        self.number, self.sink, self._context = number, sink, context
        self._stop = threading.Event()
        self._state = ShardState.read(documents, SHARD) if documents else ShardState()
        requests = RequestsState.read(documents, REQUESTS) if documents else RequestsState()
        self.desk = Desk(number, context, self._stop, requests)
        self._letters = Output()
        self._committed_at = 0.0
        self._stored_positions: dict[str, dict[tuple[str, int], int]] = {}

        names = config.global_miners if number == GLOBAL else config.per_key_miners
        # Where both kinds of shard read a message, one reports it if it is unusable, the other the lag.
        self._reports_unusable = number == GLOBAL or not config.global_miners
        self._reports_lag = number != GLOBAL or not config.per_key_miners
        # A miner that is added starts where the others are, so that they need not wait for it.
        reached = starts.reached if documents or number != GLOBAL else {}
        first = {
            p: self._state.read_up_to.get(p, reached.get(p, start)) for p, start in starts.earliest.items()
        }
        self.miners = {name: self._restored(name, documents, first) for name in names}
        self._state.read_up_to = first if names else {}
        self._state.miners = sorted({*self._state.miners, *names})
        if number == GLOBAL:
            self._check_kinds()
        # Before any search can hold a manifest back, so that each miner that the shard lists has one.
        self.commit(at_once=True)

    def _restored(self, name: str, documents: Mapping[str, bytes], first: Mapping[int, int]) -> ShardMiner:
        meaning = meaning_of(self._context.config, name, self._context.input_partitions)
        manifest = Manifest(meaning=meaning)
        if name in self._state.miners:
            manifest = Manifest.read(documents, manifest_name(name))
            check_meaning(name, manifest.meaning, meaning)
        manifest.feeds = {p: manifest.feeds.get(p) or FeedState(position=start) for p, start in first.items()}
        return ShardMiner(name, self._context, self._stop, manifest, documents)

    def _check_kinds(self) -> None:
        """A miner whose `per_key` has changed would seek its state in the wrong place, and start empty."""
        state = self._state
        for name, settings in self._context.settings.items():
            if name in (state.miners if settings.per_key else state.per_key_miners):
                raise changed_meaning(name, "per_key", not settings.per_key, settings.per_key)
        state.per_key_miners = sorted({*state.per_key_miners, *self._context.config.per_key_miners})

    def consume(self, partition: int, poll: Poll, position: int) -> None:
        context, read_up_to = self._context, self._state.read_up_to
        for miner in self.miners.values():
            for rejection in miner.consume(partition, poll, position):
                if self._reports_unusable and rejection.record.offset >= read_up_to.get(partition, 0):
                    self._letters.messages.append(
                        context.dead_letter(rejection, context.config.input, partition)
                    )
            read_up_to[partition] = max(read_up_to.get(partition, 0), position)

    @property
    def is_congested(self) -> bool:
        return self.sink.is_behind or any(miner.is_congested for miner in self.miners.values())

    @property
    def is_idle(self) -> bool:
        return not (self.desk.is_changed or self.desk.searching) and all(
            m.is_idle for m in self.miners.values()
        )

    def commit(self, at_once: bool = False) -> None:
        """Hand the sink all that is ready, with the state that says so."""
        output = self.desk.collect()
        # Whoever has an answer may take it that the events behind it are safe.
        at_once |= bool(output) or len(self._letters.messages) > _MOST_LETTERS
        for name, miner in self.miners.items():
            if collected := miner.collect(at_once):
                self._stored_positions[name] = collected.positions
                output.add(collected)
        is_time = at_once or time.monotonic() - self._committed_at >= self._context.config.checkpoint_seconds
        if not output and not (is_time and (self.desk.is_changed or self._letters)):
            return
        output.add(self._letters)
        self.desk.checkpoint(output)
        output.documents[SHARD] = self._state.encode()
        output.positions = self._positions()
        self._letters, self._committed_at = Output(), time.monotonic()
        self.sink.commit(output)

    def _positions(self) -> dict[tuple[str, int], int]:
        positions: dict[tuple[str, int], int] = {}
        if self.number == GLOBAL:
            topic = self._context.config.requests_topic
            positions = {(topic, p): position for p, position in ({0: 0} | self.desk.positions).items()}
        for stored in self._stored_positions.values() if self._reports_lag else ():
            for place, position in stored.items():
                positions[place] = min(position, positions.get(place, position))
        return positions

    def close(self) -> None:
        """Abandon the searches that are running. The next owner does them again."""
        self._stop.set()
