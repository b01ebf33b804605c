"""One miner's timer and batch results on one shard: when each is mined, and when it can be committed."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import islice
from typing import NamedTuple

from tidemine.model.catalogue import Catalogue
from tidemine.snapshot import Snapshot
from tidemine.stream import Stream
from tidemine_service.checkpoint.output import Output
from tidemine_service.clock import Clock
from tidemine_service.queries.missed import Missed
from tidemine_service.queries.reports import Reports
from tidemine_service.queries.responder import Responder

_KEYS_AT_ONCE = 400
_TIMER_JOBS = 32


class _Job(NamedTuple):
    output: Future[Output]
    trigger: str
    missed: int


class Schedule:
    def __init__(
        self, name: str, responder: Responder, clock: Clock, stop: threading.Event, missed: Missed
    ) -> None:
        self._clock, self._pool = clock, responder.runner.in_order[name]
        self._reports = Reports(name, responder, stop)
        self._config = responder.config.miners[name]
        self._jobs: deque[_Job] = deque()
        self._missed, self._timer_jobs = missed, 0
        self._stale: set[str | None] = set()
        self._filled: dict[str | None, Snapshot] = {}
        self._round: list[str | None] = []
        self._next_round = self._clock.monotonic() + self._config.every_seconds
        self._catalogue: Catalogue | None = None
        self._newest: int | None = None

    def restore(self, documents: Mapping[str, bytes], keys: Iterable[str | None]) -> None:
        self._stale = {*keys, *self._reports.restore(documents)}

    @property
    def nbytes(self) -> int:
        return self._reports.nbytes + sys.getsizeof(self._stale)

    def batch_filled(self, snapshot: Snapshot) -> None:
        """Notes a window whose batch has ended. `launch_filled` must follow, before any checkpoint."""
        if snapshot.key in self._filled or len(self._filled) >= _KEYS_AT_ONCE:
            self.launch_filled()
        self._filled[snapshot.key] = snapshot

    def launch_filled(self) -> None:
        if self._filled:
            self._publish("batch", list(self._filled.values()))
            self._filled = {}

    def windows_changed(self, keys: Iterable[str | None]) -> None:
        if self._config.every_seconds or self._config.every_batch:
            self._stale.update(keys)

    def run_timer(self, stream: Stream) -> None:
        """A round starts only when the last has ended, so runs that would pile up become one."""
        if not self._round and not self._timer_jobs and self._clock.monotonic() >= self._next_round:
            self._next_round = self._clock.monotonic() + (self._config.every_seconds or 1)
            # No window has changed when a label does, or when a comparison's sides move on.
            catalogue, newest = stream.snapshot().catalogue, stream.newest
            if catalogue is not self._catalogue or (
                self._config.settings.query.recent_batches and newest != self._newest
            ):
                self._stale.update(stream.windows)
            self._catalogue, self._newest = catalogue, newest
            self._round, self._stale = list(self._stale), set()
        if self._round and self._timer_jobs < _TIMER_JOBS:
            keys = self._round[-_KEYS_AT_ONCE:]
            del self._round[-_KEYS_AT_ONCE:]
            if self._config.every_seconds:
                self._publish("timer", [stream.snapshot(key) for key in keys])
            elif freed := [key for key in keys if key not in stream.windows]:
                self._launch("forget", partial(self._reports.forget, freed))

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs or self._round)

    def __len__(self) -> int:
        """How many jobs have been launched and not taken."""
        return len(self._jobs)

    @property
    def has_ended_job(self) -> bool:
        return bool(self._jobs) and self._jobs[0].output.done()

    def is_mining_a_batch(self, jobs: int) -> bool:
        """Whether a batch result among the first jobs is still being mined."""
        # Jobs end in order, so the last one tells.
        first_jobs = islice(reversed(self._jobs), len(self._jobs) - jobs, None)
        return next((not job.output.done() for job in first_jobs if job.trigger == "batch"), False)

    def take(self, jobs: int) -> Output:
        """The outputs of as many of the first jobs as have ended."""
        output = Output()
        while jobs and self._jobs[0].output.done():
            job, jobs = self._jobs.popleft(), jobs - 1
            self._timer_jobs -= job.trigger != "batch"
            output.add(job.output.result())
            if job.trigger != "forget" and job.output.result().messages:
                self._missed.tell(job.missed)
        return output

    def _publish(self, trigger: str, snapshots: Sequence[Snapshot]) -> None:
        self._launch(trigger, partial(self._reports.publish, trigger, snapshots, self._missed.untold))

    def _launch(self, trigger: str, job: Callable[[], Output]) -> None:
        self._timer_jobs += trigger != "batch"
        self._jobs.append(_Job(self._pool.submit(job), trigger, self._missed.total))
