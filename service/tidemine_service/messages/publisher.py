"""Results, errors and dead letters as Kafka messages, none larger than the limit."""

import uuid
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from tidemine.output.json import header_fields, json_lists
from tidemine.result import Result
from tidemine_service.messages.changes import Changes

RESULT_TYPE, ERROR_TYPE = "tidemine.result", "tidemine.error"
_HEADER_BYTES = 2048
"""Room for the CloudEvents headers other than the subject, the lists' names and the part numbers."""
_LONGEST_TEXT = 1000
_EMPTY = b"[]"


class Message(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]

    @property
    def nbytes(self) -> int:
        return len(self.key or b"") + len(self.value or b"") + sum(len(n) + len(v) for n, v in self.headers)


class Publisher:
    """Makes the messages of the service `name`."""

    def __init__(self, name: str, max_message_bytes: int) -> None:
        self._name = name
        self._most = max_message_bytes

    def result(
        self,
        miner: str,
        result: Result,
        trigger: str,
        request_id: str | None = None,
        changes: Changes | None = None,
        missed_events: int = 0,
    ) -> list[Message]:
        """A result's parts. Each repeats the fields and holds a stretch of every list."""
        result_id = str(uuid.uuid4())
        fields: dict[str, Any] = {
            "id": result_id,
            "miner": miner,
            "trigger": trigger,
            "request_id": request_id,
        }
        fields |= header_fields(result) | {"missed_events": missed_events}
        room = self._most - _HEADER_BYTES - 3 * len(orjson.dumps(fields))  # The key is there three times.
        parts = _packed(_stretches(result, changes, room), room)
        messages = []
        for number, lists in enumerate(parts, 1):
            body = fields | {"part": number, "parts": len(parts)}
            body |= {name: orjson.Fragment(text) for name, text in lists.items()}
            messages.append(self._cloud_event(RESULT_TYPE, f"{result_id}/{number}", body))
        if any(message.nbytes > self._most for message in messages):
            text = "a single pattern is larger than kafka.max_message_bytes: raise that, or set max_length"
            return [self.error(miner, request_id, result.key, text)]
        return messages

    def error(self, miner: str, request_id: str | None, key: str | None, text: str) -> Message:
        error_id = str(uuid.uuid4())
        body = {"id": error_id, "miner": miner, "key": key, "request_id": request_id}
        return self._cloud_event(ERROR_TYPE, error_id, body | {"error": text[:_LONGEST_TEXT]})

    def dead_letter(
        self,
        key: bytes | None,
        value: bytes | None,
        reason: str,
        text: str,
        topic: str,
        partition: int,
        offset: int,
        miner: str | None = None,
    ) -> Message:
        """The original key and bytes, cut if they are too large, with the reason and the place in headers."""
        facts = {"reason": reason, "error": text[:_LONGEST_TEXT], "miner": miner}
        headers = _headers(facts | {"topic": topic, "partition": partition, "offset": offset})
        # kafka-python refuses a message that has neither a key nor a value.
        whole = Message(key, b"" if key is None and value is None else value, headers)
        if whole.nbytes <= self._most:
            return whole
        headers += _headers({"truncated": "true", "original_bytes": len(key or b"") + len(value or b"")})
        key = key and key[: self._most // 2]
        return Message(key, value and value[: self._most - Message(key, None, headers).nbytes], headers)

    def _cloud_event(self, kind: str, event_id: str, body: dict[str, Any]) -> Message:
        miner, key = body["miner"], body["key"]
        attributes = {
            "content-type": "application/json",
            "ce_specversion": "1.0",
            "ce_id": event_id,
            "ce_type": kind,
            "ce_source": f"/tidemine/{self._name}/{miner}",
            "ce_time": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "ce_subject": key or None,
        }
        # A key keeps one window's messages in order, however many partitions the topic has.
        return Message((miner if key is None else key).encode(), orjson.dumps(body), _headers(attributes))


def _headers(facts: dict[str, Any]) -> list[tuple[str, bytes]]:
    return [(name, str(fact).encode(errors="replace")) for name, fact in facts.items() if fact is not None]


def _stretches(result: Result, changes: Changes | None, room: int) -> list[tuple[str, bytes]]:
    """Each list's name and JSON, in stretches that fit a message."""
    stretches = [stretch for part in json_lists(result, room) for stretch in part.items()]
    for name, changed in changes._asdict().items() if changes else ():
        parts = json_lists(replace(changed, rules=None), room) if len(changed) else [{"patterns": _EMPTY}]
        stretches += [(name, part["patterns"]) for part in parts]
    return stretches


def _packed(stretches: list[tuple[str, bytes]], room: int) -> list[dict[str, bytes]]:
    parts: list[dict[str, bytes]] = [{}]
    for name, text in stretches:
        if text == _EMPTY:
            continue
        if name in parts[-1] or (parts[-1] and sum(map(len, parts[-1].values())) + len(text) > room):
            parts.append({})
        parts[-1][name] = text
    empty = {name: _EMPTY for name, _ in stretches}
    return [empty | part for part in parts]
