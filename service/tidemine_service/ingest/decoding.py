"""Decodes the input's records. Every message, whole event or single line, comes through here."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Floats, Ints
from tidemine.errors import Refusal
from tidemine.events.columns import texts_of, to_columns
from tidemine.events.decode import decode_messages
from tidemine.events.schema import Shape
from tidemine.limits import LATEST_TIME
from tidemine.model.transactions import Transactions
from tidemine_service.config import Config
from tidemine_service.ingest.keys import key_texts
from tidemine_service.ingest.records import Records


class Messages(NamedTuple):
    """The usable messages among some records, and a refusal for each of the others."""

    decoded: list[Any]
    times: list[float]
    """The times that they state, in Unix seconds, or NaN."""
    received: Floats
    """Their Kafka times, likewise."""
    keys: Array
    places: Ints
    """Their positions among the records."""
    refusals: list[Refusal]


def received_times(records: Records) -> Floats:
    """Kafka's times in Unix seconds, NaN where a message has none."""
    seconds = records.timestamps / 1000
    seconds[(seconds < 0) | (seconds >= LATEST_TIME)] = np.nan
    return seconds


class Decoder:
    def __init__(self, config: Config) -> None:
        self.mapping, self.gather = config.events, config.gather
        event = Shape(self.mapping)
        self._shapes = (event,) if self.gather is None else (self.gather.shape(self.mapping), event)

    def messages(self, records: Records) -> Messages:
        decoded, times, places, refusals = decode_messages(records.values, *self._shapes)
        received = received_times(records)[places]
        if self.mapping.key is None:
            keys = key_texts(records.keys)[places]
        elif (keys := texts_of([message.key for message in decoded])) is None:  # type: ignore[assignment]
            keys = np.full(len(decoded), None)
        return Messages(decoded, times, received, keys, places, refusals)

    def columns(self, events: Messages) -> Transactions:
        transactions = to_columns(events.decoded, events.times, self.mapping, events.places)
        return replace(transactions, keys=events.keys, received=events.received)
