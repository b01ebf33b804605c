"""Records that have been read, and wait for another process to decode them, or for the Schema Registry."""

from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass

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


@dataclass(eq=False)
class Read:
    """One poll's records of one partition, and the task of the process that decodes them, if any."""

    partition: int
    poll: Poll
    position: int
    """The next offset to read after it."""
    task: Task | None
    deadline: float


class Undecoded:
    """The queue between the reader and the miners. It keeps each partition's reads in order."""

    def __init__(self, decoder: Decoder, processes: int, clock: Clock, metrics: Metrics) -> None:
        self._decoder, self._clock, self._metrics = decoder, clock, metrics
        # A gatherer takes messages as objects, which cost more to send than to decode.
        self._processes = DecodingProcesses(decoder.config, 0 if decoder.gather else processes, clock)
        self._reads: list[Read] = []
        self._has_added = False
        self.stalled: set[int] = set()
        """The partitions that wait for the Schema Registry."""
        self._outage = Outage(metrics, clock)

    def __len__(self) -> int:
        return len(self._reads)

    @property
    def is_decoding(self) -> bool:
        return any(read.partition not in self.stalled for read in self._reads)

    def add(self, partition: int, records: Records, position: int, may_hand_off: bool) -> None:
        poll = Poll(records, self._decoder, self._clock.wall())
        task = self._processes.submit(records) if may_hand_off else None
        if task is None and self.is_decoding:  # Use the time that the processes need for earlier reads.
            with suppress(RegistryAwayError):
                poll.decode()
        self._reads.append(Read(partition, poll, position, task, self._clock.monotonic() + _PATIENCE_SECONDS))
        self._has_added = True

    def take(self) -> Iterator[Read]:
        """The next decoded reads, in order. It waits for a process only if too many have piled up."""
        for read in list(self._reads):
            if read.partition in self.stalled:
                continue
            task, may_wait = read.task, len(self._reads) <= self._processes.capacity + 1
            if task and not task.done() and (patience := read.deadline - self._clock.monotonic()) > 0:
                if may_wait:
                    return
                wait([task], patience)
            try:
                self._metrics.skipped.inc(read.poll.decode(task.result() if task and task.done() else None))
            except RegistryAwayError as error:
                self.stalled.add(read.partition)
                self._outage.note(error)
                continue
            self._reads.remove(read)
            yield read
            if may_wait and self._processes.capacity:  # One at a time keeps each turn of the loop short.
                break
        if not self.stalled:
            self._outage.end()

    def take_due(self) -> Iterator[Read]:
        """Call it once in each turn of the loop, for the reads that no later `take` would bring out."""
        self._processes.close_if_idle()
        has_added, self._has_added = self._has_added, False
        if self.stalled and self._clock.monotonic() - (self._outage.noted_at or 0) >= _RETRY_SECONDS:
            self.stalled.clear()
        elif has_added or not self.is_decoding:
            return iter(())
        return self.take()

    def clear(self) -> None:
        """Forget them all, since they will be read again."""
        self._reads.clear()
        self.stalled.clear()
        self._outage.end()

    def close(self) -> None:
        self._processes.close()
