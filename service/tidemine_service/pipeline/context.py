"""What every shard of an instance shares."""

from tidemine_service.config import Config
from tidemine_service.ingest.decoding import Decoder
from tidemine_service.ingest.events import Rejection
from tidemine_service.messages import Message, Publisher
from tidemine_service.pipeline.searches import Searches
from tidemine_service.telemetry.monitor import Monitor


class Context:
    def __init__(self, config: Config, monitor: Monitor, input_partitions: int) -> None:
        self.config, self.monitor, self.input_partitions = config, monitor, input_partitions
        self.settings = {name: miner.settings for name, miner in config.miners.items()}
        self.publisher = Publisher(config.name, config.kafka.max_message_bytes)
        self.decoder = Decoder(config)
        self.searches = Searches(config, monitor)

    def dead_letter(
        self, rejection: Rejection, topic: str, partition: int, miner: str | None = None
    ) -> tuple[str, Message]:
        record, reason, text, key = rejection
        is_keyed_by_message = self.config.events is None or self.config.events.key is None
        if key is None and record.key is not None and is_keyed_by_message and topic == self.config.input:
            key = record.key.decode("utf-8", "backslashreplace")
        self.monitor.rejected(reason, text, miner or "", f"{topic}/{partition}@{record.offset}", key)
        letter = self.publisher.dead_letter(
            record.key, record.value, reason, text, topic, partition, record.offset, miner
        )
        return self.config.dead_letters_topic, letter

    def error(self, miner: str, request_id: str | None, key: str | None, text: str) -> tuple[str, Message]:
        return self.config.patterns_topic(miner), self.publisher.error(miner, request_id, key, text)
