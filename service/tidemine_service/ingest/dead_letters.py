"""Makes the dead letter of a rejected message, and tells the monitor."""

import orjson

from tidemine_service.config import Config
from tidemine_service.ingest.events import RejectedRecord
from tidemine_service.ingest.keys import key_text
from tidemine_service.messages import Message, Publisher
from tidemine_service.messages.headers import ORIGIN, REPLAY, Origin, parse_origin
from tidemine_service.telemetry.monitor import Monitor


class DeadLetters:
    def __init__(self, config: Config, monitor: Monitor, publisher: Publisher) -> None:
        self._config, self._monitor, self._publisher = config, monitor, publisher

    def letter(
        self, rejection: RejectedRecord, topic: str, partition: int, miner: str | None = None
    ) -> tuple[str, Message]:
        """With its topic. `miner` is None where no miner could use the message."""
        record, reason, text, key, event_id = rejection
        is_keyed_by_message = self._config.events.uses_message_key
        if key is None and record.key is not None and is_keyed_by_message and topic == self._config.input:
            key = key_text(record.key, self._config.events.key_format)
        origin = Origin(topic, partition, record.offset)
        if self._config.rekey:
            origin = parse_origin(dict(record.headers).get(ORIGIN, b"")) or origin
        if miner is None and topic == self._config.input:
            event_id = _stated_id(record.value, self._config.events.paths_of(("id",))["id"][0])
        self._monitor.rejected(reason, text, miner or "", "{}/{}@{}".format(*origin), key, event_id)
        own = [(name, value or b"") for name, value in record.headers if name not in (ORIGIN, REPLAY)]
        letter = self._publisher.dead_letter(
            record.key, record.value, reason, text, *origin, miner, int(record.timestamp), own
        )
        return self._config.dead_letters_topic, letter


def _stated_id(value: bytes | None, path: str) -> str | None:
    """The id of a message that is no event, if it is JSON and has one. It helps people to find it."""
    try:
        found = orjson.loads(value or b"")
        for step in path.split("."):
            found = found[step]
    except (ValueError, LookupError, TypeError):
        return None
    return str(found) if type(found) in (str, int) else None
