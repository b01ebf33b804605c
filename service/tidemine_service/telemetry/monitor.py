"""What the pipeline reports to. It feeds the metrics, the health checks and the live page."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from typing import Any

import numpy as np

from tidemine.common.arrays import Array
from tidemine.events import MAX_TEXT
from tidemine.result import Result
from tidemine.settings import Settings
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.metrics import Metrics
from tidemine_service.telemetry.rate import Rate
from tidemine_service.telemetry.rejected_keys import RejectedKeys
from tidemine_service.telemetry.rejections import Rejections

STUCK_SECONDS = 300
_SHOWN_KEYS = 20
_MESSAGE_LENGTH = 300
_REJECTION_LOG_SECONDS = 10


class State(StrEnum):
    STARTING = "starting"
    WAITING = "waiting_for_broker"
    RESTORING = "restoring"
    RUNNING = "running"
    STANDBY = "standby"
    MEMORY_LIMIT = "memory_limit"
    STOPPING = "stopping"


# A standby counts as ready, or a rolling update would wait for ever for the new instance.
_READY = (State.RUNNING, State.STANDBY)
_TROUBLED = (State.WAITING, State.MEMORY_LIMIT)


class Monitor:
    """Safe on any thread. What only Prometheus shows is reported straight to `metrics`."""

    def __init__(
        self, name: str, miners: Mapping[str, Settings], now: Callable[[], float] = time.monotonic
    ) -> None:
        self._now = now
        self.metrics = Metrics()
        self.metrics.start_at_zero(list(miners))
        self.state, self.detail = State.STARTING, ""
        self.name, self.miners = name, dict(miners)
        self._lock = threading.Lock()
        self._held = {miner: {"transactions": 0, "bytes": 0, "keys": 0} for miner in miners}
        self._rate = Rate(now)
        self._rejected_keys = RejectedKeys(now)
        self._rejections = Rejections()
        self._rejection_logged: dict[tuple[str, str], float] = {}
        self._totals = {"events": 0, "lag": 0}
        self._started = time.time()
        self._last_poll: float | None = None
        self.metrics.ready.set_function(lambda: self.ready)
        for miner in ("", *miners):
            self.metrics.rejected_keys.labels(miner).set_function(partial(self._count_rejected_keys, miner))
        self._show_state()

    @property
    def ready(self) -> bool:
        return self.state in _READY and not self.stuck

    @property
    def stuck(self) -> bool:
        """The service claims to run, and has not polled for minutes. A restart is the cure."""
        last_poll = self._last_poll
        return self.state in _READY and last_poll is not None and self._now() - last_poll > STUCK_SECONDS

    def enter(self, state: State, detail: str = "") -> None:
        """Say what the instance is doing, and why. Only a change is logged, so repeating is cheap."""
        if (state, detail) != (self.state, self.detail):
            self.state, self.detail = state, detail
            self._last_poll = None
            self._show_state()
            (log.warning if state in _TROUBLED else log.info)("state", state=state.value, detail=detail)

    def _show_state(self) -> None:
        for state in State:
            self.metrics.state.labels(state.value).set(state is self.state)

    @contextmanager
    def polling(self) -> Iterator[None]:
        """Wrap each poll, to time the gaps between polls and to show that the loop is alive."""
        if (last_poll := self._last_poll) is not None:
            self.metrics.poll_gap.observe(self._now() - last_poll)
        try:
            yield
        finally:
            self._last_poll = self._now()

    def consumed(self, events: int) -> None:
        self.metrics.events.inc(events)
        with self._lock:
            self._totals["events"] += events
            self._rate.add(events)

    def lagging(self, offsets: int) -> None:
        self.metrics.lag.set(offsets)
        self._totals["lag"] = offsets

    def admitted(self, miner: str, keys: Array | None, rejected: Sequence[int]) -> None:
        """A miner took transactions with these keys, except those at the `rejected` positions."""
        if self._rejected_keys and keys is not None:
            with self._lock:
                self._rejected_keys.admit(miner, set(np.delete(keys, rejected).tolist()))

    def _count_rejected_keys(self, miner: str) -> int:
        with self._lock:
            return sum(name == miner for name, _ in self._rejected_keys.current())

    def rejected(
        self,
        reason: str,
        message: str,
        miner: str = "",
        place: str = "",
        key: str | None = None,
        event_id: str | None = None,
    ) -> None:
        """One dead letter. `reason` is a word from a fixed set; a flood of one reason logs few lines."""
        self.metrics.rejected.labels(miner, reason).inc()
        if reason == "late" and miner:
            self.metrics.late.labels(miner).inc()
        now = self._now()
        facts: dict[str, Any] = {
            "reason": reason,
            "message": message[:_MESSAGE_LENGTH],
            "key": key and key[:_MESSAGE_LENGTH],
            "id": event_id and event_id[:_MESSAGE_LENGTH],
        }
        with self._lock:
            self._rejections.add(place, miner, facts)
            if key is not None and len(key) <= MAX_TEXT:
                self._rejected_keys.reject(miner, key)
            if now - self._rejection_logged.get((miner, reason), -np.inf) < _REJECTION_LOG_SECONDS:
                return
            self._rejection_logged[miner, reason] = now
        log.warning("rejected", **facts, miner=miner, place=place)

    def holding(self, miner: str, transactions: int, nbytes: int, keys: int) -> None:
        """What all of a miner's windows on this instance hold now."""
        self.metrics.transactions.labels(miner).set(transactions)
        self.metrics.bytes.labels(miner).set(nbytes)
        self.metrics.keys.labels(miner).set(keys)
        self._held[miner] = {"transactions": transactions, "bytes": nbytes, "keys": keys}

    def published(self, miner: str, trigger: str, result: Result, seconds: float) -> None:
        """A result, and how long its search took."""
        self.metrics.mining.labels(miner).observe(seconds)
        self.metrics.results.labels(miner, trigger).inc()
        self.metrics.patterns.labels(miner).inc(len(result))
        if result.cut_by:
            self.metrics.cut.labels(miner, result.cut_by).inc()
        if trigger == "request":
            return
        least = self.miners[miner].query.min_value
        if least is not None:
            has_risen = result.threshold is not None and result.threshold > least
            self.metrics.threshold_passed.labels(miner).set(has_risen and result.complete and not len(result))

    def view(self) -> dict[str, Any]:
        """All that the page shows of the service itself."""
        with self._lock:
            miners = [
                {"name": name, "algorithm": settings.algorithm} | self._held[name]
                for name, settings in self.miners.items()
            ]
            return self._totals | {
                "name": self.name,
                "started": self._started,
                "state": self.state.value,
                "detail": self.detail,
                "ready": self.ready,
                "rate": self._rate.view(),
                "rejected": self._rejections.count,
                "rejections": self._rejections.view(),
                "rejected_keys": self._rejected_keys.current()[:_SHOWN_KEYS],
                "miners": miners,
            }
