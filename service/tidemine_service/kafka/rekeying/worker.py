"""Keeps a copier at work on a thread of its own, on the instance that owns the global shard."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from contextlib import closing

from kafka import TopicPartition

from tidemine_service.config import Config
from tidemine_service.kafka.background import in_background
from tidemine_service.kafka.connection import BrokerError, explained, is_denial
from tidemine_service.kafka.layout import Layout
from tidemine_service.kafka.membership import RETRY_SECONDS
from tidemine_service.kafka.rekeying.copier import Copier
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.monitor import Monitor

Positions = Mapping[TopicPartition, int]


class Worker:
    def __init__(
        self, config: Config, layout: Layout, monitor: Monitor, on_commit: Callable[[Positions], None]
    ) -> None:
        self._config, self._layout, self._monitor, self._on_commit = config, layout, monitor, on_commit
        self.positions: Positions = {}
        """As last committed."""
        self.trouble = ""
        self._stop = threading.Event()
        self._outcome = in_background("rekey", self._run)

    def raise_if_failed(self) -> None:
        if self._outcome.done():
            self._outcome.result()

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                with explained(self._config.kafka):
                    self._copy()
            except BrokerError as error:
                if is_denial(error):
                    raise
                self.trouble = f"rekeying failed: {error}"
                log.warning("rekeying_failed", error=str(error))
                self._stop.wait(RETRY_SECONDS)

    def _copy(self) -> None:
        with closing(Copier(self._config, self._layout, self._monitor)) as copier:
            while not self._stop.is_set():
                copier.step()
                self.trouble = ""
                if copier.positions is not self.positions:
                    self.positions = copier.positions
                    self._on_commit(self.positions)

    def close(self) -> None:
        """Gives a transaction under way a moment to end. The next owner aborts one that takes longer."""
        self._stop.set()
        wait([self._outcome], RETRY_SECONDS)
