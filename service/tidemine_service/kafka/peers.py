"""Where the service's other instances serve HTTP, as its consumer group tells."""

import threading
from contextlib import closing

from tidemine_service.clock import Clock
from tidemine_service.config import Config
from tidemine_service.kafka.connection import BrokerError, explained, open_admin
from tidemine_service.kafka.group import Group
from tidemine_service.telemetry.logs import log

_FRESH_SECONDS = 3


class Peers:
    """Safe on any thread."""

    def __init__(self, config: Config, clock: Clock | None = None) -> None:
        self._config, self._clock = config, clock or Clock()
        self._asking = threading.Lock()
        self._addresses: list[str] = []
        self._asked_at = -float("inf")

    def addresses(self) -> list[str]:
        """Each as host:port. While Kafka is away, the last that were known."""
        with self._asking:
            if self._clock.monotonic() - self._asked_at >= _FRESH_SECONDS:
                try:
                    with explained(self._config.kafka), closing(open_admin(self._config.kafka)) as admin:
                        self._addresses = Group(admin, self._config).peer_addresses()
                except BrokerError as error:
                    log.debug("peers_unknown", error=str(error))
                self._asked_at = self._clock.monotonic()
            return self._addresses
