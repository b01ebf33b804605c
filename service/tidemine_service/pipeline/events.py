"""Records of one partition, decoded once for all the miners that read them."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from tidemine.errors import Refusal
from tidemine.events import EventMapping, decode_events
from tidemine.events.schema import LATEST_TIME
from tidemine.transactions import Transactions
from tidemine_service.pipeline.ports import Record

_KEY, _VALUE, _TIMESTAMP, _OFFSET = map(attrgetter, ("key", "value", "timestamp", "offset"))


class Rejection(NamedTuple):
    record: Record
    reason: str
    message: str


def rejections(records: Sequence[Record], refusals: Sequence[Refusal]) -> list[Rejection]:
    return [Rejection(records[position], reason, message) for position, reason, message in refusals]


class Events:
    def __init__(self, records: Sequence[Record], mapping: EventMapping | None) -> None:
        self.records, self.mapping = records, mapping

    def since(self, offset: int) -> "Events":
        """Those at or past an offset. A miner that is ahead of the reader has had the others."""
        start = bisect_left(self.records, offset, key=_OFFSET)
        return Events(self.records[start:], self.mapping) if start else self

    @cached_property
    def _decoded(self) -> tuple[Transactions, list[Refusal]]:
        transactions, refusals = decode_events(list(map(_VALUE, self.records)), self.mapping)
        received = np.fromiter(map(_TIMESTAMP, self.records), np.float64, len(self.records)) / 1000
        received[(received < 0) | (received >= LATEST_TIME)] = np.nan
        keys = transactions.keys
        if self.mapping is None or self.mapping.key is None:
            keys = _keys(self.records)[transactions.places]
        return replace(transactions, keys=keys, received=received[transactions.places]), refusals

    @property
    def transactions(self) -> Transactions:
        """The usable events. `places` holds each one's index among the records."""
        return self._decoded[0]

    @property
    def unusable(self) -> list[Rejection]:
        return rejections(self.records, self._decoded[1])

    def rejections(self, transactions: Transactions, refusals: Sequence[Refusal]) -> list[Rejection]:
        """The records behind refusals of some of these transactions."""
        assert transactions.places is not None
        places = transactions.places
        return [Rejection(self.records[places[position]], *why) for position, *why in refusals]


def _keys(records: Sequence[Record]) -> np.ndarray:
    keys = list(map(_KEY, records))
    # Keys need not be text, as when a Java producer writes numbers. Escapes keep such keys apart.
    texts = {key: key if key is None else key.decode(errors="backslashreplace") for key in set(keys)}
    return np.fromiter(map(texts.__getitem__, keys), object, len(keys))
