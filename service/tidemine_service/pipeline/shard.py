"""A shard: what one instance owns, restores and commits as a whole.

The global shard has the miners with one window, which read every partition. Each input partition has a
shard of its own for the per-key miners.
"""

import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tidemine_service.checkpoint.commit import Committer
from tidemine_service.checkpoint.documents import (
    REQUESTS,
    SHARD,
    CursorState,
    Manifest,
    RequestsState,
    ShardState,
    manifest_name,
)
from tidemine_service.checkpoint.meaning import changed_meaning, check_meaning, meaning_of
from tidemine_service.checkpoint.output import GLOBAL, Output, Positions, Sink
from tidemine_service.ingest.events import RejectedRecord
from tidemine_service.ingest.poll import Poll
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.shard_miner import ShardMiner
from tidemine_service.queries.request_queue import RequestQueue
from tidemine_service.queries.routing import Router

_MOST_LETTERS = 10_000


class Starts(NamedTuple):
    """Offsets in each of the shard's input partitions, for miners that have none stored."""

    earliest: Mapping[int, int]
    reached: Mapping[int, int]
    """How far the service's consumer group has read."""


class Shard:
    """Its miners and its requests, and the committer that stores them together."""

    def __init__(
        self, number: int, context: Context, documents: Mapping[str, bytes], starts: Starts, sink: Sink
    ) -> None:
        """Restores the shard, on any thread. Raises `StateError` for state that cannot be used."""
        config = context.config
        self.number, self.sink, self._context = number, sink, context
        self._stop = threading.Event()
        self._state = ShardState.read(documents, SHARD) if documents else ShardState()
        requests = RequestsState.read(documents, REQUESTS) if documents else RequestsState()
        router = Router(context.input_partitions, context.key_hash)
        self.requests = RequestQueue(
            number, router, context.responder, context.dead_letters, self._stop, requests
        )
        self._letters = Output()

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
        self._committer = Committer(
            self.miners, self.requests, sink, context.clock, config.checkpoint_seconds
        )
        # Before any search can hold a manifest back, so that each miner that the shard lists has one.
        self.commit(at_once=True)

    def _restored(self, name: str, documents: Mapping[str, bytes], first: Mapping[int, int]) -> ShardMiner:
        meaning = meaning_of(self._context.config, name, self._context.input_partitions)
        manifest = Manifest(meaning=meaning)
        if name in self._state.miners:
            manifest = Manifest.read(documents, manifest_name(name))
            check_meaning(name, manifest.meaning, meaning)
        manifest.cursors = {
            p: manifest.cursors.get(p) or CursorState(position=start) for p, start in first.items()
        }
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
                        context.dead_letters.letter(rejection, context.config.input, partition)
                    )
            read_up_to[partition] = max(read_up_to.get(partition, 0), position)

    def reject_catalogue_rows(self, rejected: Iterable[tuple[int, RejectedRecord]]) -> None:
        """Every start reads the catalogue's topic anew, so the state says which rows had letters."""
        topic, up_to = self._context.config.catalogue_topic, self._state.catalogue_rejected_up_to
        for partition, rejection in rejected:
            if topic and rejection.record.offset >= up_to.get(place := f"{topic}/{partition}", 0):
                self._letters.messages.append(self._context.dead_letters.letter(rejection, topic, partition))
                up_to[place] = rejection.record.offset + 1

    @property
    def is_congested(self) -> bool:
        return self.sink.is_behind or any(miner.is_congested for miner in self.miners.values())

    @property
    def is_idle(self) -> bool:
        return self._committer.is_idle and not self.requests.searching

    def commit(self, at_once: bool = False) -> None:
        self._committer.commit(self, self._for_lag, at_once or len(self._letters.messages) > _MOST_LETTERS)

    @property
    def is_changed(self) -> bool:
        return bool(self._letters)

    def checkpoint(self) -> Output:
        """The dead letters of unusable messages, with the document that says how far they go."""
        output, self._letters = self._letters, Output()
        output.documents[SHARD] = self._state.encode()
        return output

    def _for_lag(self, stored: Positions) -> Positions:
        """The offsets that this shard commits to the consumer group, given those of its miners."""
        positions = dict(stored) if self._reports_lag else {}
        if self.number == GLOBAL:
            topic = self._context.config.requests_topic
            positions |= {(topic, p): position for p, position in ({0: 0} | self.requests.positions).items()}
        return positions

    def close(self) -> None:
        """Abandon the searches that are running. The next owner does them again."""
        self._stop.set()
