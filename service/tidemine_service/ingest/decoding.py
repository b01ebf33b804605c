"""Decodes the input's records. Every message, whole event or single line, comes through here.

The steps: the registry's formats become JSON; Debezium's envelope becomes rows; `where` and `void_when`
sort them; each is decoded by the mapping; and it gets its key and its Kafka time.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Floats, Ints
from tidemine.errors import Rejection
from tidemine.events.columns import keys_of, to_columns
from tidemine.events.decode import Decoded, decode_messages
from tidemine.events.schema import Shape
from tidemine.limits import LATEST_TIME
from tidemine.model.transactions import Transactions
from tidemine_service.config import Config
from tidemine_service.config.events import EventsConfig
from tidemine_service.config.gather import GatherConfig
from tidemine_service.config.registry import RegistryConfig
from tidemine_service.ingest.debezium import Debezium
from tidemine_service.ingest.keys import key_texts, registry_documents
from tidemine_service.ingest.records import Records
from tidemine_service.ingest.registry import Transcoder

_LOOP_PATIENCE_SECONDS = 0.2


class Messages(NamedTuple):
    """The usable messages among some records, and a rejection for each bad one."""

    decoded: list[Any]
    times: list[float]
    """The times that they state, in Unix seconds, or NaN."""
    received: Floats
    """Their Kafka times, likewise."""
    keys: Array
    places: Ints
    """Their positions among the records. One change from Debezium can give two."""
    rejections: list[Rejection]
    actions: Array | None = None
    """As in `Transactions`."""
    skipped: int = 0
    """How many records were passed over: by `where`, or as tombstones."""
    rows: list[bytes] | None = None
    """Each as JSON, where it came in an envelope."""


class WholeEvents(NamedTuple):
    """As `Messages`, in columns, where each message is a transaction."""

    transactions: Transactions
    rejections: list[Rejection]
    skipped: int


class DecodingConfig(NamedTuple):
    """The tables of the configuration that say how to read a message."""

    events: EventsConfig
    gather: GatherConfig | None
    schema_registry: RegistryConfig | None


def received_times(records: Records) -> Floats:
    """Kafka's times in Unix seconds, NaN where a message has none."""
    seconds = records.timestamps / 1000
    seconds[(seconds < 0) | (seconds >= LATEST_TIME)] = np.nan
    return seconds


class Decoder:
    """Turns records into messages or columns, as the configuration says."""

    def __init__(self, config: Config | DecodingConfig, patience: float = _LOOP_PATIENCE_SECONDS) -> None:
        """`patience` is how many seconds to wait for the Schema Registry."""
        self.config = DecodingConfig(config.events, config.gather, config.schema_registry)
        self.mapping, self.gather = config.events, config.gather
        self.registry = Transcoder(config.schema_registry, patience) if config.schema_registry else None
        event = Shape(self.mapping)
        self._shapes = [event] if self.gather is None else self.gather.shapes(self.mapping)
        self._debezium = Debezium(self._shapes[0]) if self.mapping.envelope else None

    def messages(self, records: Records) -> Messages:
        """Raises RegistryAwayError, and then nothing has changed."""
        values = records.values
        values, unread = self.registry.to_json(list(values)) if self.registry else (values, [])
        if self._debezium is None:
            decoded, rows = decode_messages(values, self._shapes), None
        else:
            decoded, rows = self._changes(self._debezium, values, list(records.keys))
        rejections = {rejection.position: rejection for rejection in (*decoded.rejections, *unread)}
        keys = self._keys(records, decoded, rejections)
        messages, times, places, _, actions = decoded
        if rejections and not (kept := ~np.isin(places, list(rejections))).all():
            chosen = np.flatnonzero(kept).tolist()
            messages, times = [messages[i] for i in chosen], [times[i] for i in chosen]
            rows = rows and [rows[i] for i in chosen]
            keys, places, actions = keys[kept], places[kept], None if actions is None else actions[kept]
        skipped = len(records) - len(rejections) - len(places if rows is None else np.unique(places))
        received = received_times(records)[places]
        return Messages(
            messages, times, received, keys, places, sorted(rejections.values()), actions, skipped, rows
        )

    def whole_events(self, records: Records) -> WholeEvents:
        messages = self.messages(records)
        return WholeEvents(self.columns(messages), messages.rejections, messages.skipped)

    def columns(self, events: Messages) -> Transactions:
        transactions = to_columns(events.decoded, events.times, self.mapping, events.places, events.actions)
        return replace(transactions, keys=events.keys, received=events.received)

    def _changes(
        self, debezium: Debezium, values: Sequence[bytes | None], keys: list[bytes | None]
    ) -> tuple[Decoded, list[bytes]]:
        documents = registry_documents(keys, self.registry)
        rows = debezium.rows(values, [document or key for document, key in zip(documents, keys, strict=True)])
        decoded = decode_messages(rows.values, self._shapes, rows.actions)
        rejections = [
            Rejection(int(rows.places[row]), reason, message + debezium.advice(rows.values[row]))
            for row, reason, message in decoded.rejections
        ]
        good = [rows.values[row] for row in decoded.places.tolist()]
        return decoded._replace(
            places=rows.places[decoded.places], rejections=rejections + rows.rejections
        ), good

    def _keys(self, records: Records, decoded: Decoded, rejections: dict[int, Rejection]) -> Array:
        """Adds a rejection for each message that lacks the key's header."""
        mapping, places = self.mapping, decoded.places
        if mapping.uses_message_key:
            return key_texts(list(records.keys), mapping.key_format, self.registry)[places]
        if mapping.key_header is None:
            keys = keys_of([message.key for message in decoded.messages])
            return np.full(len(places), None) if keys is None else keys
        headers = records.header(mapping.key_header)
        if "key" not in mapping.optional:
            text = f'it has no header {mapping.key_header}; if it need not, add "key" to events.optional'
            rejections |= {
                place: Rejection(place, "schema", text) for place in places.tolist() if place not in headers
            }
        return key_texts(list(map(headers.get, places.tolist())), mapping.key_format)
