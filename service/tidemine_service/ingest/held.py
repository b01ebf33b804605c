"""Events that wait for the watermark's verdict, as a checkpoint stores them."""

from collections.abc import Sequence
from dataclasses import replace

from tidemine.events import decode_events, encode_events
from tidemine.events.mapping import STANDARD, WITH_KEYS
from tidemine_service.ingest.decoding import Decoder, received_times
from tidemine_service.ingest.events import Events, rejections
from tidemine_service.ingest.keys import key_texts
from tidemine_service.ingest.records import Record, Records

Held = tuple[Record, bytes | None]
"""A record, and how it was understood: an event under the standard names. Format 1 has only the record."""


def to_stored(events: Events) -> list[Held]:
    places = events.transactions.places
    assert places is not None
    understood = encode_events(events.transactions, WITH_KEYS)
    held: list[Held] = [
        (events.records[place], event) for place, event in zip(places, understood, strict=True)
    ]
    return held + [(rejection.record, None) for rejection in events.unusable]


def from_stored(held: Sequence[Held], decoder: Decoder) -> Events:
    """Needs no Schema Registry, and is not changed by a new mapping."""
    understood = [(record, event) for record, event in held if event is not None]
    records = Records.of([record for record, _ in understood])
    transactions, refusals = decode_events([event for _, event in understood], WITH_KEYS)
    transactions = replace(transactions, received=received_times(records)[transactions.places])
    earlier = _from_format_1(Records.of([record for record, event in held if event is None]), decoder)
    events = earlier + Events(transactions, records, decoder.mapping)
    return replace(events, unusable=earlier.unusable + rejections(records, refusals))


def _from_format_1(records: Records, decoder: Decoder) -> Events:
    """There a gathered transaction's record holds it under the standard names."""
    mapping = STANDARD if decoder.gather else decoder.mapping.lenient()
    transactions, refusals = decode_events(records.values, mapping)
    places = transactions.places
    keys = transactions.keys if mapping.key else key_texts(records.keys)[places]
    transactions = replace(transactions, keys=keys, received=received_times(records)[places])
    unusable = rejections(records, refusals)
    if decoder.gather:
        records = replace(records, values=[None] * len(records))
    return Events(transactions, records, decoder.mapping, unusable)
