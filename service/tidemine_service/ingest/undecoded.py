"""Records that have been read, and wait for the Schema Registry to say what they hold."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from tidemine_service.clock import Clock
from tidemine_service.ingest.decoding import Decoder
from tidemine_service.ingest.poll import Poll
from tidemine_service.ingest.records import Records
from tidemine_service.ingest.registry import RegistryAwayError
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.metrics import Metrics

_RETRY_SECONDS, _LOG_SECONDS = 0.1, 10


class _Read(NamedTuple):
    records: Records
    position: int
    start: int
    """The first offset that some miner lacked when they were read."""


class Undecoded:
    def __init__(self, decoder: Decoder, clock: Clock, metrics: Metrics) -> None:
        self._decoder, self._clock, self._metrics = decoder, clock, metrics
        self._reads: dict[int, deque[_Read]] = defaultdict(deque)
        self._failed_at = self._logged_at = -math.inf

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
                self._tell(error)
                return
            self._metrics.skipped.inc(skipped)
            yield poll, reads.popleft().position
        if self._failed_at > -math.inf and not self.partitions:
            self._failed_at = self._logged_at = -math.inf
            self._metrics.registry_away.set(0)

    @property
    def is_due(self) -> bool:
        return self._failed_at > -math.inf and self._clock.monotonic() - self._failed_at >= _RETRY_SECONDS

    def _tell(self, error: RegistryAwayError) -> None:
        self._failed_at = self._clock.monotonic()
        self._metrics.registry_away.set(1)
        if self._failed_at - self._logged_at >= _LOG_SECONDS:
            self._logged_at = self._failed_at
            log.warning("registry_away", error=str(error))
