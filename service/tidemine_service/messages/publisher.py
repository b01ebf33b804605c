"""Results, errors and dead letters as Kafka messages, none larger than the limit."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from tidemine.suggestions import Suggestions
from tidemine_service.messages.rendering import Changes, Rendered, label_lines

RESULT_TYPE, SUGGESTIONS_TYPE, ERROR_TYPE = "tidemine.result", "tidemine.suggestions", "tidemine.error"
_HEADER_BYTES = 2048
"""Room for the CloudEvents headers other than the subject, the lists' names and the part numbers."""
_LONGEST_TEXT = 1000
_KEY_BYTES = 256
"""In the topic of latest results, a key also holds the name of the miner."""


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
        result: Rendered,
        trigger: str,
        request_id: str | None = None,
        changes: Changes | None = None,
        missed_events: int = 0,
    ) -> list[Message]:
        """A result's parts. Each repeats the fields and holds the next chunk of every list."""
        fields: dict[str, Any] = (
            _first_fields(miner, trigger, request_id) | result.fields | {"missed_events": missed_events}
        )
        lists = {
            "patterns": result.patterns.lines,
            "rules": result.rules,
            **(changes._asdict() if changes else {}),
        }
        if result.labels:
            lists["labels"] = label_lines(result, changes.left if changes else b"") or None
        room = self._most - _HEADER_BYTES - 3 * len(orjson.dumps(fields))  # The key is there three times.
        parts = _parts({name: lines for name, lines in lists.items() if lines is not None}, room)
        messages = []
        for number, part in enumerate(parts, 1):
            body = fields | {"part": number, "parts": len(parts)}
            body |= {name: _fragment(name, lines) for name, lines in part.items()}
            messages.append(self._cloud_event(RESULT_TYPE, f"{fields['id']}/{number}", body))
        if any(
            len(message.value or b"") > room and message.nbytes > self._most - _KEY_BYTES
            for message in messages
        ):
            text = "a single pattern is larger than kafka.max_message_bytes: raise that, or set max_length"
            return [self.error(miner, request_id, fields["key"], text)]
        return messages

    def suggestions(
        self, miner: str, answer: Suggestions, request_id: str | None, missed_events: int
    ) -> Message:
        body: dict[str, Any] = (
            _first_fields(miner, "request", request_id) | answer.to_dict() | {"missed_events": missed_events}
        )
        message = self._cloud_event(SUGGESTIONS_TYPE, body["id"], body)
        if message.nbytes <= self._most:
            return message
        text = "the suggestions are larger than kafka.max_message_bytes: lower top_k"
        return self.error(miner, request_id, answer.key, text)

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
        timestamp: int | None = None,
        original_headers: Sequence[tuple[str, bytes]] = (),
    ) -> Message:
        """The original key and bytes, cut if they are too large, with the reason and the place in headers."""
        facts: dict[str, Any] = {"reason": reason, "error": text[:_LONGEST_TEXT], "miner": miner}
        facts |= {"topic": topic, "partition": partition, "offset": offset, "timestamp": timestamp}
        headers = _headers(facts)
        # Ours come last, since of two with one name a reader takes the last.
        every = [*original_headers, *headers, *_headers({"original_headers": len(original_headers) or None})]
        # kafka-python refuses a message that has neither a key nor a value.
        whole = Message(key, b"" if key is None and value is None else value, every)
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


def _first_fields(miner: str, trigger: str, request_id: str | None) -> dict[str, Any]:
    return {"id": str(uuid.uuid4()), "miner": miner, "trigger": trigger, "request_id": request_id}


def _fragment(name: str, lines: bytes) -> orjson.Fragment:
    form = b"{%b}" if name == "labels" else b"[%b]"
    return orjson.Fragment(form % lines[:-1].replace(b"\n", b","))


def _parts(lists: dict[str, bytes], room: int) -> list[dict[str, bytes]]:
    """Deals lines into parts of at most `room` bytes. A longer line has a part to itself."""
    parts, free = [dict.fromkeys(lists, b"")], room
    for name, lines in lists.items():
        start = 0
        while start < len(lines):
            stop = lines.rfind(b"\n", start, start + max(free, 0)) + 1
            if not stop and free < room:
                parts.append(dict.fromkeys(lists, b""))
                free = room
                continue
            stop = stop or lines.index(b"\n", start) + 1
            parts[-1][name], free, start = lines[start:stop], free - (stop - start), stop
    return parts
