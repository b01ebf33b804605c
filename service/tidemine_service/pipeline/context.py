"""What every shard of an instance shares."""

import zlib
from collections.abc import Callable

from tidemine_service.clock import Clock
from tidemine_service.config import Config
from tidemine_service.ingest.catalogues import Catalogues
from tidemine_service.ingest.dead_letters import DeadLetters
from tidemine_service.ingest.decoding import Decoder
from tidemine_service.messages import Publisher
from tidemine_service.queries.responder import Responder
from tidemine_service.queries.runner import QueryRunner
from tidemine_service.telemetry.monitor import Monitor


class Context:
    def __init__(
        self,
        config: Config,
        monitor: Monitor,
        input_partitions: int,
        clock: Clock | None = None,
        key_hash: Callable[[bytes], int] = zlib.crc32,
        reply_problem: Callable[[str], str | None] = lambda _: None,
    ) -> None:
        """`reply_problem` says why a topic cannot take answers, or else None."""
        self.config, self.monitor, self.clock = config, monitor, clock or Clock()
        self.input_partitions, self.key_hash = input_partitions, key_hash
        self.settings = config.miner_settings
        publisher = Publisher(config.name, config.kafka.max_message_bytes)
        self.decoder = Decoder(config)
        self.catalogues = Catalogues(config, self.clock)
        self.dead_letters = DeadLetters(config, monitor, publisher)
        self.runner = QueryRunner(config.miners, monitor, config.search_threads, config.dask_scheduler)
        self.responder = Responder(config, publisher, self.runner, reply_problem)

    def grow_input(self, partitions: int) -> None:
        self.input_partitions = partitions
