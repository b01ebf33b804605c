"""Records that have been read, and wait for the Schema Registry to say what they hold."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from tidemine_service.clock import Clock
from tidemine_service.ingest.decoding import Decoder
from tidemine_service.ingest.poll import Poll
from tidemine_service.ingest.records import Records
from tidemine_service.ingest.registry import RegistryAwayError
from tidemine_service.ingest.registry.outage import Outage
from tidemine_service.telemetry.metrics import Metrics

_RETRY_SECONDS = 0.1


class _Read(NamedTuple):
    records: Records
    position: int
    start: int
    """The first offset that some miner lacked when they were read."""


class Undecoded:
    def __init__(self, decoder: Decoder, clock: Clock, metrics: Metrics) -> None:
        self._decoder, self._clock, self._metrics = decoder, clock, metrics
        self._reads: dict[int, deque[_Read]] = defaultdict(deque)
        self._outage = Outage(metrics, clock)

    @property
    def partitions(self) -> list[int]:
        return [partition for partition, reads in self._reads.items() if reads]

    def add(self, partition: int, records: Records, position: int, start: int) -> None:
        self._reads[partition].append(_Read(records, position, start))

    def take(self, partition: int, start: float) -> Iterator[tuple[Poll, int]]:
        """Those that can be decoded now, in order, each with the position after it."""
        reads = self._reads[partition]
        while reads:
            if start < reads[0].start:  # A miner has come that lacks earlier ones, so all will be read again.
                reads.popleft()
                continue
            poll = Poll(reads[0].records, self._decoder, self._clock.wall())
            try:
                skipped = poll.messages.skipped if len(poll.records) else 0
            except RegistryAwayError as error:
                self._outage.note(error)
                return
            self._metrics.skipped.inc(skipped)
            yield poll, reads.popleft().position
        if self._outage.noted_at is not None and not self.partitions:
            self._outage.end()

    @property
    def is_due(self) -> bool:
        noted_at = self._outage.noted_at
        return noted_at is not None and self._clock.monotonic() - noted_at >= _RETRY_SECONDS
