"""Collects the transactions that a gatherer completes, and puts them in columns."""

from math import nan
from typing import Any

import numpy as np

from tidemine.events.packed import PackedEvent, pack_lines
from tidemine.model.transactions import REVISE, SEPARATE, VOID
from tidemine_service.ingest.decoding import Decoder, Messages
from tidemine_service.ingest.events import Events
from tidemine_service.ingest.gathering.groups import Group, Key, Line
from tidemine_service.ingest.headers import Header, Headers
from tidemine_service.ingest.records import Records


class Completed:
    def __init__(self) -> None:
        self._rows: list[tuple[Any, float, float, Key, bytes | None, bytes | None, int]] = []
        self._originals: dict[int, tuple[Records, int]] = {}
        self.duplicate_lines = 0

    def __len__(self) -> int:
        return len(self._rows)

    def add_group(self, group: Group) -> None:
        lines = [*group.lines, *[Line(item, probability=chance) for item, chance in group.bands.items()]]
        id = group.label if isinstance(group.label, str) else None
        event = PackedEvent(id, None, group.key, len(lines), pack_lines(lines))
        # What closes for the first time may be the late rest of a receipt, and must not replace its start.
        action = SEPARATE if not group.was_given else REVISE if lines else VOID
        time = nan if group.time is None else group.time
        self._rows.append((event, time, group.received, group.key, group.message_key, None, action))

    def add_whole(
        self, event: Any, time: float, received: float, key: Key, records: Records, place: int, action: int
    ) -> None:
        self._originals[len(self._rows)] = records, place
        self._rows.append((event, time, received, key, records.keys[place], records.values[place], action))

    def events(self, decoder: Decoder, offset: int) -> Events:
        """`offset` is that of the last record read, which the dead letters of gathered ones will name."""
        columns: list[list[Any]] = [[row[column] for row in self._rows] for column in range(7)]
        events, times, received, keys, message_keys, values, actions = columns
        seconds, count = np.array(received, np.float64), len(self._rows)
        messages = Messages(
            events, times, seconds, np.array(keys, object), np.arange(count), [], np.array(actions, np.int8)
        )
        offsets, headers = np.full(count, offset), list[list[Header]]([[]] * count)
        for row, (read, place) in self._originals.items():
            offsets[row], headers[row] = read.offsets[place], read.headers[place] if read.headers else []
        records = Records(message_keys, values, seconds * 1000, offsets, Headers.of(headers))
        return Events(decoder.columns(messages), records, decoder.mapping, [], self.duplicate_lines)
