"""The one entry for every query. It runs away from the thread that polls: here, or on a Dask cluster."""

import threading
import time
from collections.abc import Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor

from tidemine.errors import TidemineError
from tidemine.result import Result
from tidemine.settings import Query
from tidemine.snapshot import Snapshot
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.monitor import Monitor

REQUESTS_AT_ONCE = 4


class SearchError(Exception):
    """A search that gave no result. Its message is published in the result's place."""


class BusyError(Exception):
    """As many searches as may run at once are running."""


class QueryRunner:
    """Safe on any thread."""

    def __init__(
        self,
        miners: Iterable[str],
        monitor: Monitor,
        threads: int | None = None,
        dask_scheduler: str | None = None,
    ) -> None:
        self.monitor, self._threads = monitor, threads
        # One thread for each miner keeps its results in order, and a slow miner from delaying the others.
        self.in_order = {name: ThreadPoolExecutor(1, f"mine-{name}") for name in miners}
        self.requested = ThreadPoolExecutor(REQUESTS_AT_ONCE, "request")
        # Callers that wait have their own threads, so that they cannot hold up Kafka's requests.
        self._asked = ThreadPoolExecutor(REQUESTS_AT_ONCE, "ask")
        self._free = threading.Semaphore(REQUESTS_AT_ONCE)
        self._closed = threading.Event()
        self._remote, self._is_away = None, False
        if dask_scheduler:
            from tidemine.distributed.remote import RemoteSearch

            self._remote = RemoteSearch(dask_scheduler)

    def ask(self, miner: str, snapshot: Snapshot, query: Query) -> Future[Result]:
        """Start a query for a caller that waits for it. Raises `BusyError` rather than queue it."""
        if not self._free.acquire(blocking=False):
            raise BusyError(f"{REQUESTS_AT_ONCE} searches are already running")

        def run() -> Result:
            try:
                return self.run(miner, "request", snapshot, query, self._closed)
            finally:
                self._free.release()

        return self._asked.submit(run)

    def run(
        self, miner: str, trigger: str, snapshot: Snapshot, query: Query, stop: threading.Event
    ) -> Result:
        """Run a query on this thread. Raises `SearchError`, or `CancelledError` once `stop` is set."""
        started = time.monotonic()
        try:
            result = self._on_cluster(snapshot, query, stop)
            if result is None:
                result = snapshot.mine(query, threads=self._threads, stop=stop)
        except Exception as error:
            # A search that is due would come back at every restart, so it must not stop the service.
            self.monitor.metrics.search_failures.labels(miner).inc()
            expected = isinstance(error, TidemineError)
            log.error("search_failed", miner=miner, key=snapshot.key, error=str(error), exc_info=not expected)
            raise SearchError(str(error) if expected else f"the search failed with {error!r}") from error
        if stop.is_set():
            raise CancelledError
        self.monitor.published(miner, trigger, result, time.monotonic() - started)
        return result

    def _on_cluster(self, snapshot: Snapshot, query: Query, stop: threading.Event) -> Result | None:
        if self._remote is None:
            return None
        from tidemine.distributed.remote import ClusterAway

        try:
            result = self._remote.mine(snapshot, query, stop=stop)
        except ClusterAway as error:
            self.monitor.metrics.fallbacks.inc()
            if not self._is_away:
                log.warning("mining_locally", cause=str(error))
            self._is_away = True
            return None
        if self._is_away:
            log.info("mining_on_cluster")
        self._is_away = False
        return result

    def close(self) -> None:
        self._closed.set()
        for pool in (self.requested, self._asked, *self.in_order.values()):
            pool.shutdown(cancel_futures=True)
        if self._remote is not None:
            self._remote.close()
