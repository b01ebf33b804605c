"""Commits one shard's outputs on a thread of its own, so that polling never waits for the broker."""

import threading
import time
from collections.abc import Callable

from tidemine_service.checkpoint.output import Output
from tidemine_service.kafka.store import TRANSACTION_SECONDS, Store
from tidemine_service.telemetry.monitor import Monitor

_BEHIND_SECONDS = 3
_BEHIND_BYTES = 64_000_000


class Writer:
    """Outputs that arrive during a transaction go into the next one together."""

    def __init__(self, store: Store, monitor: Monitor, on_commit: Callable[[Output], None]) -> None:
        self._store, self._metrics, self._on_commit = store, monitor.metrics, on_commit
        self._changed = threading.Condition()
        self._waiting, self._waiting_bytes = Output(), 0
        self._began_at: float | None = None
        self._is_closed = False
        self._error: Exception | None = None
        threading.Thread(target=self._run, name="commit", daemon=True).start()

    def commit(self, output: Output) -> None:
        with self._changed:
            self._waiting.add(output)
            self._waiting_bytes += sum(len(message.value or b"") for _, message in output.messages)
            self._changed.notify()

    @property
    def seconds_under_way(self) -> float:
        began_at = self._began_at
        return 0 if began_at is None else time.monotonic() - began_at

    @property
    def is_stalled(self) -> bool:
        return self.seconds_under_way > _BEHIND_SECONDS

    @property
    def is_behind(self) -> bool:
        return self.is_stalled or self._waiting_bytes > _BEHIND_BYTES

    @property
    def is_idle(self) -> bool:
        with self._changed:
            return self._began_at is None and not self._waiting

    @property
    def failure(self) -> Exception | None:
        """Once there is one, what the shard holds in memory may not be what is stored."""
        # kafka-python's transaction calls have no time-out of their own.
        if self._error is None and self.seconds_under_way > TRANSACTION_SECONDS:
            return TimeoutError(f"a transaction has taken more than {TRANSACTION_SECONDS} seconds")
        return self._error

    def _run(self) -> None:
        while True:
            with self._changed:
                self._began_at = None
                self._changed.wait_for(lambda: self._waiting or self._is_closed)
                if self._is_closed:
                    return
                output, self._waiting, self._waiting_bytes = self._waiting, Output(), 0
                self._began_at = time.monotonic()
            try:
                self._metrics.checkpoint_bytes.inc(self._store.commit(output))
            except Exception as error:
                self._error = error
                return
            self._metrics.checkpoints.observe(self.seconds_under_way)
            self._on_commit(output)
            del output

    def close(self) -> None:
        with self._changed:
            self._is_closed, self._waiting = True, Output()
            self._changed.notify()
        self._store.close()
