"""Records that have been read, and wait for another process to decode them, or for the Schema Registry."""

from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import suppress
from typing import NamedTuple

from tidemine_service.clock import Clock
from tidemine_service.ingest.decoding import Decoder
from tidemine_service.ingest.poll import Poll
from tidemine_service.ingest.processes import DecodingProcesses, Task
from tidemine_service.ingest.records import Records
from tidemine_service.ingest.registry import RegistryAwayError
from tidemine_service.ingest.registry.outage import Outage
from tidemine_service.telemetry.metrics import Metrics

_RETRY_SECONDS = 0.1
_PATIENCE_SECONDS = 1.0
"""After this long, the thread that polls does a process's task itself."""


class _Read(NamedTuple):
    poll: Poll
    position: int
    start: int
    """The first offset that some miner lacked when they were read."""
    task: Task | None
    deadline: float
    """When to stop waiting for the task."""


class Undecoded:
    def __init__(self, decoder: Decoder, processes: int, clock: Clock, metrics: Metrics) -> None:
        self._decoder, self._clock, self._metrics = decoder, clock, metrics
        # A gatherer takes messages as objects, which cost more to send than to decode.
        self._processes = DecodingProcesses(decoder.feed, 0 if decoder.gather else processes, clock)
        self._reads: dict[int, deque[_Read]] = defaultdict(deque)
        self.stalled: set[int] = set()
        """The partitions that wait for the Schema Registry."""
        self._outage = Outage(metrics, clock)

    @property
    def partitions(self) -> list[int]:
        return [partition for partition, reads in self._reads.items() if reads]

    def add(self, partition: int, records: Records, position: int, start: int, has_more: bool) -> None:
        poll, reads = Poll(records, self._decoder, self._clock.wall()), self._reads[partition]
        task = self._processes.submit(records) if has_more else None
        if task is None and reads:  # While the processes work on earlier ones.
            with suppress(RegistryAwayError):
                poll.decode()
        reads.append(_Read(poll, position, start, task, self._clock.monotonic() + _PATIENCE_SECONDS))

    def take(self, partition: int, start: float) -> Iterator[tuple[Poll, int]]:
        """Those that can be decoded now, in order, each with the position after it."""
        reads = self._reads[partition]
        self.stalled.discard(partition)
        while reads:
            poll, position, read_from, task, deadline = reads[0]
            if start < read_from:  # A miner has come that lacks earlier ones, so all will be read again.
                reads.popleft()
                continue
            if task is not None and not task.done() and (patience := deadline - self._clock.monotonic()) > 0:
                if len(reads) <= self._processes.capacity + 1:
                    return
                wait([task], patience)
            try:
                self._metrics.skipped.inc(poll.decode(task.result() if task and task.done() else None))
            except RegistryAwayError as error:
                self.stalled.add(partition)
                self._outage.note(error)
                return
            reads.popleft()
            yield poll, position
        if self._outage.noted_at is not None and not self.stalled:
            self._outage.end()

    def due(self) -> list[int]:
        """The partitions to take from, though nothing was added."""
        self._processes.close_if_idle()
        noted_at = self._outage.noted_at
        may_retry = noted_at is None or self._clock.monotonic() - noted_at >= _RETRY_SECONDS
        return [partition for partition in self.partitions if may_retry or partition not in self.stalled]

    @property
    def is_decoding(self) -> bool:
        return any(partition not in self.stalled for partition in self.partitions)

    def clear(self) -> None:
        """Forget them all, since they will be read again."""
        self._reads.clear()
        self.stalled.clear()

    def close(self) -> None:
        self._processes.close()
