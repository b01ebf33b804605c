"""Drives one gatherer with plain messages, and keeps what a checkpoint would."""

import json
import time
from typing import NamedTuple

from tidemine.errors import Rejection
from tidemine_service.config import Config
from tidemine_service.ingest.decoding import Decoder
from tidemine_service.ingest.gathering import Gatherer, StoredCopy
from tidemine_service.ingest.poll import Poll
from tidemine_service.ingest.records import Record, Records


def decoder(**tables):
    return Decoder(
        Config.model_validate({"miners": {"m": {"algorithm": "hui", "window_batches": 1}}, **tables})
    )


class Gathered(NamedTuple):
    key: bytes | None
    value: dict
    received: float
    text_key: str | None


class Gathering:
    def __init__(self, events=None, keyless=True, **gather):
        self._decoder, self._keyless = decoder(gather=gather, events=events or {}), keyless
        self.duplicates = 0
        self.open([])

    def open(self, stored):
        self.gatherer, self.stored = Gatherer(self._decoder, stored, keyless=self._keyless), list(stored)
        self._copy = StoredCopy(self.gatherer.records())

    def store(self):
        unchanged, records = self._copy.catch_up(self.gatherer.records())
        self.stored[unchanged:] = records
        return records

    def restart(self):
        self.store()
        self.open(self.stored)

    @property
    def nbytes(self):
        return self.gatherer.nbytes

    @property
    def closed_early(self):
        return self.gatherer.closed_early

    def add(self, messages):
        """Takes (key, value, Kafka's time in seconds). Returns the events and the rejections."""
        records = Records.of(
            [Record(key, value, at * 1000, n) for n, (key, value, at) in enumerate(messages)]
        )
        events = Poll(records, self._decoder, time.time()).events(self.gatherer)
        self.duplicates += events.duplicate_lines
        return _listed(events), [Rejection(r.record.offset, r.reason, r.message) for r in events.unusable]

    def idle(self, seconds):
        events = self.gatherer.idle(seconds, 0)
        return _listed(events) if events else []


def _plain(event):
    """Without defaults, which are written only where an event completed with it has other values."""
    for lines in (value for value in event.values() if isinstance(value, list)):
        whole = [{"item": line} if isinstance(line, str) else line for line in lines]
        lines[:] = [{name: v for name, v in line.items() if v != 1} for line in whole]
    return event


def _listed(events):
    listed = []
    for row in range(len(events.transactions)):
        key, value, milliseconds, *_ = events.record(row)
        listed.append(
            Gathered(key, _plain(json.loads(value)), milliseconds / 1000, events.transactions.keys[row])
        )
    return listed
