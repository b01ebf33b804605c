"""The `[events]` table: the library's mapping, and what only a Kafka message has."""

from dataclasses import dataclass
from typing import Literal

from tidemine.errors import SettingError
from tidemine.events import EventMapping


@dataclass(frozen=True)
class EventsConfig(EventMapping):
    key_header: str | None = None
    key_format: Literal["auto", "text", "integer"] = "auto"
    """How to read a message's key, or the header, where no schema says."""
    envelope: Literal["debezium"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.key and self.key_header:
            raise SettingError("key and key_header each say where the key is: keep one")
        if self.envelope and self.ids not in (None, "unique"):
            raise SettingError(
                'a row has one id, so envelope = "debezium" needs ids = "unique": leave ids out'
            )

    @property
    def id_rule(self) -> str:
        return "unique" if self.envelope else super().id_rule

    def requires(self, name: str) -> bool:
        return super().requires(name) or (name == "id" and self.envelope is not None)

    @property
    def uses_message_key(self) -> bool:
        """Debezium's message key is a row's primary key, not a store."""
        return not (self.key or self.key_header or self.envelope)
