"""The service on Kafka: waits for the broker, then runs a session until it is told to stop."""

import gc
import sys
import threading
from collections.abc import Sized
from concurrent.futures import wait
from contextlib import closing

from tidemine.warm_up import warm_up
from tidemine_service.clock import Clock
from tidemine_service.config import Config
from tidemine_service.kafka.background import close_unused, in_background
from tidemine_service.kafka.connection import BrokerError, is_denial
from tidemine_service.kafka.layout import LayoutChangedError
from tidemine_service.kafka.session import LONGEST_POLL, Session
from tidemine_service.kafka.unpacking import unpack
from tidemine_service.pipeline.pipeline import Pipeline
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.monitor import Monitor, State

_LONGEST_BACK_OFF = 10.0


class Runtime:
    def __init__(self, config: Config, monitor: Monitor, clock: Clock | None = None) -> None:
        self._config, self._monitor, self._clock = config, monitor, clock or Clock()
        self.pipeline: Pipeline | None = None
        """For other threads, which may use its `view`. None until the cluster has been reached."""

    def run(self, stop: threading.Event, reloads: Sized = ()) -> None:
        """Each time that `reloads` grows, the catalogue files are read again."""
        # Each step of a commit or a search waits this long for the thread that decodes.
        sys.setswitchinterval(0.001)
        gc.set_threshold(50_000, 20, 100)  # Windows hold no cycles, and every collection walks through them.
        warming = threading.Thread(target=self._warm_up, name="warm-up", daemon=True)
        warming.start()
        while session := self._connect(stop):
            with closing(session):
                self.pipeline, reloaded = session.pipeline, 0
                try:
                    while not stop.is_set():
                        if reloaded < (reloaded := len(reloads)):
                            session.pipeline.reload_catalogues()
                        session.turn(stop, is_warm=not warming.is_alive())
                    self._monitor.enter(State.STOPPING)
                except LayoutChangedError:
                    self._monitor.enter(State.STARTING, f"going over to {self._config.rekeyed_topic}")
                session.drain()
        log.info("stopped")

    def _warm_up(self) -> None:
        for algorithm in {miner.settings.algorithm for miner in self._config.miners.values()}:
            warm_up(algorithm)
        unpack([])
        gc.freeze()  # Keeps Numba's many objects out of the collections that pause the poll loop.

    def _connect(self, stop: threading.Event) -> Session | None:
        """None if told to stop first."""
        back_off = 0.5
        while not stop.is_set():
            opened = in_background("connect", lambda: Session(self._config, self._monitor, self._clock))
            while not wait([opened], LONGEST_POLL).done:
                if stop.is_set():
                    opened.add_done_callback(close_unused)
                    return None
            try:
                return opened.result()
            except BrokerError as error:
                if is_denial(error):
                    raise
                self._monitor.enter(State.WAITING, str(error))
                log.warning("retrying", seconds=back_off, error=str(error))
            stop.wait(back_off)
            back_off = min(2 * back_off, _LONGEST_BACK_OFF)
        return None
