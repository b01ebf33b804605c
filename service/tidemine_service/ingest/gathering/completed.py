"""Collects the transactions that a gatherer completes, and puts them in columns."""

from math import nan
from typing import Any

import msgspec
import numpy as np

from tidemine_service.ingest.decoding import Decoder, Messages
from tidemine_service.ingest.events import Events
from tidemine_service.ingest.gathering.groups import Group, Key, Line
from tidemine_service.ingest.records import Records


class _Event(msgspec.Struct, gc=False):
    id: str | None
    key: Key
    items: list[Line]


class Completed:
    def __init__(self) -> None:
        self._rows: list[tuple[Any, float, float, Key, bytes | None, bytes | None]] = []
        self.duplicate_lines = 0

    def __len__(self) -> int:
        return len(self._rows)

    def add_group(self, group: Group) -> None:
        lines = [*group.lines, *[Line(item, probability=chance) for item, chance in group.bands.items()]]
        event = _Event(group.label if isinstance(group.label, str) else None, group.key, lines)
        time = nan if group.time is None else group.time
        self._rows.append((event, time, group.received, group.key, group.message_key, None))

    def add_whole(
        self, event: Any, time: float, received: float, key: Key, records: Records, place: int
    ) -> None:
        self._rows.append((event, time, received, key, records.keys[place], records.values[place]))

    def events(self, decoder: Decoder, offset: int) -> Events:
        """`offset` is that of the last record read, which their dead letters will name."""
        events, times, received, keys, message_keys, values = (
            [row[column] for row in self._rows] for column in range(6)
        )
        seconds, count = np.array(received, np.float64), len(self._rows)
        messages = Messages(events, times, seconds, np.array(keys, object), np.arange(count), [])  # type: ignore[arg-type]
        records = Records(message_keys, values, seconds * 1000, np.full(count, offset))  # type: ignore[arg-type]
        return Events(decoder.columns(messages), records, decoder.mapping, [], self.duplicate_lines)
