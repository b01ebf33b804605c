"""The one entry for every query. It runs away from the thread that polls: here, or on a Dask cluster."""

import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor

from tidemine.errors import SettingError, TidemineError
from tidemine.queries.bulk import mine_small_windows
from tidemine.queries.results import empty_result
from tidemine.queries.sides import EmptySide
from tidemine.result import Result
from tidemine.settings import Query
from tidemine.snapshot import Snapshot
from tidemine.suggestions import Suggestions
from tidemine_service.messages.tasks import Comparing, Suggesting, Task
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.monitor import Monitor

REQUESTS_AT_ONCE = 4
Answer = Result | Suggestions


class SearchError(Exception):
    """A search that gave no result. Its message is published in the result's place."""

    def __init__(self, message: str, is_bad_request: bool = False) -> None:
        super().__init__(message)
        self.is_bad_request = is_bad_request
        """The request asked for what the window cannot give, and nothing is wrong with the service."""


class BusyError(Exception):
    """As many searches as may run at once are running."""


def lacks_a_side(result: Result, query: Query) -> bool:
    """Whether a timer's or batch's comparison is empty because there was nothing to compare."""
    return bool(query.recent_batches) and result.before is None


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

    def ask(
        self, miner: str, snapshot: Snapshot, task: Task, others: Sequence[Snapshot] = ()
    ) -> Future[Answer]:
        """Start a task for a caller that waits for it. Raises `BusyError` rather than queue it."""
        if not self._free.acquire(blocking=False):
            raise BusyError(f"{REQUESTS_AT_ONCE} searches are already running")

        def run() -> Answer:
            try:
                return self.run(miner, "request", snapshot, task, self._closed, others)
            finally:
                self._free.release()

        return self._asked.submit(run)

    def run(
        self,
        miner: str,
        trigger: str,
        snapshot: Snapshot,
        task: Task,
        stop: threading.Event,
        others: Sequence[Snapshot] = (),
    ) -> Answer:
        """Run a task on this thread. Raises `SearchError`, or `CancelledError` once `stop` is set.

        `others` are the windows of the other keys, for a comparison that needs them.
        """
        started = time.monotonic()
        try:
            answer = self._answer(trigger, snapshot, task, stop, others)
        except Exception as error:
            # A search that is due would come back at every restart, so it must not stop the service.
            raise self._failure(miner, trigger, snapshot, error) from error
        if stop.is_set():
            raise CancelledError
        if isinstance(answer, Result) and not (isinstance(task, Query) and lacks_a_side(answer, task)):
            self.monitor.published(miner, trigger, answer, time.monotonic() - started)
        return answer

    def run_all(
        self, miner: str, trigger: str, snapshots: Sequence[Snapshot], query: Query, stop: threading.Event
    ) -> list[Answer | SearchError]:
        """One query on many windows. Where it fails for one, the error takes that result's place."""
        in_bulk = (
            self._in_bulk(miner, trigger, snapshots, query) if len(snapshots) > 1 else [None] * len(snapshots)
        )
        outcomes: list[Answer | SearchError] = []
        for snapshot, result in zip(snapshots, in_bulk, strict=True):
            try:
                outcomes.append(self.run(miner, trigger, snapshot, query, stop) if result is None else result)
            except SearchError as error:
                outcomes.append(error)
        return outcomes

    def _in_bulk(
        self, miner: str, trigger: str, snapshots: Sequence[Snapshot], query: Query
    ) -> list[Result | None]:
        """None for each window that must be mined by itself."""
        started = time.monotonic()
        try:
            results = mine_small_windows(snapshots, query)
        except Exception as error:
            self._failure(miner, trigger, snapshots[0], error)
            return [None] * len(snapshots)
        found, seconds = [result for result in results if result is not None], time.monotonic() - started
        for result in found:
            self.monitor.published(miner, trigger, result, seconds / len(found))
        return results

    def _answer(
        self, trigger: str, snapshot: Snapshot, task: Task, stop: threading.Event, others: Sequence[Snapshot]
    ) -> Answer:
        if isinstance(task, Suggesting):
            return snapshot.suggest(task.items, **task.options)
        if isinstance(task, Comparing):
            return snapshot.compare(
                task.query,
                others=others if task.needs_other_keys else None,
                since=task.since,
                until=task.until,
                threads=self._threads,
                stop=stop,
            )
        try:
            result = self._on_cluster(snapshot, task, stop)
            return snapshot.mine(task, threads=self._threads, stop=stop) if result is None else result
        except EmptySide:
            if trigger == "request":
                raise
            return empty_result(snapshot, task)  # A young or quiet window is no fault.

    def _failure(self, miner: str, trigger: str, snapshot: Snapshot, error: Exception) -> SearchError:
        if trigger == "request" and isinstance(error, SettingError | EmptySide):
            return SearchError(str(error), is_bad_request=True)
        self.monitor.metrics.search_failures.labels(miner).inc()
        expected = isinstance(error, TidemineError)
        log.error("search_failed", miner=miner, key=snapshot.key, error=str(error), exc_info=not expected)
        return SearchError(str(error) if expected else f"the search failed with {error!r}")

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
