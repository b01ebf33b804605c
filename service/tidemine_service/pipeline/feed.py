"""One miner's place in one input partition, with the events that are on their way into its windows."""

import math
import time
from collections.abc import Mapping, Sequence

import numpy as np

from tidemine.errors import Refusal
from tidemine.transactions import Transactions
from tidemine_service.ingest.events import Events, Rejection, rejections
from tidemine_service.ingest.gathering import Gathered, Gatherer
from tidemine_service.ingest.records import Record, Records
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.jumps import LastWord, judge
from tidemine_service.state.documents import FeedState, HeldEvent, gathered_name, stored
from tidemine_service.state.packing import reading
from tidemine_service.state.records import Edits
from tidemine_service.telemetry.logs import log

_WARNING_SECONDS = 10


class Feed:
    def __init__(self, miner: str, partition: int, state: FeedState, context: Context) -> None:
        config, keyless = context.config, context.input_partitions == 1
        self.partition, self.position = partition, state.position
        self.gatherer = Gatherer(config.gather, config.events, keyless=keyless) if config.gather else None
        self._mapping = None if config.gather else config.events
        self.latest = -math.inf if state.latest is None else state.latest
        self.held = [Record(event.key, event.value, event.timestamp, event.offset) for event in state.held]
        self.refused_present_after: float | None = None
        """`latest` when a lone jump to the present was refused. A second in a row ends a replay."""
        self.heard_at = self._idled_at = time.monotonic()
        self._warned_at = -math.inf
        self._miner, self._gathered = miner, state.gathered

    def restore(self, documents: Mapping[str, bytes]) -> None:
        if self.gatherer is not None:
            with reading(f"{self._miner}/gathered/{self.partition}"):
                self.gatherer.restore([stored(documents, self._name(n)) for n in range(self._gathered)])

    def checkpoint(self, edits: Edits) -> FeedState:
        if self.gatherer is not None and (change := self.gatherer.take_change()) is not None:
            if change.replaces_all:
                edits |= dict.fromkeys(map(self._name, range(self._gathered)))
                self._gathered = 0
            edits[self._name(self._gathered)] = change.data
            self._gathered += 1
        return FeedState(
            position=self.position,
            latest=None if self.latest == -math.inf else self.latest,
            held=[
                HeldEvent(key=r.key, value=r.value, timestamp=r.timestamp, offset=r.offset) for r in self.held
            ],
            gathered=self._gathered,
        )

    def _name(self, number: int) -> str:
        return gathered_name(self._miner, self.partition, number)

    def read(self, events: Events) -> tuple[Events, list[Rejection]]:
        """The events that some new records make, and the records that no miner could use."""
        self.heard_at = self._idled_at = time.monotonic()
        if self.gatherer is None:
            return events, events.unusable
        records = events.records
        gathered, refusals = self.gatherer.add(
            list(zip(records.keys, records.values, (records.timestamps / 1000).tolist(), strict=True))
        )
        if self.gatherer.closed_early and self.heard_at - self._warned_at > _WARNING_SECONDS:
            log.warning("gathered_early", miner=self._miner, transactions=self.gatherer.closed_early)
            self.gatherer.closed_early, self._warned_at = 0, self.heard_at
        return _as_events(gathered, records[-1].offset), rejections(records, refusals)

    def idle(self) -> Events | None:
        """The transactions that the gatherer closes because the partition is drained and stays quiet."""
        elapsed, self._idled_at = time.monotonic() - self._idled_at, time.monotonic()
        gathered = self.gatherer.idle(elapsed) if self.gatherer else None
        return _as_events(gathered, self.position - 1) if gathered else None

    def after_held(self, events: Events) -> Events:
        held, self.held = self.held, []
        return Events(Records.of(held) + events.records, self._mapping) if held else events

    def screen(
        self,
        events: Events,
        transactions: Transactions,
        clock: float,
        margin: float,
        last_word: LastWord | None,
    ) -> tuple[Transactions, list[Rejection]]:
        """The transactions whose times are believed, and the wild ones. Those still in doubt are held."""
        times, places = transactions.received, transactions.places
        assert times is not None and places is not None
        if transactions.times is not None:
            times = np.where(np.isnan(transactions.times), times, transactions.times)
        wild, judged, latest = judge(times, max(self.latest, clock), margin, time.time(), last_word)
        self.latest = max(self.latest, latest)
        if not wild and judged == len(times):
            return transactions, []
        self.held = [events.records[place] for place in places[judged:]]
        message = f"its time is more than {margin:g} seconds (future_seconds) ahead of the stream's"
        refused = events.rejections(transactions, [Refusal(position, "future", message) for position in wild])
        return transactions[np.delete(np.arange(judged), wild)], refused


def _as_events(gathered: Sequence[Gathered], offset: int) -> Events:
    return Events(
        Records.of([Record(key, value, time * 1000, offset) for key, value, time in gathered]), None
    )
