"""Turns messages in the registry's wire format into JSON: a zero byte, a four-byte schema id, the data."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from importlib.util import find_spec
from threading import Thread
from typing import NamedTuple

from tidemine.errors import Rejection, SettingError
from tidemine.limits import MAX_EVENT_BYTES
from tidemine_service.config.registry import RegistryConfig
from tidemine_service.ingest.registry.client import Client, RegistryAwayError, Schema, UnusableSchemaError

Reader = Callable[[bytes], bytes]
"""From a message's data to JSON."""

_HEADER_BYTES = 5
_RETRY_SECONDS, _ASK_AGAIN_SECONDS = 1.0, 30.0
_MOST_MISSING = 100_000


class _Missing(NamedTuple):
    why: str
    since: float


class Transcoder:
    def __init__(self, config: RegistryConfig, patience: float) -> None:
        """A look-up that takes longer than `patience` seconds goes on in the background."""
        if not (find_spec("fastavro") and find_spec("google") and find_spec("google.type")):
            raise SettingError("[schema_registry] needs more packages: pip install '.[registry]' in a clone")
        self._client, self._patience = Client(config), patience
        self._readers: dict[bytes, Reader] = {}
        self._missing: dict[bytes, _Missing] = {}
        self._running: Future[None] = Future()
        self._running.set_result(None)
        self._failed_at, self._failure = -math.inf, ""

    def to_json(self, messages: list[bytes | None]) -> tuple[list[bytes | None], list[Rejection]]:
        """Rejected messages, and those without the header, stay as they are. Raises RegistryAwayError."""
        headers = [message[:_HEADER_BYTES] if message else b"" for message in messages]
        framed = {header for header in set(headers) if len(header) == _HEADER_BYTES and header[0] == 0}
        self._look_up(framed - self._readers.keys())
        converted, rejections = list(messages), []
        for position, (header, message) in enumerate(zip(headers, messages, strict=True)):
            if message is None or header not in framed or len(message) > MAX_EVENT_BYTES:
                continue
            if (read := self._readers.get(header)) is None:
                why = f"schema {_schema_id(header)} cannot be used: {self._missing[header].why}"
                rejections.append(Rejection(position, "schema", why))
                continue
            try:
                converted[position] = read(message[_HEADER_BYTES:])
            except Exception as error:  # The readers raise many kinds for bytes that do not fit.
                why = f"the message does not fit its schema, {_schema_id(header)}: {error!r:.200}"
                rejections.append(Rejection(position, "schema", why))
        return converted, rejections

    def _look_up(self, headers: set[bytes]) -> None:
        now = time.monotonic()
        if self._running.done() and len(self._missing) > _MOST_MISSING:
            self._missing = {header: self._missing[header] for header in headers & self._missing.keys()}
        due = [
            h for h in headers if h not in self._missing or now - self._missing[h].since > _ASK_AGAIN_SECONDS
        ]
        if due and self._running.done() and now - self._failed_at >= _RETRY_SECONDS:
            self._running = Future()
            Thread(target=self._fetch, args=(due, self._running), name="registry", daemon=True).start()
            wait([self._running], self._patience)
        if any(header not in self._readers and header not in self._missing for header in due):
            raise RegistryAwayError(self._failure or "the Schema Registry has not answered yet")

    def _fetch(self, headers: list[bytes], done: "Future[None]") -> None:
        try:
            for header in headers:
                try:
                    self._readers[header] = _reader(self._client.schema(_schema_id(header)))
                except UnusableSchemaError as error:
                    self._missing[header] = _Missing(str(error), time.monotonic())
            self._failure = ""
        except RegistryAwayError as error:
            self._failed_at, self._failure = time.monotonic(), str(error)
        finally:
            done.set_result(None)


def _schema_id(header: bytes) -> int:
    return int.from_bytes(header[1:], "big")


def _reader(schema: Schema) -> Reader:
    # Their packages are an extra, and are loaded only for a topic that needs them.
    if schema.kind == "JSON":
        return bytes
    if schema.kind == "AVRO":
        from tidemine_service.ingest.registry.avro import reader
    elif schema.kind == "PROTOBUF":
        from tidemine_service.ingest.registry.protobuf import reader
    else:
        raise UnusableSchemaError(f"its type is {schema.kind!r}")
    try:
        return reader(schema)
    except Exception as error:  # The parsers raise many kinds.
        raise UnusableSchemaError(f"it is not valid {schema.kind}: {error!r:.200}") from None
