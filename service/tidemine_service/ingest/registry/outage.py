"""Says that consuming waits for the Schema Registry: in a metric, and now and then in the log."""

import math

from tidemine_service.clock import Clock
from tidemine_service.ingest.registry.client import RegistryAwayError
from tidemine_service.telemetry.logs import log
from tidemine_service.telemetry.metrics import Metrics

_LOG_SECONDS = 10


class Outage:
    def __init__(self, metrics: Metrics, clock: Clock) -> None:
        self._gauge, self._clock = metrics.registry_away, clock
        self.noted_at: float | None = None
        self._logged = -math.inf, ""

    def note(self, error: RegistryAwayError) -> None:
        self.noted_at, (logged_at, text) = self._clock.monotonic(), self._logged
        self._gauge.set(1)
        if self.noted_at - logged_at >= _LOG_SECONDS or text != str(error):
            self._logged = self.noted_at, str(error)
            log.warning("registry_away", error=str(error))

    def end(self) -> None:
        if self.noted_at is not None:
            self.noted_at = None
            self._gauge.set(0)
