"""One miner's timer and batch results on one shard: when they are mined, and what each says has changed."""

import threading
import zlib
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from itertools import islice
from typing import NamedTuple

from tidemine.snapshot import Snapshot
from tidemine.stream import Stream
from tidemine_service.checkpoint.documents import reported_name, reported_prefix
from tidemine_service.checkpoint.errors import reading
from tidemine_service.checkpoint.output import Output
from tidemine_service.checkpoint.reported import decode_reported, encode_reported
from tidemine_service.clock import Clock
from tidemine_service.messages import compare
from tidemine_service.queries.missed import Missed
from tidemine_service.queries.responder import Responder
from tidemine_service.queries.runner import SearchError

_KEYS_AT_ONCE = 200
_TIMER_JOBS = 8


class _Job(NamedTuple):
    output: Future[Output]
    trigger: str
    missed: int


class Schedule:
    def __init__(
        self, name: str, responder: Responder, clock: Clock, stop: threading.Event, missed: Missed
    ) -> None:
        self._name, self._responder, self._clock, self._stop = name, responder, clock, stop
        self._config = responder.config.miners[name]
        self._query_mark = zlib.crc32(repr(self._config.settings.query).encode())
        self._jobs: deque[_Job] = deque()
        self._missed, self._timer_jobs = missed, 0
        self._stale: set[str | None] = set()
        self._round: list[str | None] = []
        self._next_round = self._clock.monotonic() + self._config.every_seconds
        self._reported: dict[str | None, bytes] = {}
        self.nbytes = 0

    def restore(self, documents: Mapping[str, bytes], keys: Iterable[str | None]) -> None:
        prefix = reported_prefix(self._name)
        for name, document in documents.items():
            if name.startswith(prefix):
                with reading(name):
                    key = decode_reported(document, self._config.settings.algorithm).result.key
                self._reported[key] = document
                self.nbytes += len(document)
        self._stale = {*keys, *self._reported}

    def batch_filled(self, snapshot: Snapshot) -> None:
        self._launch("batch", [snapshot])

    def windows_changed(self, keys: Iterable[str | None]) -> None:
        if self._config.every_seconds or self._config.every_batch:
            self._stale.update(keys)

    def run_timer(self, miner: Stream) -> None:
        """A round starts only when the last has ended, so runs that would pile up become one."""
        if not self._round and not self._timer_jobs and self._clock.monotonic() >= self._next_round:
            self._next_round = self._clock.monotonic() + (self._config.every_seconds or 1)
            self._round, self._stale = list(self._stale), set()
        if self._round and self._timer_jobs < _TIMER_JOBS:
            keys = self._round[-_KEYS_AT_ONCE:]
            del self._round[-_KEYS_AT_ONCE:]
            if self._config.every_seconds:
                self._launch("timer", [miner.snapshot(key) for key in keys])
            elif freed := [key for key in keys if key not in miner.windows]:
                self._launch("forget", [miner.snapshot(key) for key in freed])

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
            if job.output.result().messages:
                self._missed.tell(job.missed)
        return output

    def _launch(self, trigger: str, snapshots: Sequence[Snapshot]) -> None:
        pool = self._responder.runner.in_order[self._name]
        future = pool.submit(self._publish_all, trigger, snapshots, self._missed.untold)
        self._timer_jobs += trigger != "batch"
        self._jobs.append(_Job(future, trigger, self._missed.total))

    # The rest runs on the miner's own thread, which alone touches `_reported` once it is restored.

    def _publish_all(self, trigger: str, snapshots: Sequence[Snapshot], missed: int) -> Output:
        output = Output()
        for snapshot in snapshots:
            if self._stop.is_set():
                break
            try:
                if trigger == "forget":
                    self._remember(snapshot.key, None, output)
                else:
                    self._publish(trigger, snapshot, missed, output)
            except SearchError as error:
                output.messages.append(self._responder.error(self._name, None, snapshot.key, str(error)))
        return output

    def _publish(self, trigger: str, snapshot: Snapshot, missed: int, output: Output) -> None:
        responder, settings = self._responder, self._config.settings
        document = self._reported.get(snapshot.key)
        previous, timed = decode_reported(document, settings.algorithm) if document else (None, "")
        if trigger == "timer":
            if timed == (signature := self._signature(snapshot)) or not (document or snapshot.transactions):
                return
            timed = signature
        result = responder.runner.run(self._name, trigger, snapshot, settings.query, self._stop)
        output.messages += responder.result(
            self._name, result, trigger, missed, changes=compare(previous, result)
        )
        self._remember(snapshot.key, encode_reported(result, timed) if result.transactions else None, output)

    def _remember(self, key: str | None, document: bytes | None, output: Output) -> None:
        self.nbytes += len(document or b"") - len(self._reported.pop(key, b""))
        if document is not None:
            self._reported[key] = document
        output.documents[reported_name(self._name, key)] = document

    def _signature(self, snapshot: Snapshot) -> str:
        """Differs whenever the result could. Unlike the snapshot's version, it outlasts a restart."""
        oldest = snapshot.batches[0].number if snapshot.batches else None
        weight = snapshot.view().fading_since(snapshot.batches[0].number) if snapshot.batches else None
        content = f"{snapshot.transactions} {snapshot.rise} {snapshot.checksum}"
        return f"{oldest} {weight} {content} {self._query_mark}"
