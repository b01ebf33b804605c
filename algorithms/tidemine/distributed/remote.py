"""Mining a running service's snapshots on a cluster. Each batch is sent once, and kept while it is held."""

import threading
import time
from copy import copy
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from distributed import Client, Future

from tidemine.distributed.cluster import ClusterAway, join
from tidemine.distributed.job import Job, Stopped
from tidemine.distributed.parts import mine_in_parts
from tidemine.model.batch import Batch, BatchId
from tidemine.result import Result
from tidemine.settings import Query
from tidemine.snapshot import Snapshot

__all__ = ["ClusterAway", "RemoteSearch"]

_CONNECT_SECONDS = 3.0


class RemoteSearch:
    """Searches on the cluster at `address`, from any thread. It connects when it is first needed."""

    def __init__(self, address: str, retry_seconds: float = 10.0) -> None:
        self.address = address
        self.retry_seconds = retry_seconds
        self.batches_sent = 0
        self._lock = threading.Lock()
        self._client: Client | None = None
        self._sent: WeakKeyDictionary[BatchId, dict[str | None, Future]] = WeakKeyDictionary()
        self._away_until = 0.0
        self._why_away = ""

    def mine(
        self, snapshot: Snapshot, query: Query | None = None, stop: threading.Event | None = None
    ) -> Result:
        """As `snapshot.mine`. Once it raises ClusterAway, it does so at once for `retry_seconds`."""
        self._check_not_away()
        query = query or snapshot.settings.query
        try:
            result = mine_in_parts(*self._prepare(snapshot, stop), query)
            return result if query.level else replace(result, labels=snapshot.labels)
        except Stopped:
            return snapshot.mine(query, stop=stop)
        except ClusterAway as error:
            self._away_until, self._why_away = time.monotonic() + self.retry_seconds, str(error)
            raise

    def close(self) -> None:
        with self._lock:
            if self._client:
                self._client.close(timeout=_CONNECT_SECONDS)

    def _check_not_away(self) -> None:
        if time.monotonic() < self._away_until:
            raise ClusterAway(self._why_away)

    def _prepare(
        self, snapshot: Snapshot, stop: threading.Event | None
    ) -> tuple[Job, dict[str | None, Future]]:
        """A job, and the snapshot on each worker that is to search it."""
        with self._lock:
            self._check_not_away()
            if self._client is None or self._client.status == "closed":
                self._client = join(self.address, _CONNECT_SECONDS)
                self._sent.clear()
            job = Job(self._client, stop=stop)
            present = job.workers(None, patience=0)
            # The windows of keys are many and small, so each is mined whole, on any one worker.
            workers = [] if snapshot.settings.per_key else present
            copies = [self._copies(job, batch, workers) for batch in snapshot.batches]

        def rebuilt(worker: str | None) -> Future:
            batches = tuple(held[worker] for held in copies)
            fields = snapshot.settings, snapshot.key, batches, snapshot.newest, snapshot.rise
            return job.submit(partial(Snapshot, catalogue=snapshot.catalogue), *fields, near=worker)

        return job, {worker: rebuilt(worker) for worker in workers} or {None: rebuilt(None)}

    def _copies(self, job: Job, batch: Batch, workers: list[str]) -> dict[str | None, Future]:
        """The batch as it was sent, under None, and each worker's own copy: Dask drops mere replicas."""
        held = self._sent.get(batch.id)
        if held is None or held[None].cancelled():
            held = {None: job.send(Batch.in_arrays(batch.number, batch.rows().compact()))}
            self.batches_sent += 1
        self._sent[batch.id] = {None: held[None]} | {
            worker: held.get(worker) or job.submit(copy, held[None], near=worker) for worker in workers
        }
        return self._sent[batch.id]
