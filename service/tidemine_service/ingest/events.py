"""Transactions on their way to a miner, with the messages that dead letters are made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tidemine.errors import Rejection
from tidemine.events import EventMapping, encode_events
from tidemine.model.transactions import Transactions
from tidemine_service.ingest.records import Record, Records


class RejectedError(Exception):
    """A message cannot be used. The arguments are its rejection's reason and message."""


class RejectedRecord(NamedTuple):
    """A rejection with the message that its dead letter is made of."""

    record: Record
    reason: str
    message: str
    key: str | None = None
    """The key of its transaction, if that could be read."""
    id: str | None = None


def rejected_records(records: Records, rejections: Sequence[Rejection]) -> list[RejectedRecord]:
    return [RejectedRecord(records[position], reason, message) for position, reason, message in rejections]


@dataclass(frozen=True)
class Events:
    transactions: Transactions
    """`places` holds each one's index among the records."""
    records: Records
    """A gathered transaction has no message of its own, so its record has no value."""
    mapping: EventMapping
    unusable: list[RejectedRecord] = field(default_factory=list)
    """The messages that no miner could use."""
    duplicate_lines: int = 0

    def record(self, place: int) -> Record:
        """A message that would give this transaction again, if it were sent to the input."""
        record = self.records[place]
        if record.value is not None:
            return record
        assert self.transactions.places is not None
        row = int(np.searchsorted(self.transactions.places, place))
        transaction = self.transactions[row : row + 1]
        if not self.mapping.void_when:  # A void then has no form of its own, and stands as having no lines.
            transaction = replace(transaction, actions=None)
        return record._replace(value=encode_events(transaction, self.mapping)[0])

    def rejected_records(
        self, transactions: Transactions, rejections: Sequence[Rejection]
    ) -> list[RejectedRecord]:
        """The records behind rejections of some of these transactions."""
        assert transactions.places is not None
        places, names = transactions.places, (transactions.keys, transactions.ids)
        return [
            RejectedRecord(
                self.record(places[position]),
                reason,
                message,
                *(None if column is None else column[position] for column in names),
            )
            for position, reason, message in rejections
        ]

    def only(self, transactions: Transactions) -> "Events":
        """Some of these transactions, with no record but their own."""
        assert transactions.places is not None
        records = Records.of([self.records[place] for place in transactions.places])
        return Events(replace(transactions, places=np.arange(len(records))), records, self.mapping)

    def __add__(self, later: "Events") -> "Events":
        assert later.transactions.places is not None
        moved = replace(later.transactions, places=later.transactions.places + len(self.records))
        joined = Transactions.concat([self.transactions, moved])
        return replace(later, transactions=joined, records=self.records + later.records)
