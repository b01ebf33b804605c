"""One miner's place in one input partition, with the events that are on their way into its windows."""

import math
import time
from collections.abc import Mapping

import numpy as np

from tidemine.errors import Refusal
from tidemine.model.transactions import Transactions
from tidemine_service.ingest.events import Events, Rejection
from tidemine_service.ingest.gathering import Gatherer, StoredCopy
from tidemine_service.ingest.held import from_stored, to_stored
from tidemine_service.ingest.poll import Poll
from tidemine_service.ingest.records import Record
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.jumps import LastWord, judge
from tidemine_service.state.documents import FeedState, HeldEvent, gathered_name, stored
from tidemine_service.state.packing import reading
from tidemine_service.state.records import Edits
from tidemine_service.telemetry.logs import log

_WARNING_SECONDS = 10


class Feed:
    def __init__(self, miner: str, partition: int, state: FeedState, context: Context) -> None:
        self._decoder, self._keyless = context.decoder, context.input_partitions == 1
        self.partition, self.position = partition, state.position
        self.gatherer = Gatherer(self._decoder, keyless=self._keyless) if self._decoder.gather else None
        self._stored = StoredCopy([])
        self.latest = -math.inf if state.latest is None else state.latest
        held = [(Record(e.key, e.value, e.timestamp, e.offset), e.event) for e in state.held]
        self.held = from_stored(held, self._decoder) if held else None
        self.refused_present_after: float | None = None
        """`latest` when a lone jump to the present was refused. A second in a row ends a replay."""
        self.heard_at = self._idled_at = time.monotonic()
        self._warned_at = -math.inf
        self._miner, self._gathered = miner, state.gathered

    def restore(self, documents: Mapping[str, bytes]) -> None:
        if self.gatherer is not None:
            with reading(f"{self._miner}/gathered/{self.partition}"):
                records = [stored(documents, self._name(n)) for n in range(self._gathered)]
                self.gatherer = Gatherer(self._decoder, records, keyless=self._keyless)
            self._stored = StoredCopy(self.gatherer.records())

    def checkpoint(self, edits: Edits) -> FeedState:
        if self.gatherer is not None:
            unchanged, records = self._stored.catch_up(self.gatherer.records())
            edits |= dict.fromkeys(map(self._name, range(unchanged, self._gathered)))
            edits |= {self._name(number): record for number, record in enumerate(records, unchanged)}
            self._gathered = self._stored.count
        return FeedState(
            position=self.position,
            latest=None if self.latest == -math.inf else self.latest,
            held=[
                HeldEvent(key=r.key, value=r.value, timestamp=r.timestamp, offset=r.offset, event=event)
                for r, event in (to_stored(self.held) if self.held else ())
            ],
            gathered=self._gathered,
        )

    def _name(self, number: int) -> str:
        return gathered_name(self._miner, self.partition, number)

    def read(self, poll: Poll) -> Events:
        """The events that some new records make."""
        self.heard_at = self._idled_at = time.monotonic()
        events = poll.events(self.gatherer)
        if (
            self.gatherer
            and self.gatherer.closed_early
            and self.heard_at - self._warned_at > _WARNING_SECONDS
        ):
            log.warning("gathered_early", miner=self._miner, transactions=self.gatherer.closed_early)
            self.gatherer.closed_early, self._warned_at = 0, self.heard_at
        return events

    def idle(self) -> Events | None:
        """The transactions that the gatherer closes because the partition is drained and stays quiet."""
        elapsed, self._idled_at = time.monotonic() - self._idled_at, time.monotonic()
        return self.gatherer.idle(elapsed, self.position - 1) if self.gatherer else None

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
        self.held = events.only(transactions[judged:]) if judged < len(times) else None
        message = f"its time is more than {margin:g} seconds (future_seconds) ahead of the stream's"
        refused = events.rejections(transactions, [Refusal(position, "future", message) for position in wild])
        return transactions[np.delete(np.arange(judged), wild)], refused
