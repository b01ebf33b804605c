"""One miner's place in one input partition, with the events that are on their way into its windows."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Floats
from tidemine.errors import Rejection
from tidemine.model.transactions import Transactions
from tidemine_service.checkpoint.documents import CursorState, HeldEvent, gathered_name, stored
from tidemine_service.checkpoint.errors import reading
from tidemine_service.checkpoint.records import Edits
from tidemine_service.clock import Clock
from tidemine_service.ingest.decoding import Decoder
from tidemine_service.ingest.events import Events, RejectedRecord
from tidemine_service.ingest.gathering import Gatherer, StoredCopy
from tidemine_service.ingest.held import from_stored, to_stored
from tidemine_service.ingest.key_times import KeyTimes
from tidemine_service.ingest.outliers import LARGEST_SKEW, IfAlone, find_outliers
from tidemine_service.ingest.poll import Poll
from tidemine_service.ingest.records import Record
from tidemine_service.telemetry.logs import log

_WARNING_SECONDS = 10
_IN_STEP_SECONDS = 60


class Source(NamedTuple):
    """What all of one miner's cursors have in common."""

    miner: str
    decoder: Decoder
    clock: Clock
    allows_keyless: bool
    batch_seconds: float | None
    future_seconds: float


class Screened(NamedTuple):
    """Transactions and their event times, with the timestamp outliers taken out."""

    transactions: Transactions
    times: Floats
    agreed: Floats
    """The partition's agreed time after each transaction."""
    outliers: list[RejectedRecord]


class Cursor:
    """Reads one partition for one miner: gathers its messages, and screens their times."""

    def __init__(
        self, source: Source, partition: int, state: CursorState, documents: Mapping[str, bytes]
    ) -> None:
        self._source, self._clock = source, source.clock
        self.partition, self.position = partition, state.position
        self.times = KeyTimes(state.times, min(source.batch_seconds or math.inf, _IN_STEP_SECONDS))
        self.heard_at = self._idled_at = self._clock.monotonic()
        self._warned_at = -math.inf
        self._rejected_present_after = state.refused_present_after
        self._has_rejected_present = False
        held = [
            (Record(e.key, e.value, e.timestamp, e.offset, e.headers), e.event, e.action) for e in state.held
        ]
        self._held = from_stored(held, source.decoder) if held else None
        self._gathered, self.gatherer = state.gathered, self._restored_gatherer(state.gathered, documents)
        self._stored = StoredCopy(self.gatherer.records() if self.gatherer else [])

    def _restored_gatherer(self, count: int, documents: Mapping[str, bytes]) -> Gatherer | None:
        if not self._source.decoder.gather:
            return None
        with reading(f"{self._source.miner}/gathered/{self.partition}"):
            records = [stored(documents, self._name(number)) for number in range(count)]
            return Gatherer(self._source.decoder, records, keyless=self._source.allows_keyless)

    def checkpoint(self, edits: Edits) -> CursorState:
        if self.gatherer is not None:
            unchanged, records = self._stored.catch_up(self.gatherer.records())
            edits |= dict.fromkeys(map(self._name, range(unchanged, self._gathered)))
            edits |= {self._name(number): record for number, record in enumerate(records, unchanged)}
            self._gathered = self._stored.count
        return CursorState(
            position=self.position,
            times=self.times.state.model_copy(),
            refused_present_after=self._rejected_present_after,
            held=[
                HeldEvent(
                    key=r.key,
                    value=r.value,
                    timestamp=r.timestamp,
                    offset=r.offset,
                    headers=list(r.headers),
                    event=event,
                    action=action,
                )
                for r, event, action in (to_stored(self._held) if self._held else ())
            ],
            gathered=self._gathered,
        )

    def _name(self, number: int) -> str:
        return gathered_name(self._source.miner, self.partition, number)

    def has_backlog(self, ends: Mapping[int, int]) -> bool:
        return self.position < ends.get(self.partition, math.inf)

    def skip_to(self, position: int) -> int:
        """Returns how many offsets were passed over."""
        skipped = max(0, position - self.position)
        self.position += skipped
        return skipped

    def read(self, poll: Poll, position: int) -> Events | None:
        """Move on to a later position. Returns the events of the records before it that are new."""
        poll, self.position = poll.since(self.position), position
        if not poll.records:
            return None
        self.heard_at = self._idled_at = self._clock.monotonic()
        events, gatherer = poll.events(self.gatherer), self.gatherer
        if gatherer and gatherer.closed_early and self.heard_at - self._warned_at > _WARNING_SECONDS:
            log.warning("gathered_early", miner=self._source.miner, transactions=gatherer.closed_early)
            gatherer.closed_early, self._warned_at = 0, self.heard_at
        return events

    def idle(self) -> Events | None:
        """The transactions that the gatherer closes because the partition is drained and stays quiet."""
        elapsed, self._idled_at = (now := self._clock.monotonic()) - self._idled_at, now
        return self.gatherer.idle(elapsed, self.position - 1) if self.gatherer else None

    @property
    def is_holding(self) -> bool:
        """Whether events wait behind a jump in time, for the lookahead that settles it."""
        return self._held is not None

    def take_held(self) -> Events | None:
        held, self._held = self._held, None
        return held

    def screen(
        self, events: Events, transactions: Transactions, watermark: float, if_alone: IfAlone | None
    ) -> Screened:
        """Sort out the timestamp outliers, and hold the events that need more lookahead."""
        now, margin = self._clock.wall(), self._source.future_seconds
        times, received, keys = transactions.received, transactions.received, transactions.keys
        assert times is not None and received is not None
        if transactions.times is not None:
            times = np.where(np.isnan(transactions.times), times, transactions.times)
        keys = np.full(len(times), None) if keys is None else keys
        latest = max(self.times.state.lead, watermark)
        outliers, judged = find_outliers(keys, times, latest, margin, now, if_alone)
        message = f"its time is more than {margin:g} seconds (future_seconds) ahead of the stream's"
        rejected = events.rejected_records(
            transactions, [Rejection(row, "future", message) for row in outliers]
        )
        if judged < len(times):
            self._held = events.only(transactions[judged:])
        if outliers or judged < len(times):
            kept = np.delete(np.arange(judged), outliers)
            transactions, keys, times, received = transactions[kept], keys[kept], times[kept], received[kept]
        agreed = np.full(len(times), -math.inf)
        if (timed := np.isfinite(times)).any():
            received = np.nan_to_num(received[timed], nan=now)
            agreed[timed] = self.times.hear(keys[timed], times[timed], received, watermark, now)
        if self._has_rejected_present and self.times.state.lead > -math.inf:
            self._rejected_present_after, self._has_rejected_present = self.times.state.lead, False
        return Screened(transactions, times, np.maximum.accumulate(agreed), rejected)

    def judge_alone(self, latest: float, may_wait: bool, key: str | None, time: float) -> bool | None:
        """Whether to believe a jump that nothing follows. `latest` is the latest time of all partitions."""
        margin, state = self._source.future_seconds, self.times.state
        is_present = abs(time - self._clock.wall()) <= margin
        if time <= latest + margin:
            return True
        # One stray event from the present must not end a replay. A second in a row does.
        if is_present and self._rejected_present_after == state.lead:
            return True
        if is_present and key != state.leader and state.second == -math.inf and time - latest < LARGEST_SKEW:
            return True  # The only key so far has a slow clock.
        if may_wait:
            return None
        self._has_rejected_present = is_present
        return False
