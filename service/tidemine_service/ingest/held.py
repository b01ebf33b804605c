"""Events that wait behind a possible timestamp outlier, as a checkpoint stores them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tidemine.events import decode_events, encode_events
from tidemine.events.mapping import STANDARD, WITH_KEYS
from tidemine.model.transactions import ADD
from tidemine_service.ingest.decoding import Decoder, received_times
from tidemine_service.ingest.events import Events, rejected_records
from tidemine_service.ingest.keys import key_texts
from tidemine_service.ingest.records import Record, Records

Held = tuple[Record, bytes | None, int]
"""A record, the event that it was understood as, and its action. Format 1 has only the record."""


def to_stored(events: Events) -> list[Held]:
    transactions = events.transactions
    assert transactions.places is not None
    understood = encode_events(replace(transactions, actions=None), WITH_KEYS)
    actions = [ADD] * len(understood) if transactions.actions is None else transactions.actions.tolist()
    held: list[Held] = list(
        zip(map(events.records.__getitem__, transactions.places), understood, actions, strict=True)
    )
    return held + [(rejection.record, None, ADD) for rejection in events.unusable]


def from_stored(held: Sequence[Held], decoder: Decoder) -> Events:
    """Needs no Schema Registry, and is not changed by a new mapping."""
    understood = [each for each in held if each[1] is not None]
    records = Records.of([record for record, _, _ in understood])
    transactions, rejections = decode_events([event for _, event, _ in understood], WITH_KEYS)
    transactions = replace(
        transactions,
        received=received_times(records)[transactions.places],
        actions=np.array([action for _, _, action in understood], np.int8)[transactions.places],
        id_rule=decoder.mapping.id_rule,
    )
    earlier = _from_format_1(Records.of([record for record, event, _ in held if event is None]), decoder)
    events = earlier + Events(transactions, records, decoder.mapping)
    return replace(events, unusable=earlier.unusable + rejected_records(records, rejections))


def _from_format_1(records: Records, decoder: Decoder) -> Events:
    """There a gathered transaction's record holds it under the standard names."""
    mapping = STANDARD if decoder.gather else decoder.mapping.lenient()
    transactions, rejections = decode_events(records.values, mapping)
    places = transactions.places
    keys = transactions.keys if mapping.key else key_texts(list(records.keys))[places]
    transactions = replace(transactions, keys=keys, received=received_times(records)[places])
    unusable = rejected_records(records, rejections)
    if decoder.gather:
        records = replace(records, values=[None] * len(records))
    return Events(transactions, records, decoder.mapping, unusable)
