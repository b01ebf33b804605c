"""Records of one partition, decoded once for all the miners that read them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array
from tidemine.common.interning import intern
from tidemine.errors import Refusal
from tidemine.events import EventMapping, decode_events
from tidemine.limits import LATEST_TIME
from tidemine.transactions import Transactions
from tidemine_service.ingest.records import Record, Records


class Rejection(NamedTuple):
    record: Record
    reason: str
    message: str
    key: str | None = None
    """The key of its transaction, if that could be read."""


def rejections(records: Records, refusals: Sequence[Refusal]) -> list[Rejection]:
    return [Rejection(records[position], reason, message) for position, reason, message in refusals]


class Events:
    def __init__(self, records: Records, mapping: EventMapping | None) -> None:
        self.records, self.mapping = records, mapping

    def since(self, offset: int) -> "Events":
        """Those at or past an offset. A miner that is ahead of the reader has had the others."""
        records = self.records.since(offset)
        return self if records is self.records else Events(records, self.mapping)

    @cached_property
    def _decoded(self) -> tuple[Transactions, list[Refusal]]:
        transactions, refusals = decode_events(self.records.values, self.mapping)
        received = self.records.timestamps / 1000
        received[(received < 0) | (received >= LATEST_TIME)] = np.nan
        keys = transactions.keys
        if self.mapping is None or self.mapping.key is None:
            keys = _texts(self.records.keys)[transactions.places]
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
        places, keys = transactions.places, transactions.keys
        return [
            Rejection(
                self.records[places[position]], reason, message, None if keys is None else keys[position]
            )
            for position, reason, message in refusals
        ]


def _texts(keys: list[bytes | None]) -> Array:
    distinct, codes = intern(keys)
    # Keys need not be text, as when a Java producer writes numbers. Escapes keep such keys apart.
    texts = [key if key is None else key.decode("utf-8", "backslashreplace") for key in distinct]
    return np.array(texts, object)[codes]
